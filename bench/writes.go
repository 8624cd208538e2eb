package main

import (
	"context"
	"flag"

	"github.com/proviso/proviso/bench/writes"
)

func init() {
	register("writes", "signed refunds over HTTP, beside a plain proxy and the floor", func(flags *flag.FlagSet) runFunc {
		var opts writes.Options
		flags.IntVar(&opts.History, "history", 200_000, "earlier actions in the large store; the small one has a tenth")
		flags.BoolVar(&opts.Postgres, "postgres", true, "also measure PostgreSQL, with one replica and three")
		return func(ctx context.Context) (any, error) { return writes.Run(ctx, opts) }
	})
}
