package keystest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// PIN is the user PIN of a [SoftHSM] token.
const PIN = "739154"

// A SoftHSM is a fresh token labelled "proviso".
type SoftHSM struct {
	// Module is the path of the PKCS#11 library.
	Module string
	t      testing.TB
	dir    string
}

// StartSoftHSM makes a token for one test, and points SOFTHSM2_CONF at it. It
// skips the test if SoftHSM or OpenSC's pkcs11-tool is not installed.
func StartSoftHSM(t testing.TB) *SoftHSM {
	t.Helper()
	h := &SoftHSM{Module: "/usr/lib/softhsm/libsofthsm2.so", t: t, dir: t.TempDir()}
	_, noModule := os.Stat(h.Module)
	if _, noTool := exec.LookPath("pkcs11-tool"); noModule != nil || noTool != nil {
		t.Skip("needs Debian's softhsm2 and opensc")
	}
	settings := filepath.Join(h.dir, "softhsm2.conf")
	must(t, os.WriteFile(settings, []byte("directories.tokendir = "+t.TempDir()+"\nlog.level = ERROR\n"), 0o600))
	must(t, os.WriteFile(filepath.Join(h.dir, "pin"), []byte(PIN+"\r\n"), 0o600))
	t.Setenv("SOFTHSM2_CONF", settings)
	h.run("softhsm2-util", "--init-token", "--free", "--label", "proviso", "--pin", PIN, "--so-pin", "00000000")
	return h
}

// NewKey generates, inside the token, a key of a type such as "EC:prime256v1"
// or "EC:edwards25519", and returns its URI.
func (h *SoftHSM) NewKey(label, kind string) string {
	h.run("pkcs11-tool", "--module", h.Module, "--token-label", "proviso", "--pin", PIN, "--keypairgen", "--key-type", kind, "--label", label)
	return "pkcs11:token=proviso;object=" + label + "?module-path=" + h.Module + "&pin-source=" + filepath.Join(h.dir, "pin")
}

func (h *SoftHSM) run(program string, args ...string) {
	h.t.Helper()
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		h.t.Fatalf("%s: %v\n%s", program, err, out)
	}
}
