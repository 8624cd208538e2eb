package keys

import (
	"bytes"
	"crypto/ed25519"
	"os"
	"path/filepath"
	"testing"

	"github.com/proviso/proviso/internal/jws"
)

func TestKeyFiles(t *testing.T) {
	dir := t.TempDir()
	made, err := OpenOrCreate(filepath.Join(dir, "a.pem"))
	check(t, err)
	public := made.Public().(ed25519.PublicKey)
	_, err = Create(filepath.Join(dir, "a.pem"))
	wantError(t, err, "never overwritten")

	text, err := os.ReadFile(filepath.Join(dir, "a.pem"))
	check(t, err)
	jwk, _ := jws.PublicKey(public)
	jwkText, _ := jwk.MarshalJSON()
	for name, data := range map[string][]byte{
		"clé windows.pem": append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...),
		"public.json":     jwkText,
		"empty.pem":       nil,
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	for _, name := range []string{"a.pem", "clé windows.pem", "public.json"} {
		if got, err := OpenPublic(t.Context(), name, dir); err != nil || !public.Equal(got) {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
	key := open(t, filepath.Join(dir, "clé windows.pem"))
	if Remote(key) {
		t.Error("a file is taken for a remote key")
	}
	check(t, roundTrip(key))
	wantError(t, openError(t, filepath.Join(dir, "public.json")), "signing needs the private one")
	wantError(t, openError(t, filepath.Join(dir, "empty.pem")), "no key found")
}
