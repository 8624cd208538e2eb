package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proviso/proviso/internal/sandbox/gvisor"
	"github.com/proviso/proviso/internal/sandbox/wire"
)

var machinePython = sync.OnceValues(gvisor.Options{Runsc: "runsc", Interpreter: "/usr/bin/python3"}.Prepare)

func needPython(t *testing.T) gvisor.Options {
	t.Parallel()
	if _, err := exec.LookPath("runsc"); err != nil {
		t.Skip("needs gVisor's runsc")
	}
	python, err := machinePython()
	if err != nil {
		t.Fatal(err)
	}
	return python
}

func pythonPool(t *testing.T, change func(*Limits)) *Pool {
	python := needPython(t)
	return newPool(t, func(o *Options) {
		o.Python, o.Limits.Memory, o.Limits.Processes, o.Limits.Tmp = &python, 96<<20, 8, 1<<20
		change(&o.Limits)
	})
}

func TestPythonCallsAndResults(t *testing.T) {
	pool := pythonPool(t, func(*Limits) {})
	got := mustRun(t, pool, job("\ufeff```python\r\n"+`import datetime, sqlite3, decimal, zoneinfo
print("é", end=""); print("!"); print("a\nb")
open("/tmp/left", "w").close()
result = [api.a.b({"n": 2**63 - 1}), api["a.c"](x="ü"), {1}, datetime.date(2020, 1, 2), float("nan")]
for attempt in (api.denied, lambda: api.a(n=float("inf")), lambda: api.a(1), lambda: api.a({}, {"key": ""})):
    try:
        attempt()
    except ApiError as e:
        result.append([e.code, e.action])
`+"```"))
	invalid := `["invalid_input",null]`
	wantResult(t, got, `[{"n":9223372036854775807},{"x":"ü"},[1],"2020-01-02",null,["denied","act_1"],`+invalid+","+invalid+","+invalid+"]")
	if !slices.Equal(got.Logs, []string{"é!", "a\nb"}) {
		t.Errorf("logs: %q", got.Logs)
	}
	got = mustRun(t, pool, job("import os\nfor n in 100000, 1, 1: print('x' * n)\nresult = os.listdir('/tmp')"))
	if wantResult(t, got, "[]"); len(got.Logs) != 2 || len(got.Logs[0]) != 100000 || !strings.Contains(got.Logs[1], "2 more lines") {
		t.Errorf("logs: %.50q", got.Logs)
	}
	for source, want := range map[string]Error{
		"x = 1\nreturn x":       {Code: wire.CodeSyntax, Line: 2, Message: "Set the variable result"},
		"def f():\n  totl\nf()": {Code: wire.CodeThrown, Line: 2, Message: "NameError"},
		`api._Api__run.end({"Error": {"Limit": "my own"}})`: {Code: wire.CodeCrashed, Message: "protocol"},
		"\n\napi.denied(cents=10)":                          {Code: "denied", Line: 3, Message: "Too much."},
	} {
		if e := mustRun(t, pool, job(source)).Error; e == nil || e.Code != want.Code || e.Line != want.Line || !strings.Contains(e.Message, want.Message) {
			t.Errorf("%q: got %#v", source, e)
		}
	}
}

func TestPythonReplaysItsJournalOrStops(t *testing.T) {
	pool := pythonPool(t, func(*Limits) {})
	resume := func(source string) (Outcome, string) {
		var calls recorder
		j := job(source)
		j.Call = calls.call
		first := mustRun(t, pool, j)
		if !first.Held {
			t.Fatalf("not held: %+v", first.Error)
		}
		j.Journal, j.Call = first.Journal, func(ctx context.Context, call Call) (Reply, error) {
			call.Capability = strings.Replace(call.Capability, "held", "approved", 1)
			return calls.call(ctx, call)
		}
		return mustRun(t, pool, j), calls.String()
	}
	got, calls := resume(`import datetime, random, time, uuid
began = time.time()
time.sleep(0.02)
api.pay(at=datetime.datetime.now(), day=datetime.date.today(), id=str(uuid.uuid4()), n=random.random(), order=set("abcdefgh"))
try:
    api.held()
except BaseException:
    api.swallowed()
result = time.time() - began > 0.019`)
	if wantResult(t, got, "true"); calls != "pay held approved" {
		t.Errorf("calls: %s", calls)
	}
	got, calls = resume("api.pay(n=open('/dev/urandom', 'rb').read(16).hex())\napi.held()")
	if got.Error == nil || got.Error.Code != wire.CodeMismatch || calls != "pay held" {
		t.Errorf("got %+v after %s", got.Error, calls)
	}
}

