package content

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/proviso/proviso/internal/schema"
)

// marker matches what stands in place of redacted text. Markers are not
// searched, so text that has been redacted stays as it is.
var marker = regexp.MustCompile(`\[redacted:[\w-]{1,40}\]`)

// Marker returns what replaces a find of the guard with this name.
func Marker(name string) string { return "[redacted:" + name + "]" }

// A Redactor replaces what a detector finds with a marker.
type Redactor struct {
	*Detector
	Marker string
}

// Redactors redact together, each passing over the others' markers.
type Redactors []Redactor

// findOutsideMarkers takes for a marker only those known to it, or a secret
// could be dressed up as one.
func (d *Detector) findOutsideMarkers(text string, known Redactors) (spans []span) {
	from := 0
	search := func(end int) {
		for _, s := range d.find(text[from:end]) {
			spans = append(spans, span{from + s.start, from + s.end})
		}
	}
	for _, match := range marker.FindAllStringIndex(text, -1) {
		if slices.ContainsFunc(known, func(r Redactor) bool { return r.Marker == text[match[0]:match[1]] }) {
			search(match[0])
			from = match[1]
		}
	}
	search(len(text))
	return spans
}

// maxRounds bounds redaction. Cutting text in two can bring a new match to
// light, as for a pattern that starts with ^.
const maxRounds = 4

// Text redacts one string.
func (rs Redactors) Text(text string) string {
	for round := 0; ; round++ {
		changed := false
		for _, r := range rs {
			spans := r.findOutsideMarkers(text, rs)
			if len(spans) > 0 && round == maxRounds {
				return r.Marker
			}
			text, changed = replace(text, spans, r.Marker), changed || len(spans) > 0
		}
		if !changed {
			return text
		}
	}
}

func replace(text string, spans []span, with string) string {
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	from := 0
	for _, s := range spans {
		out.WriteString(text[from:s.start])
		out.WriteString(with)
		from = s.end
	}
	return out.String() + text[from:]
}

// Value redacts a parsed JSON value in place: its strings, its keys, and its
// numbers, which then become strings.
func (rs Redactors) Value(value any) (redacted any, changed bool) {
	switch value := value.(type) {
	case string:
		text := rs.Text(value)
		return text, text != value
	case schema.Number:
		if text := rs.Text(string(value)); text != string(value) {
			return text, true
		}
	case []any:
		for i, item := range value {
			if item, redacted := rs.Value(item); redacted {
				value[i], changed = item, true
			}
		}
	case map[string]any:
		changed = rs.object(value)
	}
	return value, changed
}

func (rs Redactors) object(fields map[string]any) (changed bool) {
	taken := 0
	for _, key := range schema.Keys(fields) {
		item, redacted := rs.Value(fields[key])
		if base := rs.Text(key); base != key {
			delete(fields, key)
			key, redacted = base, true
			for _, twice := fields[key]; twice; _, twice = fields[key] {
				taken++
				key = base + strconv.Itoa(taken)
			}
		}
		fields[key], changed = item, changed || redacted
	}
	return changed
}

// Finds reports whether the detector finds anything in a parsed JSON value,
// outside the markers of the known redactors.
func (d *Detector) Finds(value any, known Redactors) bool {
	return anyText(value, func(text string) bool { return len(d.findOutsideMarkers(text, known)) > 0 })
}

// Marked reports whether a parsed JSON value holds the redactor's marker.
func (r Redactor) Marked(value any) bool {
	return anyText(value, func(text string) bool { return strings.Contains(text, r.Marker) })
}

func anyText(value any, test func(string) bool) bool {
	switch value := value.(type) {
	case string:
		return test(value)
	case schema.Number:
		return test(string(value))
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return anyText(item, test) })
	case map[string]any:
		for key, item := range value {
			if test(key) || anyText(item, test) {
				return true
			}
		}
	}
	return false
}
