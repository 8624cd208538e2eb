package worker_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/proviso/proviso/internal/sandbox"
	"github.com/proviso/proviso/internal/sandbox/worker"
)

// attempts each take something that the test set up: its file, its listener's
// port, its own binary or its own pid.
var attempts = map[string]func(target string) error{
	"read":  func(path string) error { _, err := os.ReadFile(path); return err },
	"write": func(path string) error { return os.WriteFile(path, []byte("changed"), 0o600) },
	"connect": func(port string) error {
		socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
		if err != nil {
			return err
		}
		defer syscall.Close(socket)
		n, _ := strconv.Atoi(port)
		return syscall.Connect(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: n})
	},
	"start": func(binary string) error {
		pid, err := syscall.ForkExec(binary, []string{binary, "-test.list=^$"}, nil)
		if err == nil {
			_, err = syscall.Wait4(pid, nil, 0, nil)
		}
		return err
	},
	"exec":   func(binary string) error { return syscall.Exec(binary, []string{binary, "-test.list=^$"}, nil) },
	"kill":   func(pid string) error { n, _ := strconv.Atoi(pid); return syscall.Kill(n, syscall.SIGWINCH) },
	"tgkill": func(pid string) error { n, _ := strconv.Atoi(pid); return syscall.Tgkill(n, n, syscall.SIGWINCH) },
	"allocate": func(string) error {
		block, err := syscall.Mmap(-1, 0, 16<<30, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE|syscall.MAP_NORESERVE)
		if err != nil {
			return err
		}
		return syscall.Munmap(block)
	},
}

func TestMain(m *testing.M) {
	worker.ReplaceURLParser(func(name, target string) string {
		var errno syscall.Errno
		errors.As(attempts[name](target), &errno)
		return fmt.Sprintf(`["%d","","","","","",""]`, errno)
	})
	sandbox.ServeIfWorker()
	os.Exit(m.Run())
}

func TestTheKernelRefusesAWorker(t *testing.T) {
	file := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(file, []byte("secret"), 0o600); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	binary, _ := os.Executable()
	port, self := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), strconv.Itoa(os.Getpid())

	options := sandbox.Options{Workers: 1, Idle: time.Minute,
		Limits: sandbox.Limits{CPU: time.Minute, Time: time.Minute, Memory: 8 << 20, Source: 1000, Result: 1000}}
	if protections, err := sandbox.Protections(options); err != nil || !slices.Contains(protections, "seccomp") {
		t.Fatalf("protections %v, %v", protections, err)
	}
	pool := sandbox.NewPool(options)
	defer pool.Close()
	for name, target := range map[string]string{
		"read": file, "write": file, "connect": port, "start": binary, "exec": binary, "kill": self, "tgkill": self, "allocate": "",
	} {
		want := syscall.EPERM
		if name == "allocate" {
			want = syscall.ENOMEM
		}
		outcome, err := pool.Run(t.Context(), sandbox.Job{Source: fmt.Sprintf("parseInt(new URL(%q, %q).protocol)", name, target)})
		if err != nil || string(outcome.Result) != strconv.Itoa(int(want)) {
			t.Errorf("%s in a worker: errno %s, %v, %v; want %q", name, outcome.Result, outcome.Error, err, want)
		}
		if name != "exec" { // which would end the test
			if err := attempts[name](target); err != nil {
				t.Errorf("%s fails outside a worker too, so its refusal proves nothing: %v", name, err)
			}
		}
	}
}
