package main

import (
	"context"
	"flag"
	"os"

	"github.com/proviso/proviso/bench/faults"
)

func init() {
	faults.ServeIfReplica()
	register("faults", "the promises under crashes, freezes and lost replies, judged by the shop's ledger", func(flags *flag.FlagSet) runFunc {
		opts := faults.Options{Progress: os.Stderr}
		flags.Uint64Var(&opts.Seed, "seed", 1, "chooses the requests and the faults")
		flags.IntVar(&opts.Actions, "actions", 100_000, "actions on each database")
		flags.IntVar(&opts.Faults, "faults", 1000, "faults on each database")
		only := flags.String("only", "", "sqlite or postgres; the default is both")
		return func(ctx context.Context) (any, error) {
			reports := map[string]*faults.Report{}
			for _, database := range []string{"sqlite", "postgres"} {
				if opts.Postgres = database == "postgres"; *only == "" || *only == database {
					report, err := faults.Run(ctx, opts)
					if err != nil {
						return nil, err
					}
					reports[database] = report
				}
			}
			if len(reports) == 0 {
				return nil, flag.ErrHelp
			}
			return reports, nil
		}
	})
}
