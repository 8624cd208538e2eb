// Package sandbox measures Proviso's sandbox beside Cloudflare's workerd.
package sandbox

import (
	"context"
	"fmt"
	"runtime/debug"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/proviso/proviso/bench/measure"
	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/runs"
	"github.com/proviso/proviso/internal/sandbox"
)

const (
	live  = 200    // sandboxes held at once to measure memory
	owner = "same" // the agent and user of every run that is not about new ones
)

// Report is what the benchmark prints. Each ratio is ours over workerd's.
type Report struct {
	StartRatio   float64 `json:"start_ratio"`
	CallsRatio   float64 `json:"calls_ratio"`
	MemoryRatio  float64 `json:"memory_ratio"`
	ColdRatio    float64 `json:"cold_ratio"`
	ComputeRatio float64 `json:"compute_ratio"`

	Start   pair[measure.Timing] `json:"start"`
	Calls   pair[measure.Timing] `json:"calls"`
	Cold    pair[measure.Timing] `json:"cold"`
	Compute pair[measure.Timing] `json:"compute"`
	Memory  pair[float64]        `json:"kib_per_sandbox"`

	// WholeRun is the trivial script through POST /v1/runs: signed, logged and durable, on SQLite.
	WholeRun measure.Timing `json:"post_v1_runs"`

	OneUser  pair[float64] `json:"runs_per_second_one_user"`
	NewUsers struct {
		Rate       float64 `json:"runs_per_second"`
		Workers    int     `json:"workers"`
		EachWorker float64 `json:"mib_per_worker"`
	} `json:"every_run_a_new_user"`

	Protections []string `json:"protections"`
	Workerd     string   `json:"workerd_version"`
}

type pair[T any] struct {
	Ours    T `json:"ours"`
	Workerd T `json:"workerd"`
}

func ratio(p pair[measure.Timing]) float64 { return measure.Round(p.Ours.Median / p.Workerd.Median) }

type bench struct {
	ours, workerd *side
	pool          *sandbox.Pool
	options       sandbox.Options
	report        Report
}

// Run measures everything, timing each quick script rounds times on each side.
func Run(ctx context.Context, rounds int) (*Report, error) {
	b := &bench{options: runs.SandboxOptions(config.Sandbox{}), report: Report{Workerd: workerdVersion}}
	var err error
	if b.report.Protections, err = sandbox.Protections(b.options); err != nil {
		return nil, err
	}
	r, sameOwner := &b.report, func(int) string { return owner }
	for _, step := range []func() error{
		func() error { return b.memory(ctx) },
		func() error { return b.interleave(ctx, &r.Start, trivial, rounds, sameOwner) },
		func() error { return b.interleave(ctx, &r.Calls, calls, rounds, sameOwner) },
		func() error { return b.interleave(ctx, &r.Compute, compute, rounds/10+1, sameOwner) },
		func() error { return b.interleave(ctx, &r.Cold, trivial, rounds/5+1, strconv.Itoa) },
		func() error { return b.rates(ctx, rounds) },
	} {
		if err := b.afresh(ctx, step); err != nil {
			return nil, err
		}
	}
	if r.WholeRun, err = wholeRuns(ctx, rounds); err != nil {
		return nil, err
	}
	r.StartRatio, r.CallsRatio, r.ColdRatio, r.ComputeRatio = ratio(r.Start), ratio(r.Calls), ratio(r.Cold), ratio(r.Compute)
	r.MemoryRatio = measure.Round(r.Memory.Ours / r.Memory.Workerd)
	return r, nil
}

// afresh gives a step newly started and warmed sides. workerd keeps what it
// has loaded, so it would otherwise carry one step's isolates into the next.
func (b *bench) afresh(ctx context.Context, step func() error) (err error) {
	if b.workerd, err = startWorkerd(ctx); err != nil {
		return err
	}
	defer b.workerd.stop()
	b.ours, b.pool = startOurs(b.options)
	defer b.ours.stop()
	for range 20 {
		for _, s := range []*side{b.ours, b.workerd} {
			if _, err := s.run(ctx, owner, calls); err != nil {
				return err
			}
		}
	}
	return step()
}

// interleave times the two sides by turns. Neither is timed while a spare is starting.
func (b *bench) interleave(ctx context.Context, into *pair[measure.Timing], work script, rounds int, owner func(int) string) error {
	samples := map[*side][]time.Duration{}
	for round := range rounds {
		for _, s := range []*side{b.ours, b.workerd} {
			if err := until(ctx, func() bool { return b.pool.Stats().Spares >= b.options.Spares }); err != nil {
				return err
			}
			took, err := s.run(ctx, owner(round), work)
			if err != nil {
				return err
			}
			samples[s] = append(samples[s], took)
		}
	}
	into.Ours, into.Workerd = measure.Summarize(samples[b.ours]), measure.Summarize(samples[b.workerd])
	return nil
}

func until(ctx context.Context, holds func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for !holds() && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	return ctx.Err()
}

func (b *bench) memory(ctx context.Context) (err error) {
	if err := until(ctx, func() bool { return b.pool.Stats().Spares >= b.options.Spares }); err != nil {
		return err
	}
	if b.report.Memory.Ours, err = addedMemory(ctx, b.ours); err != nil {
		return err
	}
	b.report.Memory.Workerd, err = addedMemory(ctx, b.workerd)
	return err
}

// addedMemory parks scripts in a host call, and divides the resident memory
// that they add. Ours includes this process, so also the clients' connections.
func addedMemory(ctx context.Context, s *side) (float64, error) {
	debug.FreeOSMemory()
	before := s.memory(measure.ResidentKiB)
	clients, ctx := errgroup.WithContext(ctx)
	for range live {
		clients.Go(func() error { _, err := s.run(ctx, owner, parks); return err })
	}
	waitErr := until(ctx, func() bool { parked, _ := s.post(ctx, "parked", ""); return parked == strconv.Itoa(live) })
	after := s.memory(measure.ResidentKiB)
	_, _ = s.post(context.WithoutCancel(ctx), "release", "") // a failure shows in the runs
	if err := clients.Wait(); err != nil {
		return 0, err
	}
	return measure.Round(float64(after-before) / live), waitErr
}

// rates keeps each side busy, so that no work can hide between two runs.
func (b *bench) rates(ctx context.Context, rounds int) (err error) {
	r, sameOwner := &b.report, func(int64) string { return owner }
	if r.OneUser.Ours, err = rate(ctx, b.ours, rounds, sameOwner); err != nil {
		return err
	}
	if r.OneUser.Workerd, err = rate(ctx, b.workerd, rounds, sameOwner); err != nil {
		return err
	}
	if r.NewUsers.Rate, err = rate(ctx, b.ours, rounds/2+1, func(n int64) string { return fmt.Sprint("user", n) }); err != nil {
		return err
	}
	self := &side{pids: func() []int { return b.pool.Stats().PIDs }} // without this process
	r.NewUsers.Workers = len(self.pids())
	r.NewUsers.EachWorker = measure.Round(float64(self.memory(measure.ProportionalKiB)) / 1024 / float64(r.NewUsers.Workers))
	return nil
}

func rate(ctx context.Context, s *side, total int, owner func(int64) string) (float64, error) {
	var clients errgroup.Group
	var started atomic.Int64
	began := time.Now()
	for range 4 {
		clients.Go(func() error {
			for n := started.Add(1); n <= int64(total); n = started.Add(1) {
				if _, err := s.run(ctx, owner(n), trivial); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := clients.Wait()
	return measure.Round(float64(total) / time.Since(began).Seconds()), err
}
