package upstream

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proviso/proviso/internal/call"
)

var (
	get  = call.Request{Method: "GET", Path: "/"}
	post = call.Request{Method: "POST", Path: "/", Body: "{}"}
)

func served(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestBytesArriveIntact(t *testing.T) {
	u := opened(t, `{http: {url: %q}}`, served(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.URL.Query().Get("type"))
		_, _ = io.WriteString(w, r.URL.Query().Get("body"))
	}))
	for query, body := range map[string]string{
		"type=application/pdf&body=%00%c3%28%ff": `{"media_type":"application/pdf","base64":"AMMo/w=="}`,
		"type=image/gif&body=GIF89a":             `{"media_type":"image/gif","base64":"R0lGODlh"}`,
		"type=text/plain&body=caf%c3%a9":         `"café"`,
		"body=[1844674407370955161,1.10]":        `[1844674407370955161,1.10]`,
	} {
		want(t, do(u, call.Request{Method: "GET", Path: "/?" + query}, nil), Applied, body)
	}
}

func TestACredentialGoesToItsOwnUpstreamAlone(t *testing.T) {
	other := served(t, func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, "got ", r.Header["X-Api-Key"]) })
	first := opened(t, `{http: {url: %q, headers: {X-Api-Key: key-0123456789, Api-Version: 2024-06-20}}}`, served(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			http.Redirect(w, r, other, http.StatusTemporaryRedirect)
		}
		_, _ = fmt.Fprint(w, r.Header.Get("X-Api-Key"), " ", r.Header.Get("Api-Version"))
	}))
	want(t, do(first, get, nil), Applied, `"[redacted] 2024-06-20"`)
	want(t, do(first, post, action("a")), Uncertain, "307 Temporary Redirect: [redacted]")
	want(t, do(opened(t, `{http: {url: %q}}`, other), get, nil), Applied, `"got []"`)
}

func TestATokenFileRotates(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	var seen atomic.Value
	u := opened(t, `{http: {url: %q, token_file: {path: %q}}}`, served(t, func(w http.ResponseWriter, r *http.Request) {
		seen.Store(r.Header.Get("Authorization"))
		_, _ = io.WriteString(w, "first-token second-token")
	}), file)
	want(t, do(u, post, action("a")), Unsent, "could not get its credential")
	for _, step := range [][3]string{
		{"first-token\n", "Bearer first-token", `"[redacted] second-token"`},
		{"\ufeffsecond-token\r\n\r\n", "Bearer second-token", `"[redacted] [redacted]"`},
	} {
		must(t, os.WriteFile(file, []byte(step[0]), 0o600))
		if want(t, do(u, get, nil), Applied, step[2]); seen.Load() != step[1] {
			t.Errorf("the upstream got %q", seen.Load())
		}
	}
	must(t, os.WriteFile(file, nil, 0o600))
	want(t, do(u, get, nil), Unsent, "on one line")
}

func TestOneRefreshServesParallelCalls(t *testing.T) {
	var issued, oldest, writes atomic.Int32
	issuer := served(t, func(w http.ResponseWriter, r *http.Request) {
		if id, secret, _ := r.BasicAuth(); id != "me" || secret != "client-secret" || r.FormValue("scope") != "a b" || r.FormValue("audience") != "shop" {
			http.Error(w, "unknown secret "+secret, http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token": "access-token-%d", "expires_in": 3600}`, issued.Add(1))
	})
	api := served(t, func(w http.ResponseWriter, r *http.Request) {
		var n int32
		if r.Method == http.MethodPost {
			writes.Add(1)
		}
		if _, err := fmt.Sscanf(r.Header.Get("Authorization"), "Bearer access-token-%d", &n); err != nil || n < oldest.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, r.Header.Get("Authorization"))
	})
	const settings = `{http: {url: %q, oauth: {token_url: %q, client_id: me, client_secret: %s, scopes: [a, b], params: {audience: shop}}}}`
	u := opened(t, settings, api, issuer, "client-secret")
	burst := func(write *Write, tokens int32) {
		t.Helper()
		inParallel(20, func(int) { want(t, do(u, get, write), Applied, `"Bearer [redacted]"`) })
		if issued.Load() != tokens {
			t.Fatalf("%d tokens were issued, want %d", issued.Load(), tokens)
		}
	}
	burst(nil, 1)
	oldest.Store(2) // revoked early
	burst(nil, 2)

	current := u.(*httpUpstream).tokens.(*oauthClient).current.Load()
	if left := time.Until(current.renew); left > 59*time.Minute || left < 50*time.Minute {
		t.Errorf("a token of an hour is renewed in %v", left)
	}
	current.renew = time.Now() // it runs out
	oldest.Store(3)
	burst(action("a"), 3)

	oldest.Store(4)
	want(t, do(u, post, action("b")), Refused, "401")
	want(t, do(u, post, action("c")), Applied, `"Bearer [redacted]"`)
	if writes.Load() != 2 {
		t.Errorf("two writes made %d requests", writes.Load())
	}
	want(t, do(opened(t, settings, api, issuer, "wrong-secret"), post, action("d")), Unsent, "unknown secret [redacted]")
}

func TestMutualTLS(t *testing.T) {
	dir, clients := t.TempDir(), x509.NewCertPool()
	issue := func(name string) []byte {
		key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour)}
		cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		must(t, err)
		private, _ := x509.MarshalPKCS8PrivateKey(key)
		both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
		clients.AppendCertsFromPEM(both)
		return both
	}
	first, second := issue("first"), issue("second")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		_, _ = io.WriteString(w, r.TLS.PeerCertificates[0].Subject.CommonName)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients}
	server.StartTLS()
	defer server.Close()
	ca, cert := filepath.Join(dir, "ca.pem"), filepath.Join(dir, "client.pem")
	must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(cert, first, 0o600))

	u := opened(t, `{http: {url: %q, tls: {ca: %q, cert: %q}}}`, server.URL, ca, cert)
	want(t, do(u, post, action("a")), Applied, `"first"`)
	must(t, os.WriteFile(cert, second, 0o600))
	want(t, do(u, post, action("b")), Applied, `"second"`)
	want(t, do(opened(t, `{http: {url: %q, tls: {cert: %q}}}`, server.URL, cert), post, action("c")), Unsent, "certificate")
	if reply := do(opened(t, `{http: {url: %q, tls: {ca: %q}}}`, server.URL, ca), get, nil); reply.Outcome == Applied {
		t.Error("a call with no certificate was served")
	}
}
