// Package issuertest gives tests two issuers: a fake that signs whatever it is
// asked to, and a real OpenID provider.
package issuertest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Claims are changes to a token's claims. A nil removes one.
type Claims = map[string]any

// A Fake serves discovery and one key, on loopback.
type Fake struct {
	URL string
	// Down makes it answer 503. Fetches counts the reads of its keys.
	Down    atomic.Bool
	Fetches atomic.Int32

	t   testing.TB
	key atomic.Pointer[jose.JSONWebKey]
}

// StartFake runs a fake with a P-256 key for one test.
func StartFake(t testing.TB) *Fake {
	f := &Fake{t: t}
	f.Rotate()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case f.Down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/keys":
			f.Fetches.Add(1)
			_, _ = w.Write(f.JWKS())
		default:
			_ = json.NewEncoder(w).Encode(Claims{"issuer": "http://" + r.Host, "jwks_uri": "http://" + r.Host + "/keys"})
		}
	}))
	t.Cleanup(server.Close)
	f.URL = server.URL
	return f
}

// JWKS returns the published key.
func (f *Fake) JWKS() []byte {
	data, err := json.Marshal(Claims{"keys": []any{f.key.Load().Public()}})
	must(f.t, err)
	return data
}

// Rotate replaces the key with a new P-256 one.
func (f *Fake) Rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(f.t, err)
	f.Use(key, jose.ES256)
}

// Use replaces the key with a given private one.
func (f *Fake) Use(key any, algorithm jose.SignatureAlgorithm) {
	f.key.Store(&jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(algorithm)})
}

// Token returns an hour's token for alice, with the audience "proviso".
func (f *Fake) Token(changes Claims) string { return f.TokenOfType("JWT", changes) }

// TokenOfType is [Fake.Token] with another "typ".
func (f *Fake) TokenOfType(typ string, changes Claims) string {
	claims := Claims{"iss": f.URL, "sub": "alice", "aud": "proviso", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	payload, err := json.Marshal(claims)
	must(f.t, err)
	key := f.key.Load()
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key},
		(&jose.SignerOptions{}).WithType(jose.ContentType(typ)))
	must(f.t, err)
	signed, err := signer.Sign(payload)
	must(f.t, err)
	token, err := signed.CompactSerialize()
	must(f.t, err)
	return token
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
