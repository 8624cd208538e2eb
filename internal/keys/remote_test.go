package keys

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"strings"
	"sync"
	"testing"

	"github.com/proviso/proviso/internal/jws"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func open(t *testing.T, uri string) crypto.Signer {
	t.Helper()
	key, err := Open(t.Context(), uri, "")
	check(t, err)
	t.Cleanup(func() { check(t, Close(key)) })
	return key
}

func openError(t *testing.T, uri string) error {
	_, err := Open(t.Context(), uri, "")
	return err
}

// roundTrip signs a token with key and verifies it as a target would.
func roundTrip(key crypto.Signer) error {
	signer, err := jws.NewSigner(key, jws.TypePermit)
	if err != nil {
		return err
	}
	token, err := signer.Sign(map[string]string{"jti": rand.Text()})
	if err != nil {
		return err
	}
	parsed, err := jws.Parse(token, jws.TypePermit)
	if err != nil {
		return err
	}
	return parsed.Verify(signer.Public, new(any))
}

func roundTrips(t *testing.T, key crypto.Signer, n int) {
	t.Helper()
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			if err := roundTrip(key); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func localKeys() map[string]crypto.Signer {
	_, edwards, _ := ed25519.GenerateKey(nil)
	p256, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return map[string]crypto.Signer{"ed25519": edwards, "p256": p256}
}

// None of these gets as far as an SDK.
func TestBadURIs(t *testing.T) {
	for uri, want := range map[string]string{
		"azurekms://vault/key":                         "unknown kind of key",
		"vault://key":                                  "vault://transit/NAME",
		"vault://transit/key?verison=2":                "timeout, version, token-file",
		"vault://transit/key?version=1&version=2":      "give version one value",
		"vault://transit/key?version=":                 "give version one value",
		"vault://transit/key?timeout=5":                "a duration such as 2s",
		"vault://transit/key?timeout=1h":               "at most 20s",
		"pkcs11:object=k?pin-value=hunter2%":           "written as %25",
		"pkcs11:object=k?pin-value=a&hunter2":          "unknown attribute",
		"pkcs11:object=k;pin-value=hunter2":            "key pkcs11:object=k: ",
		"pkcs11:pin-value=hunter2;object=k":            "key pkcs11:: ",
		"pkcs11:object=k&pin-value=hunter2?timeout=1s": "key pkcs11:",
	} {
		err := openError(t, uri)
		wantError(t, err, want)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the PIN is in %q", err)
		}
	}
}

func TestPathsAreNotURIs(t *testing.T) {
	for _, path := range []string{"agent.pem", `C:\keys\agent.pem`, "C://keys/agent.pem", "keys/a:b?.pem", "./vault://x"} {
		if IsURI(path) || Redact(path) != path {
			t.Errorf("%s is taken for a URI", path)
		}
	}
}

func FuzzURI(f *testing.F) {
	f.Add("token=a;object=b", "module-path=/m.so")
	f.Fuzz(func(t *testing.T, path, query string) {
		const pin = "\x00secret\x00"
		if strings.Contains(path+query, "secret") {
			return
		}
		_, err := attributes(query+"&pin-value="+pin, "&", "module-path", "pin-value")
		if shown := Redact("pkcs11:" + path + "?" + query + "&pin-value=" + pin); strings.Contains(shown, "secret") || err != nil && strings.Contains(err.Error(), "secret") {
			t.Fatalf("the PIN shows in %q or %v", shown, err)
		}
	})
}
