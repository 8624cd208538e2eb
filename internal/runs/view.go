package runs

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"time"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/gateway"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
)

// pollEvery is how soon a waiter notices what an attempt that it did not see begin has done.
const pollEvery = 100 * time.Millisecond

var (
	runID        = regexp.MustCompile(`^run_[0-9a-f]{32}$`)
	errNoSuchRun = problem.New(http.StatusNotFound, "unknown_run", "There is no run with this id that you may see.")
)

// Run returns a run to the agent and user who asked for it, to an admin or
// auditor, or to a person whom its plan asks. If it has not ended, Run first
// waits up to wait for it to end or to pause anew.
func (r *Runner) Run(ctx context.Context, caller *identity.Caller, id string, wait time.Duration) (*proviso.Run, error) {
	row, err := r.visible(ctx, caller, id)
	if err == nil && wait > 0 && (row.Status == proviso.Running || row.Status == proviso.Pending) {
		row, err = r.await(ctx, caller, row, min(wait, gateway.MaxWait))
	}
	if err != nil {
		return nil, err
	}
	return r.view(ctx, caller, row, false)
}

func (r *Runner) visible(ctx context.Context, caller *identity.Caller, id string) (row store.Run, err error) {
	if !runID.MatchString(id) {
		return row, errNoSuchRun
	}
	row, err = r.store.Run(ctx, id)
	own := caller.Person == nil && row.Agent == caller.Agent.ID && row.User == caller.UserID()
	if err == nil && !own && !caller.Holds(identity.Admin, identity.Auditor) {
		var plan store.Plan
		if plan, err = r.store.Plan(ctx, row.Seq); err == nil && !caller.Holds(plan.Reviewers...) {
			err = errNoSuchRun
		}
	}
	if errors.Is(err, store.ErrNotFound) {
		err = errNoSuchRun
	}
	return row, err
}

// await returns the run once it has a new log entry, or as it stands after
// patience has run out or the gateway has begun to drain.
func (r *Runner) await(ctx context.Context, caller *identity.Caller, before store.Run, patience time.Duration) (store.Run, error) {
	for deadline, last := time.Now().Add(patience), false; ; {
		here, _ := r.attempts.Load(before.ID)
		over, _ := here.(chan struct{})
		if over == nil || last {
			row, err := r.store.Run(ctx, before.ID)
			if err != nil {
				return row, err
			}
			if last || row.Latest != before.Latest {
				return row, r.gateway.Recheck(ctx, caller)
			}
		}
		select {
		case <-over:
		case <-time.After(min(pollEvery, time.Until(deadline))):
			last = !time.Now().Before(deadline)
		case <-r.gateway.Draining():
			last = true
		case <-ctx.Done():
			return before, ctx.Err()
		}
	}
}

func (r *Runner) view(ctx context.Context, caller *identity.Caller, row store.Run, replayed bool) (run *proviso.Run, err error) {
	run = &proviso.Run{ID: row.ID, Agent: row.Agent, User: row.User, Status: row.Status, Logs: []string{}, Replayed: replayed, CreatedAt: row.Created}
	if run.Actions, err = gateway.RunActions(ctx, r.store.Reader, row); err != nil {
		return nil, err
	}
	if err := r.addPlan(ctx, caller, row, run); err != nil {
		return nil, err
	}
	if row.Latest == row.Seq {
		return run, nil
	}
	record, err := r.store.Record(ctx, row.Latest)
	if err != nil {
		return nil, err
	}
	_, out, err := audit.ReadPayload[outcome](record)
	if errors.Is(err, audit.ErrErased) {
		return run, nil
	} else if err != nil {
		return nil, err
	}
	run.Result, run.Error, run.Logs = json.RawMessage(out.Result), out.Error, append(run.Logs, out.Logs...)
	return run, nil
}

// maxListed bounds the list of the plans that wait.
const maxListed = 200

// PendingPlans lists the oldest of the plans that wait for approval and that a person may see.
func (r *Runner) PendingPlans(ctx context.Context, person *identity.Caller) ([]proviso.PendingPlan, error) {
	if person.Person == nil {
		return nil, problem.New(http.StatusForbidden, "forbidden", "This is for people, not for agents.")
	}
	plans, err := r.store.WaitingPlans(ctx, store.Never)
	if err != nil {
		return nil, err
	}
	pending := []proviso.PendingPlan{}
	for _, plan := range plans {
		if len(pending) == maxListed || !person.Holds(identity.Admin, identity.Auditor) && !person.Holds(plan.Reviewers...) {
			continue
		}
		run, err := r.store.RunAt(ctx, plan.Run)
		if err != nil {
			return nil, err
		}
		pending = append(pending, proviso.PendingPlan{Run: run.ID, Agent: run.Agent, User: run.User, Steps: plan.Steps, CreatedAt: run.Created, ExpiresAt: plan.Expires})
	}
	return pending, nil
}

// addPlan gives a run's view its plan, if it has one.
func (r *Runner) addPlan(ctx context.Context, caller *identity.Caller, row store.Run, run *proviso.Run) error {
	p, err := gateway.LoadPlan(ctx, r.store.Reader, row)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, audit.ErrErased) {
		return nil
	} else if err != nil {
		return err
	}
	run.Digest = p.Digest()
	run.Plan, err = p.View(ctx, r.store.Reader, caller.Person != nil)
	return err
}

// A Record is a run with its script and every call that it made, reads too.
type Record struct {
	*proviso.Run
	Source string
	Calls  []*store.Action
	// Erased is true if its source and outcome were erased from the log.
	Erased bool
}

// Record returns the record of a run that the caller may see.
func (r *Runner) Record(ctx context.Context, caller *identity.Caller, id string) (*Record, error) {
	run, err := r.Run(ctx, caller, id, 0)
	if err != nil {
		return nil, err
	}
	row, err := r.store.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	first, err := r.store.Record(ctx, row.Seq)
	if err != nil {
		return nil, err
	}
	record := &Record{Run: run, Erased: first.Erased != 0}
	if !record.Erased {
		_, from, err := audit.ReadPayload[origin](first)
		if err != nil {
			return nil, err
		}
		record.Source = from.Code
	}
	record.Calls, err = r.store.RunActions(ctx, row)
	return record, err
}
