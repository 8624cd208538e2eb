package runs

import (
	"context"
	"errors"
	"net/http"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/gateway"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
)

// Approve adds a person's yes to a plan. If that completes its approval, it
// returns the run once that has ended or waits again, or after a while.
func (r *Runner) Approve(ctx context.Context, person *identity.Caller, id, digest, comment string) (*proviso.Run, error) {
	var stale bool
	row, err := r.review(ctx, person, id, func(tx *store.Tx, run store.Run, p *gateway.Plan, plan store.Plan) error {
		if stale = plan.Digest != digest || p.Digest() != digest; stale || !plan.Waiting() { // another person was first
			return nil
		}
		if ended, err := endIfLapsed(ctx, tx, run, plan); ended || err != nil {
			return err
		}
		status, err := r.gateway.ApprovePlan(ctx, tx, *p, plan, person, comment)
		switch {
		case err != nil:
			return err
		case status == proviso.Denied:
			return endPlan(tx, run, status, nil, outcome{Error: deniedPlan(p)})
		case status == proviso.Running:
			// A crash after this commit leaves the run for any replica to take.
			return tx.MoveRun(run.Seq, status, run.Latest)
		}
		plan, err = tx.Plan(ctx, run.Seq)
		stale = plan.Digest != digest
		return err
	})
	if err != nil {
		return nil, err
	} else if stale {
		return nil, gateway.ErrStalePlan
	}
	return r.follow(ctx, person, row)
}

// follow begins to apply a plan that was released, and waits for it a while.
func (r *Runner) follow(ctx context.Context, person *identity.Caller, row store.Run) (_ *proviso.Run, err error) {
	if row.Status == proviso.Running {
		_ = r.sweep(context.WithoutCancel(ctx)) // or else the next one takes it
		if row, err = r.await(ctx, person, row, submitWait); err != nil {
			return nil, err
		}
	}
	return r.view(ctx, person, row, false)
}

// Reject ends a plan that waits for its approval. One person who could approve
// it is enough. A digest, if given, must be the current one.
func (r *Runner) Reject(ctx context.Context, person *identity.Caller, id, digest, comment string) (*proviso.Run, error) {
	row, err := r.review(ctx, person, id, func(tx *store.Tx, run store.Run, _ *gateway.Plan, plan store.Plan) error {
		switch {
		case run.Status == proviso.Rejected:
			return nil
		case !plan.Waiting():
			return problem.New(http.StatusConflict, "not_pending", "The plan no longer waits for its approval, so it cannot be rejected. To stop one that is being applied, pause its agent.")
		case digest != "" && digest != plan.Digest:
			return gateway.ErrStalePlan
		}
		return endPlan(tx, run, proviso.Rejected, person, outcome{Comment: comment, Error: unsent(proviso.Rejected, "A person rejected the plan.")})
	})
	if err != nil {
		return nil, err
	}
	return r.view(ctx, person, row, false)
}

// review runs a person's decision on a plan in a transaction, and returns the run as that leaves it.
func (r *Runner) review(ctx context.Context, person *identity.Caller, id string, decide func(*store.Tx, store.Run, *gateway.Plan, store.Plan) error) (store.Run, error) {
	row, err := r.visible(ctx, person, id)
	if err != nil {
		return row, err
	}
	p, err := gateway.LoadPlan(ctx, r.store.Reader, row)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, audit.ErrErased) {
		return row, problem.New(http.StatusConflict, "not_pending", "This run has no plan that waits. If it is paused at an action, decide on that action.")
	} else if err != nil {
		return row, err
	}
	if err := p.Barred(person); err != nil {
		return row, err
	}
	err = r.store.Write(ctx, func(tx *store.Tx) error {
		if err := person.Check(ctx, tx.Reader); err != nil {
			return err
		}
		run, errRun := tx.Run(ctx, id)
		plan, err := tx.Plan(ctx, run.Seq)
		if err = errors.Join(errRun, err); err == nil {
			err = decide(tx, run, p, plan)
		}
		if err == nil {
			row, err = tx.Run(ctx, id)
		}
		return err
	})
	return row, err
}

func unsent(status proviso.Status, why string) *proviso.RunError {
	return &proviso.RunError{Code: string(status), Message: why + " Nothing was sent."}
}

// endPlan ends a run whose plan was never released. by is nil unless a person ends it.
func endPlan(tx *store.Tx, run store.Run, status proviso.Status, by *identity.Caller, out outcome) error {
	run.Status = status
	entry := entryFor(run, audit.RunEnd)
	if by != nil {
		entry.Person, entry.Credential = by.Person.ID, by.Credential()
	}
	record, err := audit.Append(tx, entry, out)
	if err != nil {
		return err
	}
	return errors.Join(tx.EndPlan(run.Seq), tx.MoveRun(run.Seq, status, record.Index))
}
