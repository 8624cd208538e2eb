package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/server"
	"github.com/proviso/proviso/internal/testbed"
)

// putFile writes a file in the bed's folder, and returns its name.
func putFile(bed *testbed.Bed, name, text string) string {
	bed.T.Helper()
	bed.Must(os.WriteFile(filepath.Join(bed.Dir, name), []byte(text), 0o600))
	return name
}

func getFile(bed *testbed.Bed, name string) string {
	bed.T.Helper()
	text, err := os.ReadFile(filepath.Join(bed.Dir, name))
	bed.Must(err)
	return string(text)
}

// wantExit runs a command that must end with this code and say these things.
func wantExit(bed *testbed.Bed, code int, command string, parts ...string) string {
	bed.T.Helper()
	stdout, stderr, got := bed.Try(strings.Fields(command)...)
	if got != code {
		bed.T.Fatalf("proviso %s: exit %d, want %d\n%s%s", command, got, code, stdout, stderr)
	}
	wantContains(bed.T, stdout+stderr, parts...)
	return stdout
}

func decodeInto[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

// aDayOfRefunds makes one refund of each fate: paid (42 EUR on A1), approved
// (90 EUR on A2), rejected (60 EUR on A3) and denied. It returns the first.
func aDayOfRefunds(bed *testbed.Bed, agent *proviso.Client) *proviso.Action {
	bed.T.Helper()
	ctx, mia := bed.T.Context(), bed.Person("mia")
	paid := bed.Want(proviso.Succeeded)(agent.Submit(ctx, keyed(refund("A1", 4200), "first")))
	held := bed.Want(proviso.Pending)(agent.Submit(ctx, refund("A2", 9000)))
	bed.Want(proviso.Succeeded)(mia.Approve(ctx, held.ID, held.Digest, ""))
	held = bed.Want(proviso.Pending)(agent.Submit(ctx, refund("A3", 6000)))
	bed.Want(proviso.Rejected)(mia.Reject(ctx, held.ID, held.Digest, ""))
	bed.Want(proviso.Denied)(agent.Submit(ctx, refund("B1", 100)))
	return paid
}

func saveJWKS(bed *testbed.Bed) {
	putFile(bed, "jwks.json", raw(bed, nil, http.MethodGet, "/.well-known/jwks.json", "").body)
}

func awaitMetric(bed *testbed.Bed, line string) {
	bed.T.Helper()
	testbed.Eventually(bed.T, "the metrics have "+line, func() bool {
		return strings.Contains(raw(bed, nil, http.MethodGet, "/metrics", "").body, line)
	})
}

// awaitExport returns once the export named out holds the whole log.
func awaitExport(bed *testbed.Bed, s *server.Server) {
	bed.T.Helper()
	bed.Must(s.Gateway.Seal(bed.T.Context()))
	awaitMetric(bed, `proviso_export_lag_entries{export="out"} 0`+"\n")
}
