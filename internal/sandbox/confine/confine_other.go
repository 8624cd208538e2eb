//go:build !linux && !darwin

package confine

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

// Command returns a command that starts this binary again.
func Command(args ...string) (*exec.Cmd, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, args...)
	cmd.Env = []string{}
	return cmd, nil
}

// Self can lock nothing in here. It only has the process end with its parent.
func Self(int) (protections []string, err error) {
	if parent, err := os.FindProcess(os.Getppid()); err == nil {
		go func() {
			if _, err := parent.Wait(); err == nil { // Windows lets a process wait for any other
				os.Exit(1)
			}
		}()
	}
	return nil, fmt.Errorf("there is no confinement for %s", runtime.GOOS)
}
