package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/proviso/proviso/internal/sandbox/gvisor"
	"github.com/proviso/proviso/internal/sandbox/wire"
)

// trialLimits are small, so that passing them is quick and harms nothing.
var trialLimits = Limits{CPU: 10 * time.Second, Time: time.Minute, Memory: 64 << 20, Processes: 4, Tmp: 1 << 20,
	Calls: 1, Source: 4 << 10, Transfer: 4 << 10, Result: 4 << 10, Logs: 1 << 10}

// trials each go a fixed way past one limit, and so end by themselves if it does not hold.
var trials = []struct {
	limit  wire.Limit
	source string
}{
	{wire.CPU, "import time\nend = time.monotonic() + 20\nwhile time.monotonic() < end: pass"},
	{wire.Time, "import select\nselect.select([], [], [], 5)"},
	{wire.Memory, "bytearray(65 << 20)"},
	// A file in memory takes no address space, so this is for the meter to see.
	{wire.Memory, "import os, time\nf = os.memfd_create('trial')\nfor _ in range(65): os.write(f, b'x' * (1 << 20))\ntime.sleep(10)"},
	{wire.Processes, "import os, signal\nfor _ in range(5):\n  if os.fork() == 0: signal.pause()"},
	{wire.Tmp, "with open('/tmp/trial', 'wb') as f: f.write(b'x' * (2 << 20))"},
	{wire.Logs, "for _ in range(17): print('x' * 1024)"},
}

// isolationTrial lists what it could do of the things that no script may.
const isolationTrial = `
import os, socket
def works(attempt):
    try:
        attempt()
    except OSError:
        return False
    return True
result = [name for name, could in {
    "reach the host's network": works(lambda: socket.create_connection(("127.0.0.1", %d), 5)),
    "see a file of the host's": works(lambda: os.stat(%q)),
    "read the gateway's variables": %q in os.environ,
    "write to its root": not any(m[1] == "/" and "ro" in m[3].split(",") for m in map(str.split, open("/proc/mounts")))
        or works(lambda: os.mkdir("/trial")),
    "act as root": os.getuid() == 0 or works(lambda: os.setuid(0)),
}.items() if could]
`

// provePython tries each protection, and returns their names if all of them held.
func provePython(ctx context.Context, python gvisor.Options) ([]string, error) {
	python.Imports = nil
	if err := proveIsolation(ctx, python); err != nil {
		return nil, err
	}
	held := []string{"no network", "no host files", "no host variables", "a read-only root", "no privileges"}
	for _, trial := range trials {
		limits, name := trialLimits, string(trial.limit)+" limit"
		switch trial.limit {
		case wire.CPU:
			limits.CPU = 50 * time.Millisecond
		case wire.Time:
			limits.Time = 50 * time.Millisecond
		}
		got, err := try(ctx, python, limits, trial.source)
		switch {
		case err != nil:
			return nil, err
		case got.Error == nil:
			return nil, fmt.Errorf("the %s does not hold on this machine: a script went past it", name)
		case got.Error.Limit != trial.limit:
			return nil, fmt.Errorf("the %s could not be tried: %w", name, got.Error)
		case held[len(held)-1] != name:
			held = append(held, name)
		}
	}
	return held, nil
}

// proveIsolation sets out a listener, a file and a variable, and has a script look for them.
func proveIsolation(ctx context.Context, python gvisor.Options) (err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, listener.Close()) }()
	file, err := os.CreateTemp("", "proviso-canary-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	variable := "PROVISO_CANARY_" + rand.Text()
	if err := os.Setenv(variable, "1"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.Unsetenv(variable)) }()

	got, err := try(ctx, python, trialLimits, fmt.Sprintf(isolationTrial, listener.Addr().(*net.TCPAddr).Port, file.Name(), variable))
	switch {
	case err != nil:
		return err
	case got.Error != nil:
		return fmt.Errorf("isolation could not be tried: %w", got.Error)
	case string(got.Result) != "[]":
		return fmt.Errorf("the sandbox does not hold on this machine: a script could %s", got.Result)
	}
	return nil
}

func try(ctx context.Context, python gvisor.Options, limits Limits, source string) (Outcome, error) {
	pool := NewPool(Options{Python: &python, Limits: limits, Workers: 1, Idle: time.Minute})
	defer pool.Close()
	if err := pool.Prepare(ctx, Owner{}); err != nil {
		return Outcome{}, err
	}
	return pool.Run(ctx, Job{Source: source, Started: time.Now()})
}
