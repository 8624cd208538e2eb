//go:build pkcs11 && cgo

package keys

import (
	"os"
	"strings"
	"testing"

	"github.com/miekg/pkcs11"

	"github.com/proviso/proviso/internal/keys/keystest"
)

func TestPKCS11(t *testing.T) {
	hsm := keystest.StartSoftHSM(t)
	p256, edwards := hsm.NewKey("p256", "EC:prime256v1"), hsm.NewKey("edwards", "EC:edwards25519")
	module := pkcs11.New(hsm.Module) // the same library, and so the same sessions
	t.Cleanup(func() { check(t, module.Finalize()) })
	loseSessions := func() {
		slots, err := module.GetSlotList(true)
		check(t, err)
		for _, slot := range slots {
			check(t, module.CloseAllSessions(slot))
		}
	}

	t.Run("more signatures at once than sessions", func(t *testing.T) {
		roundTrips(t, open(t, p256), 300) // enough for a short r or s, most times
		roundTrips(t, open(t, edwards), 40)
	})

	t.Run("a lost session is reopened", func(t *testing.T) {
		key := open(t, p256)
		roundTrips(t, key, 40)
		loseSessions()
		roundTrips(t, key, 40)
		check(t, module.Finalize())
		check(t, roundTrip(key))
	})

	t.Run("closing one key leaves the other", func(t *testing.T) {
		old, next := open(t, p256), open(t, edwards)
		check(t, Close(old))
		check(t, roundTrip(next))
	})

	t.Run("a mended PIN file is taken up", func(t *testing.T) {
		key := open(t, p256)
		_, file, _ := strings.Cut(p256, "pin-source=")
		check(t, os.WriteFile(file, []byte("000000"), 0o600))
		loseSessions()
		wantError(t, roundTrip(key), "refused the PIN")
		check(t, os.WriteFile(file, []byte(keystest.PIN), 0o600))
		check(t, roundTrip(key))
	})

	t.Run("mistakes", func(t *testing.T) {
		hsm.NewKey("twin", "EC:prime256v1")
		withoutPIN, _, _ := strings.Cut(p256, "&")
		for uri, want := range map[string]string{
			withoutPIN:                       "one PIN",
			withoutPIN + "&pin-value=000000": "refused the PIN",
			strings.Replace(p256, "object=p256", "object=absent", 1):  "no such private key",
			strings.Replace(p256, "token=proviso", "token=absent", 1): "0 tokens match",
			strings.Replace(p256, "libsofthsm2", "absent", 1):         "cannot load",
			hsm.NewKey("twin", "EC:prime256v1"):                       "several private keys",
			hsm.NewKey("p384", "EC:secp384r1"):                        "neither Ed25519 nor P-256",
			hsm.NewKey("rsa", "rsa:1024"):                             "neither Ed25519 nor P-256",
		} {
			wantError(t, openError(t, uri), want)
		}
	})
}
