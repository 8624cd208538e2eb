package sandbox

import (
	"context"
	"fmt"
	"time"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/bench/invoice"
	"github.com/proviso/proviso/bench/measure"
)

// wholeRuns times what the comparison leaves out: authentication and the log.
func wholeRuns(ctx context.Context, rounds int) (timing measure.Timing, err error) {
	const warmUp = 20
	err = invoice.With(ctx, func(config string) string { return config }, func(g invoice.Gateway) error {
		var samples []time.Duration
		for range warmUp + rounds {
			source, want := trivial.next(true)
			began := time.Now()
			run, err := g.Agent.StartRun(ctx, proviso.RunRequest{Code: source})
			if samples = append(samples, time.Since(began)); err != nil {
				return err
			}
			if string(run.Result) != want {
				return fmt.Errorf("run %s is %s with %s, not %s", run.ID, run.Status, run.Result, want)
			}
		}
		timing = measure.Summarize(samples[warmUp:])
		return nil
	})
	return timing, err
}
