// Package printable makes text from agents, users and upstreams safe to show:
// nothing in it can move a cursor, reorder a line or hide.
package printable

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Line spells out every control and invisible character, line breaks included,
// as a \u escape. Applied to compact JSON, it leaves the value unchanged.
func Line(text string) string { return escape(text, "") }

// Text is [Line] for text of several lines, such as indented JSON.
func Text(text string) string { return escape(text, "\n\t") }

func escape(text, keep string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector) || strings.ContainsRune(keep, r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}
