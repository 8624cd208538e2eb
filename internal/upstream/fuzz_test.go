package upstream

import (
	"bufio"
	"bytes"
	"context"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/proviso/proviso/internal/schema"
)

// mute is a link that takes the answers to a server's own requests.
type mute struct{}

func (mute) exchange(context.Context, request, []byte) (*message, error) { return nil, nil }
func (mute) close()                                                      {}

func FuzzEventStream(f *testing.F) {
	f.Add(": hello\r\nid: 7\r\nretry: 0\r\ndata: {\"method\":\"ping\",\"id\":1}\r\n\r\ndata: {\"id\":\"ours\",\ndata: \"result\":{}}\n\n")
	f.Fuzz(func(t *testing.T, events string) {
		l, at := &httpLink{session: &session{link: mute{}}}, &stream{pause: time.Second}
		m, _ := l.read(t.Context(), "ours", strings.NewReader(events), at)
		if m != nil && m.answers() != "ours" || at.pause <= 0 || strings.Contains(at.last, "\n") {
			t.Errorf("%q gives %+v at %+v", events, m, at)
		}
	})
}

func FuzzReadLine(f *testing.F) {
	f.Add("a\n" + strings.Repeat("b", 700) + "\nc")
	f.Fuzz(func(t *testing.T, text string) {
		const limit = 600
		r := bufio.NewReaderSize(strings.NewReader(text), 64)
		for want := range strings.Lines(text) {
			fits := len(want) <= limit
			if !fits {
				want = want[:256] + want[len(want)-256:]
			}
			if got, whole, _ := readLine(r, limit); string(got) != want || whole != fits {
				t.Fatalf("got %q, %t; want %q", got, whole, want)
			}
		}
	})
}

func FuzzReplyIsAlwaysJSON(f *testing.F) {
	f.Add([]byte(`{"content":[{"type":"text","text":"[1]"},{"type":"resource","resource":{"blob":"AMMo/w=="}}]}`), false)
	f.Add([]byte(`{"structuredContent":{"key":"123456789012"},"content":7}`), true)
	s := testSecrets()
	f.Fuzz(func(t *testing.T, reply []byte, asText bool) {
		if body := asJSON(s.scrub(bytes.Clone(reply)), "text/plain"); !body.IsValid() {
			t.Errorf("over HTTP, %q gives %q", reply, body)
		}
		if value, err := toolValue(reply, asText, s); err == nil && !value.IsValid() {
			t.Errorf("from a tool, %q gives %q", reply, value)
		}
	})
}

func FuzzPostgresText(f *testing.F) {
	f.Add(`{{1,NULL},{"a\"b",4.5}}`)
	f.Add(`[0:1]={"2026-01-05 12:00:00+01",infinity}`)
	types := postgresTypes{pgtype.NewMap()}
	f.Fuzz(func(t *testing.T, text string) {
		for _, oid := range []uint32{pgtype.Float8ArrayOID, pgtype.JSONBArrayOID, pgtype.TimestamptzArrayOID, pgtype.ByteaArrayOID, pgtype.TimestamptzOID} {
			if value := schema.Encode(types.decode([]byte(text), oid)); !value.IsValid() {
				t.Errorf("%q of type %d gives %q", text, oid, value)
			}
		}
		sent := []any{text, nil}
		if back := types.decode(types.encode(sent, pgtype.TextArrayOID), pgtype.TextArrayOID); utf8.ValidString(text) && !reflect.DeepEqual(back, sent) {
			t.Errorf("%q comes back as %q", text, back)
		}
	})
}
