package gvisor

import (
	"os/exec"
	"syscall"
)

// dieWithParent ties runsc to the gateway, as runsc ties its own children to itself.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}

// allocated is how much memory a file in memory really has.
func allocated(path string) (int, error) {
	var stat syscall.Stat_t
	err := syscall.Stat(path, &stat)
	return int(stat.Blocks) * 512, err
}
