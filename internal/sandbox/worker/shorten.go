package worker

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

// clip cuts text to about size bytes, between characters, and says so.
func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	for size > 0 && !utf8.RuneStart(text[size]) {
		size--
	}
	return fmt.Sprintf("%s… %d more characters left out", text[:size], utf8.RuneCountInString(text[size:]))
}

// Shorten fits JSON into size bytes. It stays JSON of the same shape, and each
// list, object or string that lost something ends in a note of how much.
func Shorten(value string, size int) string { return fit(value, size, maxDescent) }

func fit(value string, size, depth int) string {
	if len(value) <= size {
		return value
	}
	if depth > 0 && size > noteRoom {
		switch value[0] {
		case '"':
			return fitString(value, size)
		case '[':
			return fitList(parts(value), size, depth)
		case '{':
			return fitObject(parts(value), size, depth)
		}
	}
	return `"… left out"`
}

// parts returns a list's items, or an object's names and values by turns.
func parts(value string) (all []string) {
	dec := jsontext.NewDecoder(strings.NewReader(value), jsontext.AllowInvalidUTF8(true))
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != ']' && dec.PeekKind() != '}' {
		var part jsontext.Value
		if part, err = dec.ReadValue(); err == nil {
			end := int(dec.InputOffset())
			all = append(all, value[end-len(part):end])
		}
	}
	return all
}

func fitString(value string, size int) string {
	text, _ := jsontext.AppendUnquote(nil, value)
	for keep := size - noteRoom; ; keep = keep * 3 / 4 { // escapes take more room than their characters
		if quoted, _ := jsontext.AppendQuote(nil, clip(string(text), keep)); len(quoted) <= size || keep == 0 {
			return string(quoted)
		}
	}
}

// fitList keeps whole items from the front, and shortens one only if it is the first.
func fitList(items []string, size, depth int) string {
	room, kept := size-noteRoom, 0
	for ; kept < len(items) && len(items[kept]) < room; kept++ {
		room -= len(items[kept]) + 1
	}
	if kept == 0 && len(items) > 0 {
		items[0], kept = fit(items[0], room, depth-1), 1
	}
	if lost := len(items) - kept; lost > 0 {
		items = append(items[:kept], fmt.Sprintf(`"… %d more items left out"`, lost))
	}
	return "[" + strings.Join(items, ",") + "]"
}

// fitObject keeps small members whole and shares the rest of the room among
// the large ones, so a total that follows a long list survives.
func fitObject(members []string, size, depth int) string {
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
		kept = append(kept, members[2*i]+":"+fit(members[2*i+1], share, depth-1))
	}
	if lost := len(members)/2 - len(sizes); lost > 0 {
		kept = append(kept, fmt.Sprintf(`"… %d more fields left out":null`, lost))
	}
	return "{" + strings.Join(kept, ",") + "}"
}
