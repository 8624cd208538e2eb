//go:build race

package worker

// The race detector makes frames larger, and keeps its own record of every byte.
const (
	maxGoStack = 128 << 20
	shadow     = 8
)
