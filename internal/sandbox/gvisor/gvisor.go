// Package gvisor starts Python under runsc, and measures it from outside. What
// it starts takes turns as a TypeScript worker does, for one run.
//
// It uses no cgroups, which an unprivileged gateway seldom has and which runsc
// then ignores without a word. gVisor's own kernel enforces the limits on
// address space, processes and files, and a [Meter] covers the sandbox as a whole.
package gvisor

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/go-json-experiment/json"

	"github.com/proviso/proviso/internal/sandbox/wire"
)

//go:embed py/driver.py
var driver string

// Options say which Python to run, and with what.
type Options struct {
	Runsc       string   // a path, or a name on PATH
	Interpreter string   // an absolute path, inside Root if there is one
	Root        string   // if empty, one is made from the machine's Python
	Imports     []string // modules that are loaded before a script arrives
}

// Prepare finds runsc and makes the root, and returns options that name both.
func (o Options) Prepare() (_ Options, err error) {
	if runtime.GOOS != "linux" {
		return o, errors.New("gVisor runs only on Linux")
	}
	if o.Runsc, err = exec.LookPath(o.Runsc); err != nil {
		return o, fmt.Errorf("runsc is missing (on Debian, apt install runsc): %w", err)
	}
	if o.Root == "" {
		o.Root, err = makeRoot(o.Interpreter, o.Imports)
		return o, err
	}
	if _, err := os.Lstat(filepath.Join(o.Root, o.Interpreter)); err != nil {
		return o, fmt.Errorf("the root has no interpreter: %w", err)
	}
	if o.Root, err = filepath.EvalSymlinks(o.Root); err == nil {
		o.Root, err = filepath.Abs(o.Root)
	}
	if o.Root == "/" {
		return o, errors.New("the root is the machine's own, so scripts could read its files")
	}
	return o, err
}

// Command returns a command that starts one sandbox from prepared options, and
// the folder that holds its state, which the caller removes once it has started.
func (o Options) Command(limits wire.Limits) (cmd *exec.Cmd, dir string, err error) {
	setup, err := json.Marshal(map[string]any{
		"imports": o.Imports, "logs": limits.Logs, "flood": limits.Logs * wire.LogFlood,
		"transfer": limits.Transfer, "output": limits.Output(),
	})
	if err != nil {
		return nil, "", err
	}
	spec, err := json.Marshal(o.spec(limits, string(setup)))
	if err != nil {
		return nil, "", err
	}
	if dir, err = os.MkdirTemp("", "proviso-python-"); err != nil {
		return nil, "", err
	}
	if err := os.WriteFile(filepath.Join(dir, "config.json"), spec, 0o600); err != nil {
		return nil, "", errors.Join(err, os.RemoveAll(dir))
	}
	args := []string{"--root", dir, "--network=none", "--ignore-cgroups"}
	if os.Geteuid() != 0 {
		args = append(args, "--rootless")
	}
	cmd = exec.Command(o.Runsc, append(args, "run", "--bundle", dir, "proviso-"+rand.Text())...)
	cmd.Env, cmd.Dir = []string{}, "/"
	dieWithParent(cmd)
	return cmd, dir, nil
}

// spec is the sandbox as an OCI runtime configuration.
func (o Options) spec(limits wire.Limits, setup string) any {
	type object = map[string]any
	const nobody = 65534
	rlimit := func(name string, most int) object { return object{"type": name, "soft": most, "hard": most} }
	var namespaces []object
	for _, kind := range []string{"pid", "network", "ipc", "uts", "mount"} {
		namespaces = append(namespaces, object{"type": kind})
	}
	return object{
		"ociVersion": "1.0.2",
		"hostname":   "sandbox",
		"root":       object{"path": o.Root, "readonly": true},
		"linux":      object{"namespaces": namespaces},
		"mounts": []object{{"destination": "/tmp", "type": "tmpfs", "source": "tmpfs",
			"options": []string{"mode=1777", "noexec", fmt.Sprintf("size=%d", limits.Tmp)}}},
		"process": object{
			"args": []string{o.Interpreter, "-s", "-B", "-c", driver, setup},
			"cwd":  "/tmp",
			// A fixed hash seed gives a set the same order on replay. Numeric
			// libraries would start a thread, with its own heap, for each core.
			"env": []string{"HOME=/tmp", "LANG=C.UTF-8", "TZ=UTC", "PYTHONUTF8=1", "PYTHONHASHSEED=0",
				"OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "MALLOC_ARENA_MAX=1", "LD_LIBRARY_PATH=/usr/local/lib"},
			"user":            object{"uid": nobody, "gid": nobody},
			"capabilities":    object{},
			"noNewPrivileges": true,
			"rlimits": []object{rlimit("RLIMIT_AS", limits.Memory), rlimit("RLIMIT_NPROC", limits.Processes),
				rlimit("RLIMIT_NOFILE", 256), rlimit("RLIMIT_CORE", 0)},
		},
	}
}
