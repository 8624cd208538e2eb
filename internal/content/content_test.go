package content_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/proviso/proviso/internal/content"
	"github.com/proviso/proviso/internal/schema"
)

func everything(t testing.TB) content.Redactors {
	d := &content.Detector{Cards: true, Secrets: true}
	for _, err := range []error{d.AddPattern(`EMP-\d{4}`), d.AddPattern(`^#`), d.AddPhrase("Project  Café"), d.AddPhrase("機密"), d.AddPhrase("redacted")} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return content.Redactors{{Detector: d, Marker: content.Marker("x")}}
}

// The secrets are put together here so that no scanner takes this file for a leak.
var found = []string{
	"4242424242424242", "4242-4242-4242-4242", "5555 5555 5555 4444", "3782 822463 10005", "6011111111111117", "2223003122003222",
	"４２４２ ４２４２ ４２４２ ４２４２", "٤٢٤٢٤٢٤٢٤٢٤٢٤٢٤٢", "4242\u200b4242\u00ad4242\u20604242", "4242\u00a04242\u20134242\u22124242",
	"AKIA" + strings.Repeat("A2", 8), "ghp_" + strings.Repeat("a1", 18), "sk_live_" + strings.Repeat("a1", 12), "sk-ant-" + strings.Repeat("a-", 20),
	"xoxb-" + strings.Repeat("12", 12), "eyJhbGciOiJub25lIn0" + ".eyJzdWIiOiJ4In0.c2ln",
	"-----BEGIN " + "PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----",
	"EMP-1234", "ＥＭＰ－１２３４", "project café", "PROJECT\n\tCAFE\u0301", "pro\u200dject café", "機密",
}

func TestFindsAreReplacedAndNothingElse(t *testing.T) {
	for _, secret := range found {
		if got := everything(t).Text("naïve ½ " + secret + ", ﬁn"); got != "naïve ½ [redacted:x], ﬁn" {
			t.Errorf("%q: %q", secret, got)
		}
	}
	for text, want := range map[string]string{
		"order 12 4242 4242 4242 4242 12/29": "order 12 [redacted:x] 12/29",
		"postgres://app:hunter2@db/shop":     "postgres://app:[redacted:x]@db/shop",
		"これは機密です":                            "これは[redacted:x]です",
		"[redacted:4242424242424242]":        "[[redacted:x]:[redacted:x]]",
		"########":                           "[redacted:x]",
	} {
		if got := everything(t).Text(text); got != want {
			t.Errorf("%q: %q", text, got)
		}
	}
}

func TestOrdinaryTextPasses(t *testing.T) {
	for _, text := range []string{
		"4242424242424241", "1844674407370955161", "1767225600000", "0.4242424242424242", "a4242424242424242f", "42424242424242424242",
		"424 242 424 242 4242", "2026-03-01 12:00:00", "+49 30 1234 5678", "550e8400-e29b-41d4-a716-446655440000",
		"task-" + strings.Repeat("a", 40), "pk_live_" + strings.Repeat("a", 24), "https://example.com:8080/a@b", "subproject cafés", "",
	} {
		if got := everything(t).Text(text); got != text {
			t.Errorf("%q: %q", text, got)
		}
	}
}

func TestRedactedKeysStayApart(t *testing.T) {
	value, _ := schema.Parse([]byte(`{"EMP-0001":1,"EMP-0002":[{"n":4242424242424242}],"ok":7}`))
	redacted, changed := everything(t).Value(value)
	if got := string(schema.Encode(redacted)); !changed || got != `{"[redacted:x]":1,"[redacted:x]1":[{"n":"[redacted:x]"}],"ok":7}` {
		t.Error(got)
	}
}

func FuzzRedact(f *testing.F) {
	for _, seed := range found {
		f.Add(seed)
	}
	rs := everything(f)
	f.Fuzz(func(t *testing.T, text string) {
		once := rs.Text(text)
		if rs.Text(once) != once || rs[0].Finds(once, rs) || utf8.ValidString(text) && !utf8.ValidString(once) {
			t.Errorf("%q became %q", text, once)
		}
	})
}

func BenchmarkRedact(b *testing.B) {
	rs := content.Redactors{{Detector: &content.Detector{Cards: true, Secrets: true}, Marker: content.Marker("x")}}
	text := strings.Repeat("Order 4500123 was sent on 2026-03-01, though the customer asks for a high refund. ", 12_000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		rs.Text(text)
	}
}