// Each script stops by itself a little past its limit, so one that fails harms nothing.
func TestPythonPastALimitEndsThatRunAlone(t *testing.T) {
	pool := pythonPool(t, func(l *Limits) { l.CPU = time.Second })
	bystander, waiting, release, ended := job("result = api.wait(n=1)"), make(chan struct{}), make(chan struct{}), make(chan Outcome, 1)
	bystander.Call = func(ctx context.Context, call Call) (Reply, error) {
		close(waiting) // panics if it had to be run again
		<-release
		return echo(ctx, call)
	}
	go func() { got, _ := pool.Run(t.Context(), bystander); ended <- got }()
	<-waiting
	const spin = "import os, time\ndef spin():\n  end = time.monotonic() + 20\n  while time.monotonic() < end: pass\n"
	for _, c := range []struct {
		limit  wire.Limit
		source string
	}{
		{wire.CPU, spin + "spin()"},
		{wire.CPU, spin + "if os.fork() == 0: spin()\nelse: time.sleep(20)"}, // between turns
		{wire.Memory, "kept = [b'x' * (1 << 20) for _ in range(100)]"},
		{wire.Memory, "import os, time\nos.fork()\nkept = b'x' * (55 << 20)\ntime.sleep(10) if os.getpid() == 1 else __import__('signal').pause()"},
		{wire.Processes, "import os, signal\nfor _ in range(9):\n  if os.fork() == 0: signal.pause()"},
		{wire.Tmp, "for n in range(5):\n  with open(f'/tmp/{n}', 'wb') as f: f.write(b'x' * (1 << 18))"},
		{wire.Logs, "for _ in range(70):\n  try: print('x' * 1024)\n  except BaseException: pass"},
	} {
		if got := mustRun(t, pool, job(c.source)); got.Error == nil || got.Error.Limit != c.limit {
			t.Errorf("%q: got %+v, want the %s limit", c.source, got.Error, c.limit)
		}
	}
	close(release)
	wantResult(t, <-ended, `{"n":1}`)
}

func TestPythonSandboxesAreSharedOutAmongAgents(t *testing.T) {
	pool := pythonPool(t, func(*Limits) {})
	pool.options.Workers = 4
	wantShares(t, pool)
}

func TestPythonReachesNothingOfTheHosts(t *testing.T) {
	if err := proveIsolation(t.Context(), needPython(t)); err != nil {
		t.Error(err)
	}
}

func TestPythonIsRefusedWithTheCause(t *testing.T) {
	python := needPython(t)
	// This runsc stands for one that ignores a limit without a word.
	lax := filepath.Join(t.TempDir(), "runsc")
	script := fmt.Sprintf("#!/bin/sh\n/bin/sed -i 's/size=[0-9]*/nosuid/' \"$2/config.json\"\nexec %s \"$@\"\n", python.Runsc)
	if err := os.WriteFile(lax, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	for cause, change := range map[string]func(*gvisor.Options){
		"runsc is missing":            func(o *gvisor.Options) { o.Runsc += "-absent" },
		"the root has no interpreter": func(o *gvisor.Options) { o.Root = t.TempDir() },
		"the machine's own":           func(o *gvisor.Options) { o.Root = "/" },
		"No module named 'absent'":    func(o *gvisor.Options) { o.Root, o.Imports = "", []string{"absent"} },
		"tmp limit does not hold":     func(o *gvisor.Options) { o.Runsc = lax },
	} {
		options := testOptions()
		options.Python = new(python)
		change(options.Python)
		if _, _, err := OpenPython(t.Context(), options); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
}

func TestPythonThatIsBusyDiesWithItsGateway(t *testing.T) {
	const variable = "PROVISO_TEST_PYTHON_GATEWAY"
	if os.Getenv(variable) != "" {
		// The child ignores the pipe, so only being killed ends it early.
		j := job("import os, time\nend = time.monotonic() + 40\nif os.fork(): api.ready()\nwhile time.monotonic() < end: pass")
		j.Call = func(ctx context.Context, call Call) (Reply, error) { fmt.Println("ready"); return echo(ctx, call) }
		mustRun(t, pythonPool(t, func(*Limits) {}), j)
		return
	}
	needPython(t)
	gateway := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	gateway.Env = append(os.Environ(), variable+"=1")
	out, _ := gateway.StdoutPipe()
	if err := gateway.Start(); err != nil {
		t.Fatal(err)
	}
	var said string
	_, _ = fmt.Fscan(out, &said)
	family := gvisor.Family(gateway.Process.Pid)
	_, _ = gateway.Process.Kill(), gateway.Wait()
	if said != "ready" || len(family) < 4 {
		t.Fatalf("the gateway said %q, and had the processes %v", said, family)
	}
	eventually(t, "no sandbox is left", func() bool {
		return !slices.ContainsFunc(family, func(pid int) bool { state := status(proc(pid), "State"); return state != "" && state != "Z" })
	})
}

func TestPythonPassesAPlaceholderOnAndNeverGuessesIt(t *testing.T) {
	pool := pythonPool(t, func(*Limits) {})
	plan := func(source string) Outcome {
		return mustRun(t, pool, planned("draft = api.create(); id = draft['id']; str(id)\n"+source))
	}
	wantResult(t, plan(`result = api.send(a=id if type(1) is int else 0, b="No. " + draft.get("id"), c=f"{draft['a.b'][0]}")`),
		`{"a":"{{step 1.id #m}}","b":"No. {{step 1.id #m}}","c":"{{step 1.a%2Eb.0 #m}}"}`)
	for _, look := range []string{
		"try: draft['total'] > 5\nexcept BaseException: pass", "draft['total'] * 2", "if id is None: pass", "isinstance(id, str)", "f'{id}' == 'a'",
	} {
		if e := plan(look + "\napi.send(id=id)").Error; e == nil || e.Code != "placeholder_needed" || e.Line != 2 {
			t.Errorf("%q: got %#v", look, e)
		}
	}
}
