// Package confine has the operating system lock a worker in, so that a script
// that breaks the engine still reaches no file, socket or process.
package confine

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// Command returns a command that starts this binary again, even if the file
// has been replaced since. The kernel kills the child when the thread that
// started it ends, so start it from one that lasts.
func Command(args ...string) (*exec.Cmd, error) {
	return &exec.Cmd{
		Path: "/proc/self/exe",
		Args: append([]string{"proviso"}, args...),
		Env:  []string{},
		Dir:  "/",
		// Its own process group keeps a terminal's Ctrl-C from it while the gateway drains.
		SysProcAttr: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true},
	}, nil
}

// Self locks the calling process in for good, leaving it its open files and
// memory more bytes of memory. It returns the protections that are in force,
// and an error if they are too few to run hostile code.
func Self(memory int) (protections []string, err error) {
	if err := capMemory(memory); err != nil {
		return protections, fmt.Errorf("capping memory: %w", err)
	}
	protections = append(protections, "memory cap")
	// Landlock is a second wall behind seccomp, so a kernel may lack it.
	if version, err := llsyscall.LandlockGetABIVersion(); err == nil && version > 0 {
		if err := landlock.V6.BestEffort().Restrict(); err != nil {
			return protections, fmt.Errorf("applying Landlock: %w", err)
		}
		protections = append(protections, "landlock")
	}
	if err := filterSyscalls(); err != nil {
		return protections, fmt.Errorf("applying seccomp: %w", err)
	}
	return append(protections, "seccomp"), nil
}

// capMemory bounds writable memory, not address space, of which Go reserves
// far more than it uses. It also asks to be the first to go when the machine
// runs out, and to leave no core file with a user's data in it.
func capMemory(more int) error {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return err
	}
	words := strings.Fields(string(status))
	usedKiB, err := strconv.ParseUint(words[slices.Index(words, "VmData:")+1], 10, 64)
	if err != nil {
		return err
	}
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) // a courtesy, which some containers forbid
	if err := unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}); err != nil {
		return err
	}
	limit := usedKiB<<10 + uint64(more)
	return unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: limit, Max: limit})
}
