//go:build !linux

package gvisor

import (
	"errors"
	"os/exec"
)

// Prepare refuses every system but Linux, so these are never reached.

func dieWithParent(*exec.Cmd) {}

func allocated(string) (int, error) { return 0, errors.ErrUnsupported }
