// Package invoice embeds this example, so that the demo, the benchmarks and the
// tests run the very files that a reader sees.
package invoice

import _ "embed" // for the two files

// Config is the gateway's configuration.
//
//go:embed proviso.yaml
var Config string

// Script is the agent's script.
//
//go:embed invoice.ts
var Script string
