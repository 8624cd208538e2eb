package sandbox

import (
	"sync"
	"time"
)

const watchEvery = 50 * time.Millisecond

// A watchdog kills a worker whose turn has gone on too long. The engine's own
// interrupt is no hard limit: some built-ins, and esbuild, never look at it.
//
// Its timer outlasts a turn, because setting one wakes a thread and a script
// may take many turns in quick succession.
type watchdog struct {
	kill func()

	mu      sync.Mutex
	overdue func() bool // nil between turns
	ticking bool
	killed  bool
}

// watch begins a turn.
func (w *watchdog) watch(overdue func() bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.overdue = overdue; !w.ticking {
		w.ticking = true
		time.AfterFunc(watchEvery, w.tick)
	}
}

// rest ends a turn, and reports whether the worker was killed in it.
func (w *watchdog) rest() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	killed := w.killed
	w.overdue, w.killed = nil, false
	return killed
}

func (w *watchdog) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.overdue != nil && w.overdue() {
		w.killed = true
		w.kill()
	}
	if w.ticking = w.overdue != nil && !w.killed; w.ticking {
		time.AfterFunc(watchEvery, w.tick)
	}
}
