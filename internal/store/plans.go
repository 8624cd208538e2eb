package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/proviso/proviso"
)

// A Plan is how the review of a run's writes stands.
type Plan struct {
	// Run is its run's Seq, and Entry the log entry that holds its steps.
	Run, Entry int64
	Steps      int
	Digest     string
	// Expires is zero unless it waits for its approval.
	Expires time.Time
	// Applying is true from its approval to its end.
	Applying  bool
	Reviewers []string
	// State is JSON that only the gateway reads.
	State []byte
}

// Waiting reports whether people can still approve or reject the plan.
func (p Plan) Waiting() bool { return !p.Expires.IsZero() }

const planColumns = "run, entry, steps, digest, expires, applying, reviewers, state"

func scanPlan(row scanner) (p Plan, err error) {
	var applying int
	var reviewers string
	err = row.Scan(&p.Run, &p.Entry, &p.Steps, &p.Digest, timeInto{&p.Expires}, &applying, &reviewers, &p.State)
	p.Applying, p.Reviewers = applying == 1, strings.FieldsFunc(reviewers, func(r rune) bool { return r == '\n' })
	return p, err
}

// PutPlan stores a plan, in place of any earlier state of it.
func (tx *Tx) PutPlan(p Plan) error {
	applying := 0
	if p.Applying {
		applying = 1
	}
	if err := tx.do("DELETE FROM plans WHERE run = ?", p.Run); err != nil {
		return err
	}
	return tx.do("INSERT INTO plans ("+planColumns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		p.Run, p.Entry, p.Steps, p.Digest, micros(p.Expires), applying, joinRoles(p.Reviewers...), string(p.State))
}

// Plan returns a run's plan, or ErrNotFound.
func (r Reader) Plan(ctx context.Context, run int64) (Plan, error) {
	return scanPlan(r.row(ctx, "SELECT "+planColumns+" FROM plans WHERE run = ?", run))
}

// WaitingPlans returns the plans that wait for approval and expire by the time given, oldest first.
func (r Reader) WaitingPlans(ctx context.Context, by time.Time) ([]Plan, error) {
	return list(ctx, r, scanPlan, "SELECT "+planColumns+" FROM plans WHERE run IN (SELECT run FROM plans WHERE expires <= ?) ORDER BY run", micros(by))
}

// Applying reports whether a run's plan is approved and has not ended.
func (r Reader) Applying(ctx context.Context, run int64) (bool, error) {
	return column[bool](r.row(ctx, "SELECT applying = 1 FROM plans WHERE run = ?", run))
}

// EndPlan lets no further step of a run's plan go, and frees what it had reserved.
func (tx *Tx) EndPlan(run int64) error {
	return errors.Join(
		tx.do("UPDATE plans SET applying = 0, expires = NULL WHERE run = ?", run),
		tx.do("DELETE FROM limit_holds WHERE action = ?", run))
}

// HoldForPlan adds to what a plan has reserved under a limit's key. A negative amount gives some back.
func (tx *Tx) HoldForPlan(key []byte, run, amount int64) error {
	return tx.do("INSERT INTO limit_holds VALUES (?, ?, ?) ON CONFLICT (key, action) DO UPDATE SET amount = limit_holds.amount + excluded.amount", key, run, amount)
}

// HeldForPlan is what a plan has reserved under a limit's key.
func (r Reader) HeldForPlan(ctx context.Context, key []byte, run int64) (int64, error) {
	return optional(column[int64](r.row(ctx, "SELECT amount FROM limit_holds WHERE key = ? AND action = ?", key, run)))
}

// RunAt returns the run with this Seq.
func (r Reader) RunAt(ctx context.Context, seq int64) (Run, error) {
	return scanRun(r.row(ctx, selectRuns+" WHERE seq = ?", seq))
}

// MoveRun changes a run that no attempt holds. One that becomes running can be taken at once.
func (tx *Tx) MoveRun(seq int64, status proviso.Status, latest int64) error {
	var lease time.Time
	if status == proviso.Running {
		lease = tx.Now
	}
	return tx.do("UPDATE runs SET status = ?, latest = ?, lease = ? WHERE seq = ?", string(status), latest, micros(lease), seq)
}
