// Package keystest starts the real key services that tests sign with.
package keystest

import (
	"context"
	"net"
	"os/exec"
	"testing"
	"time"

	"github.com/hashicorp/vault/api"
)

// A Vault is a dev server with the Transit engine mounted at transit/.
type Vault struct {
	*api.Client
	t      testing.TB
	server *exec.Cmd
}

// StartVault runs a Vault on loopback for one test, and points VAULT_ADDR and
// VAULT_TOKEN at it. It skips the test if vault is not installed.
func StartVault(t testing.TB) *Vault {
	t.Helper()
	program, err := exec.LookPath("vault")
	if err != nil {
		t.Skip("needs vault on PATH")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address := free.Addr().String()
	must(t, free.Close())
	t.Setenv("VAULT_ADDR", "http://"+address)
	t.Setenv("VAULT_TOKEN", "test-root-token")
	v := &Vault{t: t, server: exec.Command(program, "server", "-dev", "-dev-no-store-token",
		"-dev-root-token-id=test-root-token", "-dev-listen-address="+address)}
	v.server.Env = []string{"HOME=" + t.TempDir(), "AWS_EC2_METADATA_DISABLED=true", "DBUS_SESSION_BUS_ADDRESS=disabled:"}
	must(t, v.server.Start())
	t.Cleanup(v.Stop)
	v.Client, err = api.NewClient(nil)
	must(t, err)
	v.SetMaxRetries(0)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		err := v.Sys().MountWithContext(ctx, "transit", &api.MountInput{Type: "transit"})
		if err == nil {
			return v
		} else if ctx.Err() != nil {
			t.Fatal("vault did not start:", err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// Stop kills the server.
func (v *Vault) Stop() {
	_ = v.server.Process.Kill() // it may be stopped already
	_ = v.server.Wait()
}

// NewKey makes a Transit key of a type such as "ed25519" and returns its URI.
func (v *Vault) NewKey(name, kind string) string {
	v.Write("transit/keys/"+name, map[string]any{"type": kind})
	return "vault://transit/" + name
}

// Write writes to a path with the root token.
func (v *Vault) Write(path string, data map[string]any) *api.Secret {
	v.t.Helper()
	secret, err := v.Logical().Write(path, data)
	must(v.t, err)
	return secret
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
