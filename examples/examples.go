// Package examples holds the example configurations, so that the demo, the
// tests and the benchmarks run the very files that users read.
package examples

import "embed"

// Files has one folder for each example. The patterns leave out the keys and
// the data folder that running an example leaves beside it.
//
//go:embed */*.yaml */*.sql */*.ts */*.py rollout/flags
var Files embed.FS
