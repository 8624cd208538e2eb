package keys

import (
	"crypto/ed25519"
	"os"
	"path/filepath"
	"testing"

	"github.com/proviso/proviso/internal/keys/keystest"
)

func TestVault(t *testing.T) {
	vault := keystest.StartVault(t)
	for _, kind := range []string{"ed25519", "ecdsa-p256"} {
		t.Run(kind, func(t *testing.T) { roundTrips(t, open(t, vault.NewKey(kind, kind)), 20) })
	}

	t.Run("a rotation in Vault leaves an open key as it was", func(t *testing.T) {
		uri := vault.NewKey("turning", "ed25519")
		first := open(t, uri)
		vault.Write("transit/keys/turning/rotate", nil)
		check(t, roundTrip(first))
		public := first.Public().(ed25519.PublicKey)
		if public.Equal(open(t, uri).Public()) || !public.Equal(open(t, uri+"?version=1").Public()) {
			t.Error("the wrong version was opened")
		}
		wantError(t, openError(t, uri+"?version=3"), "its latest is 2")
	})

	t.Run("the token's file is followed, under the documented policy", func(t *testing.T) {
		uri := vault.NewKey("narrow", "ed25519")
		check(t, vault.Sys().PutPolicy("sign", `path "transit/keys/narrow" { capabilities = ["read"] }
path "transit/sign/narrow" { capabilities = ["update"] }`))
		dir := t.TempDir()
		issue := func() string {
			token := vault.Write("auth/token/create", map[string]any{"policies": []string{"sign"}}).Auth.ClientToken
			check(t, os.WriteFile(filepath.Join(dir, "token"), []byte("\ufeff"+token+"\r\n"), 0o600))
			return token
		}
		token := issue()
		key, err := Open(t.Context(), uri+"?token-file=token", dir)
		check(t, err)
		check(t, roundTrip(key))
		vault.Write("auth/token/revoke", map[string]any{"token": token})
		wantError(t, roundTrip(key), "status 403")
		issue()
		check(t, roundTrip(key))
	})

	t.Run("wrong keys", func(t *testing.T) {
		wantError(t, openError(t, "vault://transit/absent"), "no key absent")
		wantError(t, openError(t, vault.NewKey("aes", "aes256-gcm96")), "use ed25519 or ecdsa-p256")
	})

	t.Run("down", func(t *testing.T) {
		key := open(t, "vault://transit/ed25519")
		vault.Stop()
		wantError(t, roundTrip(key), "cannot sign")
	})
}
