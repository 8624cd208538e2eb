package main

import (
	"context"
	"flag"

	"github.com/proviso/proviso/bench/pages"
)

func init() {
	register("console", "each page of the console, with ten times the actions stored", func(flags *flag.FlagSet) runFunc {
		actions := flags.Int("actions", 1_000_000, "the actions in the larger store; the smaller has a tenth")
		return func(ctx context.Context) (any, error) { return pages.Run(ctx, *actions) }
	})
}
