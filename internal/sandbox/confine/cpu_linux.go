package confine

import (
	"time"

	"golang.org/x/sys/unix"
)

// CPUTime returns the processor time that a process has used; pid 0 is the
// caller. Only differences between two readings mean anything. A process that
// is gone reads as zero.
func CPUTime(pid int) time.Duration {
	const cpuClockSched = 2 // the clock id is built as clock_getcpuclockid(3) builds it
	var used unix.Timespec
	_ = unix.ClockGettime(^int32(pid)<<3|cpuClockSched, &used)
	return time.Duration(used.Nano())
}
