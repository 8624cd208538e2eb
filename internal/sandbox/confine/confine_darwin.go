package confine

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// profile allows what it takes to load the binary, and nothing else.
const profile = `(version 1)
(deny default)
(allow process-exec file-read* (literal (param "BINARY")))
(allow file-read* (literal "/") (subpath "/usr/lib") (subpath "/System/Library") (subpath "/System/Volumes/Preboot/Cryptexes") (literal "/dev/urandom"))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os") (sysctl-name-prefix "machdep.cpu."))
(allow signal (target self))`

// Command returns a command that starts this binary again under the system's sandbox.
func Command(args ...string) (*exec.Cmd, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if binary, err = filepath.EvalSymlinks(binary); err != nil {
		return nil, err
	}
	cmd := exec.Command("/usr/bin/sandbox-exec", append([]string{"-D", "BINARY=" + binary, "-p", profile, binary}, args...)...)
	cmd.Env, cmd.Dir, cmd.SysProcAttr = []string{}, "/", &syscall.SysProcAttr{Setpgid: true}
	return cmd, nil
}

// Self checks that the profile is in force, and has the process end with its parent.
func Self(int) (protections []string, err error) {
	go func(parent int) {
		for os.Getppid() == parent {
			time.Sleep(time.Second)
		}
		os.Exit(1)
	}(os.Getppid())
	if _, err := os.ReadFile("/etc/hosts"); !errors.Is(err, fs.ErrPermission) {
		return nil, errors.New("the sandbox profile is not in force")
	}
	return []string{"sandbox profile"}, nil
}
