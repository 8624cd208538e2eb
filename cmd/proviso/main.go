// Proviso is a zero-trust gateway for AI agents that change production systems.
package main

import (
	"os"

	"github.com/proviso/proviso/internal/cli"
	"github.com/proviso/proviso/internal/sandbox"
)

func main() {
	sandbox.ServeIfWorker()
	os.Exit(cli.Main(os.Args[1:]))
}
