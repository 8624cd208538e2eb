package main

import (
	"context"
	"flag"

	"github.com/proviso/proviso/bench/tokens"
)

func init() {
	register("tokens", "what a model reads and writes, with a tool for each capability and in code mode", func(*flag.FlagSet) runFunc {
		return func(ctx context.Context) (any, error) { return tokens.Run(ctx) }
	})
}
