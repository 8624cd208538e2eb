package shorten

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func FuzzJSON(f *testing.F) {
	f.Add(`{"a":[1,2,{"b":"`+strings.Repeat(`ệ\n`, 200)+`"}],"c":true}`, uint16(100))
	f.Add(strings.Repeat("[", 400)+strings.Repeat("]", 400), uint16(300))
	f.Add(`{"`+strings.Repeat("k", 500)+`":1}`, uint16(0))
	f.Add(strings.Repeat("9", 500), uint16(0))
	f.Add(`{"\u2026 1 more fields left out":1,"`+strings.Repeat("k", 500)+`":1}`, uint16(0))
	f.Fuzz(func(t *testing.T, text string, extra uint16) {
		value, size := jsontext.Value(text), 128+int(extra)
		if !value.IsValid() || value.Compact() != nil {
			return
		}
		short := JSON(string(value), size, func(text string) string { return text })
		if len(short) > size || !jsontext.Value(short).IsValid() || len(value) > size && !strings.Contains(short, "left out") {
			t.Errorf("into %d bytes: %s", size, short)
		}
	})
}
