//go:build race

package worker

// shadow is how many bytes the process needs for each that it uses. The race
// detector keeps its own record of every one.
const shadow = 8
