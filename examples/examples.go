// Package examples holds the example configurations, so that the demo, the
// tests and the benchmarks run the very files that users read.
package examples

import "embed"

// Files has one folder for each example.
//
//go:embed */*
var Files embed.FS
