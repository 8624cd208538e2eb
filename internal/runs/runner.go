// Package runs gives a script a life that outlasts any process: it is
// journalled, paused at an action that is open, and resumed by whichever
// replica sees the news first.
//
//	new ─► running ─► succeeded, failed
//	        ▲   ▼
//	       pending
//
// Start with submit.go, then attempt.go.
package runs

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/gateway"
	"github.com/proviso/proviso/internal/sandbox"
	"github.com/proviso/proviso/internal/store"
)

const (
	// lease is how long a run stays with a replica that has gone silent.
	lease      = 10 * time.Second
	sweepEvery = 100 * time.Millisecond
	sweepPage  = 256
	lapseEvery = 500 * time.Millisecond
)

// Options say where a runner reports to. Each may be nil.
type Options struct {
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// A Runner runs scripts through a gateway. Any number may share a store.
type Runner struct {
	gateway *gateway.Gateway
	store   *store.Store
	pool    *sandbox.Pool
	python  *python // nil unless it is configured
	limits  sandbox.Limits
	log     *slog.Logger
	ended   *prometheus.CounterVec

	seats    seats
	attempts sync.Map // by run id, a channel that is closed when the attempt here is over
	index    atomic.Pointer[index]

	background context.Context // ends at Close
	stop       context.CancelFunc
	work       sync.WaitGroup
}

// SandboxOptions translates the configuration for a sandbox pool.
func SandboxOptions(cfg config.Sandbox) sandbox.Options {
	cfg = cfg.WithDefaults()
	l := cfg.Limits
	return sandbox.Options{Workers: cfg.Workers, Spares: *cfg.Spares, Idle: cfg.Idle, Unconfined: cfg.Unconfined, Limits: sandbox.Limits{
		CPU: l.CPU, Time: l.Time, Memory: int(l.Memory), Calls: l.Calls,
		Source: int(l.Source), Transfer: int(l.Transfer), Result: int(l.Result), Logs: int(l.Logs),
	}}
}

// Start begins to resume the runs that can go on, those of an earlier process
// too, and to end the plans that lapse.
func Start(ctx context.Context, g *gateway.Gateway, cfg config.Sandbox, opts Options) (*Runner, error) {
	if !g.Store().Shared() { // so no replica can be holding them
		if err := g.Store().Write(ctx, (*store.Tx).EndRunLeases); err != nil {
			return nil, err
		}
	}
	options := SandboxOptions(cfg)
	r := &Runner{
		gateway: g, store: g.Store(), pool: sandbox.NewPool(options), limits: options.Limits, seats: seats{agents: map[string]int{}},
		log: cmp.Or(opts.Log, slog.New(slog.DiscardHandler)),
	}
	r.register(promauto.With(opts.Metrics))
	r.background, r.stop = context.WithCancel(context.Background())
	r.openPython(cfg)
	r.every(sweepEvery, "runs cannot be resumed", r.sweep)
	var epoch int64
	r.every(lapseEvery, "plans that have lapsed cannot be ended", func(ctx context.Context) error { return r.sweepPlans(ctx, &epoch) })
	return r, nil
}

func (r *Runner) register(metrics promauto.Factory) {
	r.ended = metrics.NewCounterVec(prometheus.CounterOpts{Name: "proviso_runs_total",
		Help: "Runs that ended here, by status and by the limit that ended them, if one did."}, []string{"status", "limit"})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "proviso_sandbox_workers", Help: "Worker processes, spares included."},
		func() float64 { return float64(len(r.pool.Stats().PIDs)) })
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "proviso_sandbox_runs", Help: "Scripts that are in a worker."},
		func() float64 { return float64(r.pool.Stats().Runs) })
}

// Close stops the scripts and leaves their runs for any replica to resume. A
// write that is being sent is seen to its end. Requests must have ended.
func (r *Runner) Close() {
	r.stop()
	r.work.Wait()
	r.pool.Close()
	if r.python != nil && r.python.pool != nil {
		r.python.pool.Close()
	}
}

// every repeats a job until Close, and complains once for each spell of failures.
func (r *Runner) every(interval time.Duration, complaint string, job func(context.Context) error) {
	r.work.Go(func() {
		tick := time.NewTicker(interval)
		defer tick.Stop()
		for failing := false; ; {
			select {
			case <-tick.C:
			case <-r.background.Done():
				return
			}
			err := job(r.background)
			if err != nil && !failing && r.background.Err() == nil {
				r.log.Error(complaint, "error", err)
			}
			failing = err != nil
		}
	})
}

// sweep takes the runs that can go on, as far as there is room here. Resuming
// after an approval and recovering after a crash are this same path.
func (r *Runner) sweep(ctx context.Context) error {
	due, err := r.store.ResumableRuns(ctx, r.store.Now(), sweepPage)
	if err != nil {
		return err
	}
	for _, row := range due {
		if _, here := r.attempts.Load(row.ID); here {
			continue
		}
		leave, ok := r.seats.take(row.Agent)
		if !ok {
			continue
		}
		var taken store.Run
		err := r.store.Write(ctx, func(tx *store.Tx) (err error) {
			taken, err = tx.TakeRun(row, lease)
			return err
		})
		if err == nil {
			r.begin(ctx, taken, nil, leave)
			continue
		}
		if leave(); !errors.Is(err, store.ErrFenced) {
			return err
		}
	}
	return nil
}
