package gvisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// A Meter measures a sandbox from the host, where a script cannot lie to it.
type Meter struct {
	pid    int    // runsc's
	memory string // the file in which gVisor keeps all of the sandbox's pages
}

// Usage is what a sandbox has taken from the host.
type Usage struct {
	CPU     time.Duration
	Pages   int // bytes of the script's memory and files
	Runtime int // bytes of runsc's own heaps, which hold the sandbox's pipes, inodes and the like
}

// NewMeter returns a meter for the sandbox that the runsc with this pid has started.
func NewMeter(pid int) (*Meter, error) {
	for _, member := range Family(pid) {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", member))
		for _, file := range files {
			if target, _ := os.Readlink(file); strings.HasPrefix(target, "/memfd:runsc-memory") {
				return &Meter{pid: pid, memory: file}, nil
			}
		}
	}
	return nil, errors.New("the sandbox's memory cannot be measured, so its limit would not hold: /proc shows no runsc-memory file among runsc's children")
}

// Read returns the usage so far.
func (m *Meter) Read() (usage Usage, err error) {
	const tick = 10 * time.Millisecond // USER_HZ is 100 wherever Go runs
	for _, pid := range Family(m.pid) {
		// One that has just ended is counted by its parent.
		process, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		if stat, err := process.Stat(); err == nil {
			usage.CPU += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
		}
		if status, err := process.NewStatus(); err == nil {
			usage.Runtime += int(status.RssAnon + status.VmPTE)
		}
	}
	usage.Pages, err = allocated(m.memory)
	return usage, err
}

// Family returns a process and all of its descendants.
func Family(pid int) []int {
	family := []int{pid}
	for i := 0; i < len(family); i++ {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", family[i]))
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			for child := range strings.FieldsSeq(string(children)) {
				if pid, err := strconv.Atoi(child); err == nil {
					family = append(family, pid)
				}
			}
		}
	}
	return family
}
