package main

import (
	"context"
	"flag"
	"fmt"
	"time"

	"github.com/proviso/proviso/bench/measure"
	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/runs"
	"github.com/proviso/proviso/internal/sandbox"
	"github.com/proviso/proviso/internal/sandbox/gvisor"
	"golang.org/x/sync/errgroup"
)

func init() {
	register("python", "a run in a warm gVisor sandbox, beside a cold start of one", func(flags *flag.FlagSet) runFunc {
		rounds := flags.Int("rounds", 15, "timed runs of each kind")
		return func(ctx context.Context) (any, error) {
			bare, err := benchPython(ctx, max(*rounds, 1), nil)
			if err != nil {
				return nil, err
			}
			pandas, err := benchPython(ctx, max(*rounds/5, 1), []string{"pandas"})
			return map[string]pythonReport{"bare": bare, "pandas": pandas}, err
		}
	})
}

type pythonReport struct {
	Cold          measure.Timing `json:"cold"`
	Warm          measure.Timing `json:"warm"`
	Ratio         float64        `json:"warm_over_cold"`
	RunsPerSecond float64        `json:"sustained_runs_per_second"`
	MiBEach       int            `json:"mib_each"`
}

func benchPython(ctx context.Context, rounds int, imports []string) (report pythonReport, err error) {
	options := runs.PythonOptions(config.Sandbox{Python: &config.Python{Imports: imports}})
	if *options.Python, err = options.Python.Prepare(); err != nil {
		return report, err
	}
	warm := sandbox.NewPool(options)
	defer warm.Close()
	spares := options.Spares
	options.Spares = 0
	cold := sandbox.NewPool(options)
	defer cold.Close()

	var colds, warms []time.Duration
	for round := range rounds + 1 { // the first starts the spares
		for pool, times := range map[*sandbox.Pool]*[]time.Duration{cold: &colds, warm: &warms} {
			began := time.Now()
			if err := runTrivialPython(ctx, pool); err != nil {
				return report, err
			}
			if round > 0 {
				*times = append(*times, time.Since(began))
			}
			if round > 0 || pool == warm {
				if err := awaitSpares(ctx, warm, spares); err != nil {
					return report, err
				}
			}
		}
	}
	report.Cold, report.Warm = measure.Summarize(colds), measure.Summarize(warms)
	report.Ratio = measure.Round(report.Warm.Median / report.Cold.Median)
	if report.MiBEach, err = sandboxMiB(warm.Stats().PIDs); err != nil {
		return report, err
	}

	// The spares are used up before the clock starts, so each run pays for a start.
	var clients errgroup.Group
	clients.SetLimit(4)
	load := func(n int) error {
		for range n {
			clients.Go(func() error { return runTrivialPython(ctx, warm) })
		}
		return clients.Wait()
	}
	if err := load(2 * spares); err != nil {
		return report, err
	}
	began := time.Now()
	err = load(3 * rounds)
	report.RunsPerSecond = measure.Round(float64(3*rounds) / time.Since(began).Seconds())
	return report, err
}

func runTrivialPython(ctx context.Context, pool *sandbox.Pool) error {
	got, err := pool.Run(ctx, sandbox.Job{Source: "result = 1 + 1", Started: time.Now()})
	switch {
	case err != nil:
		return err
	case got.Error != nil:
		return got.Error
	case string(got.Result) != "2":
		return fmt.Errorf("the script gave %q", got.Result)
	}
	return nil
}

// awaitSpares keeps the start of a spare out of the next run's time.
func awaitSpares(ctx context.Context, pool *sandbox.Pool, spares int) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		time.Sleep(50 * time.Millisecond) // and the end of a used one
		if pool.Stats().Spares >= spares || ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// sandboxMiB is the mean proportional set size of whole sandboxes: runsc and all below it.
func sandboxMiB(sandboxes []int) (int, error) {
	total := 0
	for _, runsc := range sandboxes {
		for _, pid := range gvisor.Family(runsc) {
			kib, err := measure.ProportionalKiB(pid)
			if err != nil {
				return 0, err
			}
			total += kib
		}
	}
	return total / len(sandboxes) >> 10, nil
}
