package permitproxy

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/proviso/proviso/internal/jws"
	"github.com/proviso/proviso/permit"
)

func TestProxy(t *testing.T) {
	ledger := make(chan string, 100)
	target := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		ledger <- fmt.Sprintf("%s %s %s%s%s", r.Method, r.RequestURI, body, r.Header.Get("X-Http-Method-Override"), r.Header.Get("Proviso_permit"))
		if r.URL.Path == "/drop" {
			panic(http.ErrAbortHandler)
		}
	}))
	defer target.Close()
	_, key, _ := ed25519.GenerateKey(nil)
	signer, _ := jws.NewSigner(key, jws.TypePermit)
	set, _ := json.Marshal(map[string]any{"keys": []any{signer.Public}})
	keys, _ := permit.ParseKeys(set)
	sign := func(method, path, body string) string {
		now := time.Now().Unix()
		token, _ := signer.Sign(jws.Permit{
			Write:  jws.Write{Gateway: "g", Upstream: "u", Action: rand.Text(), IssuedAt: now},
			Expiry: now + 30, Method: method, Path: path, BodyHash: jws.Hash([]byte(body)),
		})
		return token
	}
	early := sign("POST", "/refunds", "")
	config := Config{
		Target: target.URL, Reads: []string{"GET /", "POST /search/"}, Log: slog.New(slog.DiscardHandler),
		Permits: permit.Config{Gateway: "g", Upstream: "u", Keys: keys},
	}
	handler, err := New(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	front := httptest.NewServer(handler)
	defer front.Close()

	const odd = "/a%2Fb//refunds?x=1;y=%26"
	good := sign("POST", odd, "40")
	for _, c := range []struct {
		name, method, path, body, token string
		status                          int
	}{
		{"a read", "GET", "/orders/7", "", "", 200},
		{"a read by POST", "POST", "/search/orders", "q", "", 200},
		{"a way out of a read route", "POST", "/search/%2e%2e/refunds", "", "", 401},
		{"a read with a made-up permit", "GET", "/orders/7", "", "x", 401},
		{"a direct write", "POST", "/refunds", "40", "", 401},
		{"a changed body", "POST", odd, "90", good, 401},
		{"a permitted write", "POST", odd, "40", good, 200},
		{"its copy", "POST", odd, "40", good, 401},
		{"a permit from before the start", "POST", "/refunds", "", early, 401},
		{"a target that commits and hangs up", "DELETE", "/drop", "", sign("DELETE", "/drop", ""), 502},
	} {
		req, _ := http.NewRequest(c.method, front.URL+c.path, strings.NewReader(c.body))
		req.Header = http.Header{"X-Http-Method-Override": {"PUT"}, "Proviso_permit": {"x"}, "Idempotency-Key": {"k"}, permit.Header: {c.token}}
		resp, err := front.Client().Do(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		var got, want string
		for len(ledger) > 0 {
			got += <-ledger
		}
		if c.status != 401 {
			want = c.method + " " + c.path + " " + c.body
		}
		if resp.StatusCode != c.status || got != want {
			t.Errorf("%s: status %d, and the target saw %q", c.name, resp.StatusCode, got)
		}
	}

	for _, pattern := range []string{"/", "get /", "GET /{", "GET"} {
		config.Reads = []string{pattern}
		if _, err := New(t.Context(), config); err == nil {
			t.Errorf("read route %q was accepted", pattern)
		}
	}
}
