package runs

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/gateway"
	"github.com/proviso/proviso/internal/sandbox"
	"github.com/proviso/proviso/internal/store"
)

// retryAfter is how long a run rests after an attempt that met trouble.
const retryAfter = time.Second

// An attempt takes a run from its journal to its end or its next pause, under
// a lease. One that has lost the lease can store nothing. It may still make a
// write that the stored journal leads to, but its successor makes that same
// call under the same key, so the write happens once.
type attempt struct {
	*Runner
	row   store.Run
	from  *origin
	began time.Time
	// drafted is the plan that the script has just made, if it made one.
	drafted *gateway.Plan

	storing sync.Mutex // held while the journal is stored
	stored  int        // how many of its events are

	mu  sync.Mutex
	met map[string]bool // open actions (true), and those that answered a key of the script's own
}

// begin makes an attempt at a run that this process has just leased. It keeps
// ctx's trace, but not its end. from is nil if it has to be read from the log.
func (r *Runner) begin(ctx context.Context, row store.Run, from *origin, leave func()) {
	a, over := &attempt{Runner: r, row: row, from: from, began: time.Now(), met: map[string]bool{}}, make(chan struct{})
	r.attempts.Store(row.ID, over)
	r.work.Go(func() {
		defer func() { leave(); r.attempts.CompareAndDelete(row.ID, over); close(over) }()
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer context.AfterFunc(r.background, cancel)()
		var renewing sync.WaitGroup
		renewing.Go(func() { a.renew(ctx, cancel) })
		got, err := a.run(ctx)
		script := a.screen(got) // while the lease is still renewed, since the guards can take seconds over a large output
		cancel()
		renewing.Wait()
		if err == nil {
			err = a.conclude(got, script)
		}
		if err != nil {
			a.abandon(err)
		}
	})
}

func (a *attempt) run(ctx context.Context) (got sandbox.Outcome, err error) {
	job := sandbox.Job{Owner: owner(a.row), Started: a.row.Created, Spent: a.row.Spent, Call: a.call}
	if a.from == nil {
		if job.Journal, err = a.load(ctx); err != nil {
			return got, err
		}
		// What the journal holds is not shown to a caller who has been revoked since.
		if err := fatal(a.gateway.Recheck(ctx, a.from.Caller)); err != nil {
			if failure, ok := errors.AsType[*sandbox.Error](err); ok {
				return sandbox.Outcome{Error: failure}, nil
			}
			return got, err
		}
	}
	job.Source, job.Seed, a.stored = a.from.Code, a.from.Seed, len(job.Journal)
	if a.from.Plan {
		return a.plan(ctx, job)
	}
	return a.execute(ctx, job)
}

func (a *attempt) load(ctx context.Context) ([]sandbox.Event, error) {
	record, err := a.store.Record(ctx, a.row.Seq)
	if err != nil {
		return nil, err
	}
	if _, a.from, err = audit.ReadPayload[origin](record); err != nil {
		return nil, err
	}
	events, err := a.store.Journal(ctx, a.row.Seq)
	if err != nil {
		return nil, err
	}
	var journal []sandbox.Event
	err = json.Unmarshal([]byte("["+strings.Join(events, ",")+"]"), &journal)
	return journal, err
}

// hold renews the lease, or gives store.ErrFenced.
func (a *attempt) hold(tx *store.Tx) error {
	row := a.row
	row.Lease, row.Spent = tx.Now.Add(lease), row.Spent+time.Since(a.began)
	return tx.UpdateRun(row)
}

// renew keeps the lease until ctx ends, and ends the attempt if it is lost.
func (a *attempt) renew(ctx context.Context, lost func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(lease / 4):
		}
		if errors.Is(a.store.Write(ctx, func(tx *store.Tx) error { return a.hold(tx) }), store.ErrFenced) {
			lost()
		}
	}
}

// storeJournal makes a journal durable, unless one as long already is.
func (a *attempt) storeJournal(ctx context.Context, journal []sandbox.Event) error {
	a.storing.Lock()
	defer a.storing.Unlock()
	if len(journal) <= a.stored {
		return nil
	}
	err := a.store.Write(ctx, func(tx *store.Tx) error {
		if err := a.hold(tx); err != nil {
			return err
		}
		return errors.Join(a.addEvents(tx, journal), a.addActions(tx, false))
	})
	if err == nil {
		a.stored = len(journal)
	}
	return err
}

func (a *attempt) addEvents(tx *store.Tx, journal []sandbox.Event) error {
	for i := a.stored; i < len(journal); i++ {
		event, err := json.Marshal(journal[i])
		if err != nil {
			return err
		}
		if err := tx.AddEvent(a.row.Seq, i, string(event)); err != nil {
			return err
		}
	}
	return nil
}

// conclude stores and logs a pause or an end. A crash before its commit leaves
// the run running, and the next attempt comes to the same point.
func (a *attempt) conclude(got sandbox.Outcome, script outcome) error {
	ctx, row := context.Background(), a.row
	switch {
	case got.Held:
		row.Status = proviso.Pending
	case got.Error != nil:
		row.Status = proviso.Failed
	default:
		row.Status = proviso.Succeeded
	}
	row.Lease, row.Spent = time.Time{}, row.Spent+time.Since(a.began)
	limit := ""
	if script.Error != nil {
		limit = script.Error.Limit
	}
	err := a.store.Write(ctx, func(tx *store.Tx) (err error) {
		out, kind := script, audit.RunEnd
		if a.drafted != nil {
			if row.Status, out, err = a.recordPlan(tx, script); err != nil {
				return err
			}
		}
		row.Latest = tx.NextIndex()
		if err := tx.UpdateRun(row); err != nil {
			return err
		}
		switch {
		case row.Status == proviso.Pending:
			kind, err = audit.RunPause, a.addEvents(tx, got.Journal)
		case a.from.Plan:
			err = tx.EndPlan(row.Seq)
		case a.stored > 0 || a.row.Fence > 1:
			err = tx.DropJournal(row.Seq)
		}
		if err := errors.Join(err, a.addActions(tx, got.Held)); err != nil {
			return err
		}
		if out.Actions, err = gateway.RunActions(ctx, tx.Reader, row); err != nil {
			return err
		}
		_, err = audit.Append(tx, entryFor(row, kind), out)
		return err
	})
	if err == nil && row.Status != proviso.Pending {
		a.ended.WithLabelValues(string(row.Status), limit).Inc()
	}
	return err
}

// abandon gives the run back, to be taken again here or elsewhere. Trouble of
// the gateway's own never fails a run that may be half done, nor uses its time.
func (a *attempt) abandon(cause error) {
	if errors.Is(cause, store.ErrFenced) {
		return
	}
	rest := time.Duration(0)
	if a.background.Err() == nil {
		rest = retryAfter
		a.log.Warn("a run was interrupted and will be resumed", "run", a.row.ID, "error", cause)
	}
	// If this fails too, the lease runs out by itself.
	_ = a.store.Write(context.Background(), func(tx *store.Tx) error {
		row := a.row
		row.Lease = tx.Now.Add(rest)
		return tx.UpdateRun(row)
	})
}
