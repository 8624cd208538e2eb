package sandbox

import (
	"context"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	runsPerWorker = 256
	queueTime     = 2 * time.Second // how long a run waits for room in a full pool
)

// A Pool runs scripts in a bounded set of workers. It starts none until it is first used.
type Pool struct {
	options  Options
	lastRun  atomic.Uint64
	launches chan func()
	closed   chan struct{}
	children sync.WaitGroup // one for each worker, from before it starts until it is reaped

	mu       sync.Mutex
	workers  []*process         // all that are alive
	owned    map[Owner]*process // those that take their owner's new runs
	spares   []*process
	starting int
	waiting  int           // runs that need a worker and have none
	failures int           // how many starts have failed
	failure  error         // the last of them
	changed  chan struct{} // closed and replaced when there may be room
}

// NewPool returns a pool, which must be closed.
func NewPool(options Options) *Pool {
	p := &Pool{options: options, launches: make(chan func()), closed: make(chan struct{}),
		owned: map[Owner]*process{}, changed: make(chan struct{})}
	go p.tend()
	return p
}

// tend retires idle workers. It also starts every worker, on a thread that
// lasts as long as the pool, because Linux ties a child's life to that thread.
func (p *Pool) tend() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	sweep := time.NewTicker(p.options.Idle / 2)
	defer sweep.Stop()
	for {
		select {
		case launch, open := <-p.launches:
			if !open {
				return
			}
			launch()
		case <-sweep.C:
			p.mu.Lock()
			for w := p.longestIdle(); w != nil && time.Since(w.idleSince) > p.options.Idle; w = p.longestIdle() {
				p.remove(w)
			}
			p.mu.Unlock()
		}
	}
}

func (p *Pool) launch(cmd *exec.Cmd) error {
	started := make(chan error)
	p.launches <- func() { started <- cmd.Start() }
	return <-started
}

// Close kills every worker and waits for them to be gone. Runs in progress return ErrClosed.
func (p *Pool) Close() {
	p.mu.Lock()
	if p.isClosed() {
		p.mu.Unlock()
		return
	}
	close(p.closed)
	for len(p.workers) > 0 {
		p.remove(p.workers[0])
	}
	p.mu.Unlock()
	p.children.Wait()
	close(p.launches)
}

func (p *Pool) isClosed() bool {
	select {
	case <-p.closed:
		return true
	default:
		return false
	}
}

// Stats describes a pool at one moment.
type Stats struct {
	PIDs   []int // of all workers
	Spares int
	Runs   int
}

// Stats returns the pool's present state.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := Stats{Spares: len(p.spares)}
	for _, w := range p.workers {
		stats.PIDs, stats.Runs = append(stats.PIDs, w.cmd.Process.Pid), stats.Runs+w.runs
	}
	return stats
}

// Protections starts a worker and returns what locks it in on this machine. If
// that is too little, the error is ErrUnconfined unless the options allow it.
func Protections(options Options) ([]string, error) {
	p := NewPool(options)
	defer p.Close()
	w, err := p.acquire(context.Background(), Owner{})
	if err != nil {
		return nil, err
	}
	return w.protections, nil
}

