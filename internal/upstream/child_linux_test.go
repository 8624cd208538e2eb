package upstream

import (
	"os"
	"strings"
	"testing"
)

func processState(pid string) string {
	stat, _ := os.ReadFile("/proc/" + strings.TrimSpace(pid) + "/stat")
	_, state, _ := strings.Cut(string(stat), ") ")
	return state[:min(len(state), 1)]
}

func TestAChildGetsOnlyItsEnvironment(t *testing.T) {
	t.Parallel()
	_, u := overStdio(t, "1m")
	want(t, do(u, doing("env"), nil), Applied, `["API_TOKEN=[redacted]","GORACE=atexit_sleep_ms=0"]`)
	self, _ := os.Executable()
	want(t, do(opened(t, `{mcp: {command: [%q, fake-mcp, %q]}}`, self, t.TempDir()), doing("env"), nil), Applied, `[]`)
}

func TestChildrenAreRestartedAndReaped(t *testing.T) {
	t.Parallel()
	f, u := overStdio(t, "1m")
	want(t, do(u, doing("die"), action("a")), Uncertain, "process ended")
	inParallel(20, func(int) { want(t, do(u, doing(""), nil), Applied, "null") })
	f.wantCounts(t, 2, 21)
	want(t, do(u, doing("dig in"), nil), Applied, "null")
	must(t, u.Close())
	for pid := range strings.Lines(f.read("sessions")) {
		if state := processState(pid); state != "" {
			t.Errorf("child %s is left in state %s", pid, state)
		}
	}
	eventually(t, "the child's own child has ended", func() bool { return strings.Contains("Z", processState(f.read("helpers"))) })
	want(t, do(u, doing(""), action("b")), Unsent, "shutting down")
}

func TestACommandThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	want(t, do(opened(t, `{mcp: {command: [./absent]}}`), doing(""), action("a")), Unsent, "no such file")
	u := opened(t, `{mcp: {command: [/bin/sh, -c, 'echo "bad key $API_KEY" >&2; exit 3'], env: {API_KEY: key-0123456789}}}`)
	want(t, do(u, doing(""), action("a")), Unsent, "exit status 3\nbad key [redacted]")
}
