//go:build linux

package faults

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A fault breaks something and mends it again. size is from 0 to 1.
type fault struct {
	name   string
	weight int
	cause  func(ctx context.Context, rep *replica, size float64) error
}

func millis(n float64) time.Duration { return time.Duration(n * float64(time.Millisecond)) }

func (r *run) faults() []fault {
	misbehave := func(how misbehaviour) func(context.Context, *replica, float64) error {
		return func(_ context.Context, _ *replica, size float64) error {
			r.target.misbehave(how, 1+int(size*4))
			return nil
		}
	}
	all := []fault{
		{"kill -9", 20, func(ctx context.Context, rep *replica, _ float64) error {
			rep.process.Kill()
			return rep.start(ctx)
		}},
		{"frozen briefly", 10, func(_ context.Context, rep *replica, size float64) error { return rep.freeze(millis(200 * size)) }},
		{"frozen past its leases", 1, func(_ context.Context, rep *replica, size float64) error { return rep.freeze(millis(4500 + 2000*size)) }},
		{"commit reported failure", 16, func(_ context.Context, rep *replica, size float64) error { return rep.order("lose", 1+int(size*3)) }},
		{"clock skew", 8, func(_ context.Context, rep *replica, size float64) error {
			if r.Postgres {
				return rep.order("skew", int((size-0.5)*7200))
			}
			return rep.order("skew", int((size-0.5)*24)) // a step stays under a permit's life
		}},
		{"target hangs", 6, misbehave(hang)},
		{"target hangs, then commits", 6, misbehave(commitLate)},
		{"target drops the reply before committing", 12, misbehave(dropBefore)},
		{"target drops the reply after committing", 15, misbehave(dropAfter)},
	}
	if !r.Postgres {
		return append(all, fault{"full disk", 6, func(_ context.Context, rep *replica, size float64) error {
			return fillDisk(millis(150*size), rep.process.Process.Pid)
		}})
	}
	return append(all,
		fault{"database restart", 2, func(ctx context.Context, _ *replica, _ float64) error {
			r.database.Lock()
			defer r.database.Unlock()
			return r.postgres.Crash(ctx)
		}},
		fault{"full disk", 1, func(ctx context.Context, _ *replica, size float64) error {
			r.database.Lock()
			defer r.database.Unlock()
			return r.postgres.FillDisk(ctx, millis(150*size))
		}})
}

// fillDisk makes every write of a process to any file fail for a while.
func fillDisk(d time.Duration, pid int) error {
	limit := func(bytes uint64) error {
		return unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil)
	}
	if err := limit(0); err != nil {
		return err
	}
	time.Sleep(d)
	return limit(unix.RLIM_INFINITY)
}

// inject starts the next fault. The first few are one of each kind, so that a
// short run has them all. Faults on different replicas overlap.
func (r *run) inject(ctx context.Context, random *rand.Rand, group *sync.WaitGroup) {
	all := r.faults()
	var weighted []fault
	for _, f := range all {
		for range f.weight {
			weighted = append(weighted, f)
		}
	}
	f, rep, size := weighted[random.IntN(len(weighted))], r.replicas[random.IntN(len(r.replicas))], random.Float64()
	if n := int(r.injections.Load()); n < len(all) {
		f = all[n]
	}
	r.note(func() { r.report.Faults[f.name]++ })
	rep.Lock()
	group.Go(func() {
		defer rep.Unlock()
		if err := f.cause(ctx, rep, size); err != nil {
			r.fail("the fault %q could not be caused or mended: %w", f.name, err)
		}
	})
}
