//go:build !race

package worker

const (
	// maxGoStack holds the engine's deepest recursion with room to spare. Only
	// esbuild, on absurdly nested source, gets to the end of it.
	maxGoStack = 64 << 20
	// shadow is how many bytes the process needs for each that it uses.
	shadow = 1
)
