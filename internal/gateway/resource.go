package gateway

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
)

// resourcePatience is how long a write waits for others on its resource.
const resourcePatience = 15 * time.Second

var (
	errStale = errors.New("another write to the resource may have changed the facts")
	errBusy  = problem.New(http.StatusServiceUnavailable, "resource_busy",
		"Other writes to the same resource are still under way, so nothing was done. Try again.")
)

// resource is what the decided write would change, or "". A denial changes
// nothing, and must not show that someone else's record is busy.
func (w *work) resource() string {
	if !w.capability.Write || w.decision.Effect == policy.Deny {
		return ""
	}
	return w.decision.Resource
}

// checkResource requires that no write to the resource was open at any moment
// since before the facts were fetched.
func (w *work) checkResource(ctx context.Context, r store.Reader) error {
	if w.resource() == "" {
		return nil
	}
	status, latest, err := r.LastWrite(ctx, store.Key(w.resource()))
	switch {
	case status == "" || err != nil:
		return err
	case status == proviso.Unknown:
		return problem.New(http.StatusServiceUnavailable, "resource_blocked",
			"An earlier write to the same resource has an unknown outcome, so nothing was done. Try again once it is resolved.")
	case status == proviso.Sending || latest >= w.since:
		return errStale
	}
	return nil
}

// awaitResource returns once fetching the facts again is worth it. The write in
// the way may be another replica's, so it polls.
func (w *work) awaitResource(ctx context.Context, patience time.Time) error {
	for pause := time.Millisecond; time.Now().Before(patience); pause = min(2*pause, 50*time.Millisecond) {
		status, _, err := w.g.store.LastWrite(ctx, store.Key(w.resource()))
		if err != nil {
			return err
		}
		if status != proviso.Sending {
			_, err := w.g.store.Head(ctx)
			return err
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
	return errBusy
}

// queue takes this process's turn on the resource and keeps it until the write
// has settled. Without it, n writes to one resource would fetch n² times.
func (w *work) queue(ctx context.Context, patience time.Time) error {
	if w.turn != nil && w.turn.resource == w.resource() {
		return nil
	}
	w.unlock()
	if w.resource() == "" {
		return nil
	}
	t := w.g.queues.join(w.resource())
	select {
	case t.held <- struct{}{}:
		w.turn = t
		return nil
	default:
	}
	timeout := time.NewTimer(time.Until(patience))
	defer timeout.Stop()
	var err error = errBusy
	select {
	case t.held <- struct{}{}:
		w.turn = t
		return errStale
	case <-timeout.C:
	case <-ctx.Done():
		err = ctx.Err()
	}
	w.g.queues.leave(t)
	return err
}

func (w *work) unlock() {
	if w.turn != nil {
		<-w.turn.held
		w.g.queues.leave(w.turn)
		w.turn = nil
	}
}

// queues has a first-come lock for each resource that is in demand.
type queues struct {
	mu    sync.Mutex
	turns map[string]*turn
}

type turn struct {
	resource string
	held     chan struct{}
	joined   int
}

func (q *queues) join(resource string) *turn {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.turns == nil {
		q.turns = map[string]*turn{}
	}
	if q.turns[resource] == nil {
		q.turns[resource] = &turn{resource: resource, held: make(chan struct{}, 1)}
	}
	q.turns[resource].joined++
	return q.turns[resource]
}

func (q *queues) leave(t *turn) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.joined--; t.joined == 0 {
		delete(q.turns, t.resource)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
