package store

import (
	"context"
	"errors"
	"time"

	"github.com/proviso/proviso"
)

// ErrFenced means that another attempt has taken the run over.
var ErrFenced = errors.New("the run was taken over")

// A Run is the current state of one script.
type Run struct {
	// Seq and Latest are the indexes of its first and last log entries.
	Seq, Latest     int64
	ID, Agent, User string
	Status          proviso.Status
	Created         time.Time
	// Key and Request are the hashes of its idempotency key and of what was asked, or nil.
	Key, Request []byte
	// Fence numbers the attempt that holds it, until Lease. Lease is zero unless it is running.
	Fence int64
	Lease time.Time
	Spent time.Duration
}

const (
	runColumns = "seq, id, agent, user_id, status, created, latest, key, request, fence, lease, spent"
	selectRuns = "SELECT " + runColumns + " FROM runs"
	// resumable selects the runs whose lease is over, and those with news of an action.
	resumable = "SELECT seq FROM runs WHERE lease <= ? UNION SELECT w.run FROM run_actions w WHERE w.awaited = 1" +
		" AND (SELECT status FROM actions WHERE id = w.action) NOT IN ('pending', 'sending', 'unknown')"
)

func scanRun(row scanner) (r Run, err error) {
	var spent int64
	err = row.Scan(&r.Seq, &r.ID, &r.Agent, &r.User, &r.Status, timeInto{&r.Created}, &r.Latest, &r.Key, &r.Request,
		&r.Fence, timeInto{&r.Lease}, &spent)
	r.Spent = time.Duration(spent) * time.Microsecond
	return r, err
}

// AddRun stores a new run.
func (tx *Tx) AddRun(r Run) error {
	return tx.do("INSERT INTO runs ("+runColumns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)", r.Seq, r.ID, r.Agent, r.User,
		string(r.Status), micros(r.Created), r.Latest, orNull(r.Key), orNull(r.Request), r.Fence, micros(r.Lease))
}

// Run returns the run with this id.
func (r Reader) Run(ctx context.Context, id string) (Run, error) {
	return scanRun(r.row(ctx, selectRuns+" WHERE id = ?", id))
}

// RunByKey returns the run that has an idempotency key.
func (r Reader) RunByKey(ctx context.Context, key []byte) (Run, error) {
	return scanRun(r.row(ctx, selectRuns+" WHERE key = ?", key))
}

// CountPendingRuns counts an agent's pending runs.
func (r Reader) CountPendingRuns(ctx context.Context, agent string) (int, error) {
	return column[int](r.row(ctx, "SELECT count(*) FROM runs WHERE status = 'pending' AND agent = ?", agent))
}

// ResumableRuns returns up to limit runs that can go on and that nobody holds, oldest first.
func (r Reader) ResumableRuns(ctx context.Context, now time.Time, limit int) ([]Run, error) {
	return list(ctx, r, scanRun, selectRuns+" WHERE seq IN ("+resumable+") ORDER BY seq LIMIT ?", micros(now), limit)
}

// TakeRun starts a new attempt at a run from [Reader.ResumableRuns]. It gives
// ErrFenced if the run has changed since it was read.
func (tx *Tx) TakeRun(r Run, lease time.Duration) (Run, error) {
	taken := r
	taken.Status, taken.Fence, taken.Lease = proviso.Running, r.Fence+1, tx.Now.Add(lease)
	err := tx.fenced("UPDATE runs SET status = 'running', fence = fence + 1, lease = ? WHERE seq = ? AND fence = ? AND latest = ? AND coalesce(lease, 0) <= ?",
		micros(taken.Lease), r.Seq, r.Fence, r.Latest, micros(tx.Now))
	if err != nil {
		return r, err
	}
	return taken, tx.do("UPDATE run_actions SET awaited = 0 WHERE run = ? AND awaited = 1", r.Seq)
}

// UpdateRun stores an attempt's progress: status, latest entry, lease and time
// spent. It gives ErrFenced unless that attempt still holds the run.
func (tx *Tx) UpdateRun(r Run) error {
	return tx.fenced("UPDATE runs SET status = ?, latest = ?, lease = ?, spent = ? WHERE seq = ? AND fence = ? AND status = 'running'",
		string(r.Status), r.Latest, micros(r.Lease), r.Spent.Microseconds(), r.Seq, r.Fence)
}

func (tx *Tx) fenced(query string, args ...any) error {
	changed, err := tx.exec(context.Background(), query, args...)
	if err == nil && changed == 0 {
		return ErrFenced
	}
	return err
}

// EndRunLeases lets every running run be taken over now.
func (tx *Tx) EndRunLeases() error {
	return tx.do("UPDATE runs SET lease = ? WHERE lease IS NOT NULL", micros(tx.Now))
}

// Journal returns a run's events in order.
func (r Reader) Journal(ctx context.Context, run int64) ([]string, error) {
	return list(ctx, r, column[string], "SELECT event FROM run_events WHERE run = ? ORDER BY position", run)
}

// AddEvent puts an event at a position of a run's journal. An attempt may
// write its own event twice, after a commit that was not confirmed.
func (tx *Tx) AddEvent(run int64, position int, event string) error {
	return tx.do("INSERT INTO run_events VALUES (?, ?, ?) ON CONFLICT DO NOTHING", run, position, event)
}

// DropJournal deletes the events of a run that has ended.
func (tx *Tx) DropJournal(run int64) error { return tx.do("DELETE FROM run_events WHERE run = ?", run) }

// AddRunAction ties an action to a run, which may be about to wait for it.
func (tx *Tx) AddRunAction(run int64, action string, awaited bool) error {
	flag := 0
	if awaited {
		flag = 1
	}
	return tx.do("INSERT INTO run_actions VALUES (?, ?, ?) ON CONFLICT (run, action) DO UPDATE SET awaited = excluded.awaited", run, action, flag)
}

// RunActions returns the actions that answered a run's calls, oldest first.
func (r Reader) RunActions(ctx context.Context, run Run) ([]*Action, error) {
	return list(ctx, r, scanAction, selectActions+" WHERE seq IN (SELECT action FROM idempotency_keys WHERE run = ?"+
		" UNION SELECT a.seq FROM run_actions w JOIN actions a ON a.id = w.action WHERE w.run = ?) ORDER BY seq", run.ID, run.Seq)
}
