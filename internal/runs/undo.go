package runs

import (
	"context"
	"errors"
	"net/http"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/gateway"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
)

// PreviewUndo says what [Runner.Undo] would do now.
func (r *Runner) PreviewUndo(ctx context.Context, person *identity.Caller, id string) (*proviso.UndoPreview, error) {
	draft, _, err := r.draftUndo(ctx, person, id)
	if err != nil {
		return nil, err
	}
	return draft.Preview(), nil
}

// Undo starts a run with no script, whose plan reverses another run's writes.
// It is applied at once unless a rule or limit asks. A digest, if given, must
// be the preview's.
func (r *Runner) Undo(ctx context.Context, person *identity.Caller, id, digest, comment string) (*proviso.Run, error) {
	draft, reviewers, err := r.draftUndo(ctx, person, id)
	switch {
	case err != nil:
		return nil, err
	case digest != "" && digest != draft.Preview().Digest:
		return nil, gateway.ErrStalePreview
	case len(draft.Steps) == 0:
		return nil, problem.New(http.StatusConflict, "nothing_to_undo", "Nothing of this run can be undone now. Its preview says what remains, and why.")
	}
	var row store.Run
	err = r.store.Write(ctx, func(tx *store.Tx) error {
		from := &origin{Caller: draft.Caller, Plan: true, Comment: comment}
		if row, _, err = r.record(ctx, tx, draft.Caller, newRun(draft.Caller, proviso.RunRequest{}), from); err != nil {
			return err
		}
		switch row.Status, err = draft.Record(tx, row, reviewers...); {
		case err != nil:
			return err
		case row.Status == proviso.Denied:
			err = endPlan(tx, row, row.Status, nil, outcome{Error: deniedPlan(&draft.Plan)})
		default:
			err = tx.MoveRun(row.Seq, row.Status, row.Latest)
		}
		if err == nil {
			row, err = tx.Run(ctx, row.ID)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return r.follow(ctx, person, row)
}

// draftUndo also returns the roles that were asked about the run, who may see its undo too.
func (r *Runner) draftUndo(ctx context.Context, person *identity.Caller, id string) (*gateway.Draft, []string, error) {
	if person.Person == nil {
		return nil, nil, problem.New(http.StatusForbidden, "forbidden", "Only a person undoes a run, with a person's token.")
	}
	row, err := r.visible(ctx, person, id)
	if err != nil {
		return nil, nil, err
	}
	plan, err := r.store.Plan(ctx, row.Seq)
	switch {
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return nil, nil, err
	case !person.Holds(identity.Admin) && !person.Holds(plan.Reviewers...):
		return nil, nil, problem.New(http.StatusForbidden, "forbidden", "Only an admin, or a person with a role that its plan asked for, can undo a run.")
	case row.Status == proviso.Running || row.Status == proviso.Pending:
		return nil, nil, problem.New(http.StatusConflict, "not_ended", "The run is %s. Only one that has ended can be undone.", row.Status)
	}
	draft, err := r.gateway.DraftUndo(ctx, person, row)
	return draft, plan.Reviewers, err
}
