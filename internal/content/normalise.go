package content

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A view is normalised text that remembers where each byte came from.
type view struct {
	text   string
	origin []origin // nil if the text is unchanged
}

type origin struct{ start, end int32 }

// normalise applies NFKC, drops invisible characters, and spells all digits,
// dashes and spaces as ASCII does. Folding also removes case and makes each run
// of white space one space.
func normalise(text string, fold bool) view {
	if !fold && !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return view{text: text}
	}
	out, origins := make([]byte, 0, len(text)), make([]origin, 0, len(text))
	for start := 0; start < len(text); {
		end := start + max(1, norm.NFKC.NextBoundaryInString(text[start:], true))
		for _, r := range norm.NFKC.String(text[start:end]) {
			if r = simplify(r, fold); r < 0 || fold && r == ' ' && len(out) > 0 && out[len(out)-1] == ' ' {
				continue
			}
			for out = utf8.AppendRune(out, r); len(origins) < len(out); {
				origins = append(origins, origin{int32(start), int32(end)})
			}
		}
		start = end
	}
	return view{string(out), origins}
}

// simplify returns -1 for a character to drop.
func simplify(r rune, fold bool) rune {
	switch {
	case fold && unicode.IsSpace(r):
		return ' '
	case r < utf8.RuneSelf:
	case unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
		return -1
	case unicode.Is(unicode.Dash, r):
		return '-'
	case r == '’':
		return '\''
	case unicode.IsDigit(r):
		// Unicode lays out each script's digits in a row, from zero to nine.
		zero := r
		for unicode.IsDigit(zero - 1) {
			zero--
		}
		return '0' + (r-zero)%10
	}
	if fold {
		return unicode.ToLower(unicode.ToUpper(r))
	}
	return r
}

// restore turns spans of the view into spans of the original, in place.
func (v view) restore(spans []span) []span {
	if v.origin != nil {
		for i, s := range spans {
			spans[i] = span{int(v.origin[s.start].start), int(v.origin[s.end-1].end)}
		}
	}
	return spans
}
