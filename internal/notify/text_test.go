package notify

import (
	"net/mail"
	"strings"
	"testing"
)

func FuzzTextStaysText(f *testing.F) {
	f.Add("see https://evil.example/a.b.cd, 10.0.0.1 or a@b.co\r\nBcc: =?utf-8?q?x?= <!here>")
	f.Fuzz(func(t *testing.T, text string) {
		safe := inert(text)
		if strings.ContainsAny(safe, "@\r\n") || strings.Contains(safe, "://") || domainDot.MatchString(safe) || ipAddress.MatchString(safe) {
			t.Errorf("%q gives %q", text, safe)
		}
		header, err := mail.ReadMessage(strings.NewReader("Subject: " + subject(shorten(text, 120)) + "\r\n\r\n"))
		if err != nil || len(header.Header) != 1 {
			t.Errorf("the subject %q does not stay one header: %v", text, err)
		}
	})
}
