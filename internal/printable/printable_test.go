package printable

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestLine(t *testing.T) {
	const text = "Việt 日本 😀\x1b[2J\r\n\u009b\u202e\u200b\u3164\U000e0041"
	if got, want := Line(text), `Việt 日本 😀\u001b[2J\u000d\u000a\u009b\u202e\u200b\u3164\udb40\udc41`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzJSONKeepsItsValue(f *testing.F) {
	f.Add("a\\\u202e\U000e0041\"")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, string(utf8.RuneError))
		encoded, _ := json.Marshal(text)
		var back string
		if err := json.Unmarshal([]byte(Line(string(encoded))), &back); err != nil || back != text {
			t.Errorf("%q came back as %q, %v", text, back, err)
		}
	})
}