// Prepare waits until owner has a worker with room for a run, so that a run
// which cannot start is refused before anything is recorded.
func (p *Pool) Prepare(ctx context.Context, owner Owner) error {
	w, err := p.acquire(ctx, owner)
	if err != nil {
		return err
	}
	if p.options.Python == nil {
		p.release(w, false)
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.runs--; w.alive() { // it has seen no script, so it is a spare still
		p.spares = slices.Insert(p.spares, 0, w)
		p.announce()
	}
	return nil
}

// acquire returns owner's worker with room for one more run, which must be released.
func (p *Pool) acquire(ctx context.Context, owner Owner) (*process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	failures, began := p.failures, time.Now()
	for {
		if p.isClosed() {
			return nil, ErrClosed
		}
		var w *process
		inShare := p.inShare(owner)
		if inShare {
			w = p.workerFor(owner)
		}
		if w != nil && w.runs < runsPerWorker {
			w.runs++
			return w, nil
		}
		if p.failures > failures {
			return nil, p.failure
		}
		// A worker that is starting is worth waiting for, however slow the machine.
		patience, needsWorker := queueTime, inShare && w == nil
		if needsWorker && p.provide() {
			patience = startTimeout
		}
		if patience -= time.Since(began); patience <= 0 {
			return nil, ErrBusy
		}
		if err := p.await(ctx, needsWorker, patience); err != nil {
			return nil, err
		}
	}
}

// inShare reports whether a run of owner's would leave a quarter of the workers to other agents.
func (p *Pool) inShare(owner Owner) bool {
	if w := p.owned[owner]; w != nil && w.runs > 0 {
		return true
	}
	busy := 0
	for _, w := range p.workers {
		if w.runs > 0 && w.owner.Agent == owner.Agent {
			busy++
		}
	}
	return busy < p.options.Workers-p.options.Workers/4
}

// workerFor returns owner's worker, giving it a spare for life if it has none.
func (p *Pool) workerFor(owner Owner) *process {
	if w := p.owned[owner]; w != nil && w.alive() {
		return w
	}
	if len(p.spares) == 0 {
		return nil
	}
	w := p.spares[0]
	if p.spares, w.owner = p.spares[1:], owner; p.options.Python == nil { // one that is not kept is stopped after its run
		p.owned[owner] = w
	}
	return w
}

// provide reports whether workers are on their way, starting one for one more
// waiting run if need be. Starts are bounded, since each keeps a core busy.
func (p *Pool) provide() bool {
	return p.starting > p.waiting || p.starting >= runtime.GOMAXPROCS(0) || p.grow()
}

// await releases the lock until something changes.
func (p *Pool) await(ctx context.Context, needsWorker bool, patience time.Duration) error {
	if needsWorker {
		p.waiting++
		defer func() { p.waiting-- }()
	}
	changed := p.changed
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-changed:
	case <-p.closed:
	case <-time.After(patience):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

func (p *Pool) announce() {
	close(p.changed)
	p.changed = make(chan struct{})
}

// replenish starts spares in place of those taken.
func (p *Pool) replenish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	wanted := min(p.options.Spares, p.options.Workers/2) // so that spares never crowd out a worker in use
	for !p.isClosed() && len(p.spares)+p.starting < wanted && p.grow() {
	}
}

// grow starts a spare if there is room, or if stopping an idle worker makes some.
func (p *Pool) grow() bool {
	if len(p.workers)+p.starting >= p.options.Workers {
		idle := p.longestIdle()
		if idle == nil {
			return false
		}
		p.remove(idle)
	}
	p.starting++
	p.children.Go(p.keep)
	return true
}

// keep sees one worker from its start to its end.
func (p *Pool) keep() {
	w, err := startProcess(p.options, p.launch)
	p.mu.Lock()
	p.starting--
	if err != nil {
		p.failures, p.failure = p.failures+1, err
	} else if p.isClosed() {
		w.kill()
	} else {
		p.workers, p.spares = append(p.workers, w), append(p.spares, w)
	}
	p.announce()
	p.mu.Unlock()
	if err == nil {
		w.reap()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.remove(w)
	}
}

func (p *Pool) longestIdle() (oldest *process) {
	for _, w := range p.owned {
		if w.runs == 0 && (oldest == nil || w.idleSince.Before(oldest.idleSince)) {
			oldest = w
		}
	}
	return oldest
}

// release gives back a run's place. A worker that is retired takes no new
// runs, and is stopped when those it has are over.
func (p *Pool) release(w *process, retire bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.runs, w.idleSince = w.runs-1, time.Now()
	if retire && p.owned[w.owner] == w {
		delete(p.owned, w.owner)
	}
	if w.runs == 0 && p.owned[w.owner] != w {
		p.remove(w)
	} else if w.runs == runsPerWorker-1 || w.runs == 0 {
		p.announce()
	}
}

func (p *Pool) remove(w *process) {
	w.kill()
	if p.owned[w.owner] == w {
		delete(p.owned, w.owner)
	}
	is := func(other *process) bool { return other == w }
	p.workers, p.spares = slices.DeleteFunc(p.workers, is), slices.DeleteFunc(p.spares, is)
	p.announce()
}
