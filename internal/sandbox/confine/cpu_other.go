//go:build !linux

package confine

import "time"

var epoch = time.Now()

// CPUTime stands in elapsed time for processor time, which only Linux lets a
// process read cheaply of another. A worker never waits within a turn, so the
// two differ only on a busy machine, where the limit comes early.
func CPUTime(int) time.Duration { return time.Since(epoch) }
