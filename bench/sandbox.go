package main

import (
	"context"
	"flag"

	sandboxbench "github.com/proviso/proviso/bench/sandbox"
)

func init() {
	register("sandbox", "starting and running scripts, beside Cloudflare's workerd", func(flags *flag.FlagSet) runFunc {
		rounds := flags.Int("rounds", 500, "timed runs of each script on each side")
		return func(ctx context.Context) (any, error) { return sandboxbench.Run(ctx, *rounds) }
	})
}
