// Package shorten fits what a script gives out into its limits, and says what was left out.
package shorten

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	noteRoom   = 64  // what a note on the part left out may take
	leastShare = 256 // below which a part of a value says too little to be worth keeping
	maxDescent = 8   // each level reads its value again, so the depth bounds the time
)

// Text fits text into size bytes, cutting between characters. If size is too
// small even for the note, the note is all that is left.
func Text(text string, size int) string {
	if len(text) <= max(size, noteRoom) {
		return text
	}
	keep := max(size-noteRoom, 0)
	for keep > 0 && !utf8.RuneStart(text[keep]) {
		keep--
	}
	return fmt.Sprintf("%s… %d more characters left out", text[:keep], utf8.RuneCountInString(text[keep:]))
}

// JSON fits a valid value into size bytes. It keeps its shape, and each list,
// object or string that lost something ends in a note of how much. A string
// passes screen before it is cut, since half of a secret would not be found.
func JSON(value string, size int, screen func(string) string) string {
	return fitter{screen}.fit(value, size, maxDescent)
}

type fitter struct{ screen func(string) string }

func (f fitter) fit(value string, size, depth int) string {
	if len(value) <= size {
		return value
	}
	if depth > 0 && size > noteRoom {
		switch value[0] {
		case '"':
			return f.fitString(value, size)
		case '[':
			return f.fitList(value, size, depth)
		case '{':
			return f.fitObject(value, size, depth)
		}
	}
	return `"… left out"`
}

// parts counts a list's items, or an object's names and values by turns, and returns the first few.
func parts(value string, few int) (first []string, count int) {
	dec := jsontext.NewDecoder(strings.NewReader(value), jsontext.AllowDuplicateNames(true))
	_, err := dec.ReadToken()
	for ; err == nil && dec.PeekKind() != ']' && dec.PeekKind() != '}'; count++ {
		var part jsontext.Value
		if part, err = dec.ReadValue(); err == nil && count < few {
			end := int(dec.InputOffset())
			first = append(first, value[end-len(part):end])
		}
	}
	return first, count
}

func (f fitter) fitString(value string, size int) string {
	unquoted, _ := jsontext.AppendUnquote(nil, value)
	text := f.screen(string(unquoted))
	for keep := size - len(`""`); keep > 0; keep = keep * 3 / 4 { // escapes take more room than their characters
		if quoted, _ := jsontext.AppendQuote(nil, Text(text, keep)); len(quoted) <= size {
			return string(quoted)
		}
	}
	return `"… left out"`
}

// fitList keeps whole items from the front, and shortens one only if it is the first.
func (f fitter) fitList(value string, size, depth int) string {
	items, count := parts(value, size)
	room, kept := size-noteRoom, 0
	for ; kept < len(items) && len(items[kept]) < room; kept++ {
		room -= len(items[kept]) + 1
	}
	if kept == 0 && len(items) > 0 {
		items[0], kept = f.fit(items[0], room, depth-1), 1
	}
	if lost := count - kept; lost > 0 {
		items = append(items[:kept], fmt.Sprintf(`"… %d more items left out"`, lost))
	}
	return "[" + strings.Join(items, ",") + "]"
}

// fitObject keeps small members whole and shares the rest of the room among
// the large ones, so a total that follows a long list survives.
func (f fitter) fitObject(value string, size, depth int) string {
	members, count := parts(value, size)
	room := size - noteRoom
	var sizes []int
	for i, least := 0, room; i+1 < len(members); i += 2 {
		name := len(members[i]) + len(":,")
		if least -= name + min(len(members[i+1]), leastShare); least < 0 {
			break
		}
		room, sizes = room-name, append(sizes, len(members[i+1]))
	}
	share := room
	for i, n := range slices.Sorted(slices.Values(sizes)) {
		if share = room / (len(sizes) - i); n > share {
			break
		}
		room -= n
	}
	var kept []string
	for i := range sizes {
		name := jsontext.Value(members[2*i])
		_ = name.Canonicalize() // so that it is spelt as the note's is
		kept = append(kept, string(name)+":"+f.fit(members[2*i+1], share, depth-1))
	}
	if lost := count/2 - len(sizes); lost > 0 {
		note := fmt.Sprintf(`"… %d more fields left out":`, lost)
		// A name may not come twice, or the value could not be stored.
		kept = append(slices.DeleteFunc(kept, func(member string) bool { return strings.HasPrefix(member, note) }), note+"null")
	}
	return "{" + strings.Join(kept, ",") + "}"
}
