package gateway

import (
	"context"
	"net/http"
	"time"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
	"github.com/proviso/proviso/internal/upstream"
)

// The gaps between inquiries into an unknown outcome double from the first to the last.
const (
	firstInquiry = 250 * time.Millisecond
	lastInquiry  = 5 * time.Minute
)

// inquire tries to learn an unknown outcome: by the capability's lookup, and
// failing that by a safe retry. If neither tells, the action waits for the next
// inquiry or for an admin.
func (g *Gateway) inquire(ctx context.Context, a *action) error {
	if err := a.loadGrounds(ctx, g.store.Reader); err != nil {
		return err
	}
	w := &work{g: g, setup: g.setup.Load(), caller: a.grounds.Caller}
	if w.capability = w.Policy.Capability(a.Capability); w.capability == nil {
		return nil
	}
	if o, known := w.lookUp(ctx, a); known {
		g.settle(ctx, a, o)
		return nil
	}
	sender := a.state.Sender
	a, err := g.update(ctx, a, func(tx *store.Tx, a *action) error {
		w.released = nil
		if a.Status != proviso.Unknown || a.state.Sender != sender {
			return nil
		}
		return w.leaseRetry(ctx, tx, a)
	})
	if err != nil || w.released == nil {
		return err
	}
	// A retry that is refused says nothing about the first send, unless the
	// upstream has barred that one for good.
	if reply := w.send(context.WithoutCancel(ctx), a); reply.Outcome == upstream.Applied || reply.Outcome == upstream.Void {
		o := w.outcomeOf(a, reply)
		o.note.Source = "retry"
		g.settle(context.WithoutCancel(ctx), a, o)
	}
	return nil
}

// scheduleInquiry sets when an unknown action is next looked into: later each
// time, but no later than the moment from which its absence would be proof.
func (a *action) scheduleInquiry(now time.Time) {
	a.state.Inquiries++
	a.Due = now.Add(min(firstInquiry<<min(a.state.Inquiries, 20), lastInquiry))
	if a.state.Quiet.After(now) && a.state.Quiet.Before(a.Due) {
		a.Due = a.state.Quiet.Add(time.Millisecond)
	}
}

func (w *work) lookUp(ctx context.Context, a *action) (o outcome, known bool) {
	if !w.capability.HasLookup() {
		return o, false
	}
	began, found := w.g.store.Now(), false
	input, err := w.capability.ParseInput(a.grounds.Input)
	if err == nil {
		request := policy.Request{Input: input, User: w.caller.User, Agent: w.caller.Agent, Now: a.grounds.Now}
		found, err = w.capability.Lookup(ctx, request, a.grounds.Facts, a.ID, w.fetch)
	}
	switch {
	case err != nil:
		w.g.log.Warn("a lookup failed", "action", a.ID, "error", err)
		return o, false
	case found:
		return outcome{status: proviso.Succeeded, note: note{Source: "lookup"}}, true
	}
	// Until the permit has expired and the upstream has had its time, the write
	// may yet be on its way.
	return outcome{status: proviso.Failed, note: note{Source: "lookup", Reason: "It was not applied: the upstream has no record of it."}},
		began.After(a.state.Quiet)
}

// leaseRetry leases another send if it would end inside the window in which the
// upstream deduplicates, and if the write could still be made afresh.
func (w *work) leaseRetry(ctx context.Context, tx *store.Tx, a *action) error {
	target := w.Upstreams[a.grounds.Decision.Call.Upstream]
	if target == nil || target.Deduplicates() == 0 || !tx.Now.Add(target.Timeout()).Before(a.state.RetryUntil) ||
		w.Policy.Grant(a.Agent, a.Capability) == nil || !w.capability.UsableBy(w.caller.User) {
		return nil
	}
	for _, err := range []error{w.caller.Check(ctx, tx.Reader), w.refuseIfPaused(ctx, tx.Reader)} {
		if _, refused := problem.From(err); refused {
			return nil
		} else if err != nil {
			return err
		}
	}
	due := a.Due
	w.lease(tx, a, target.Timeout())
	a.Due = due // retries may overlap: that is what deduplication is for
	if _, err := a.log(tx, audit.Entry{Type: audit.Retry}, nil); err != nil {
		return err
	}
	return a.save(tx.UpdateAction)
}

// Resolve records, on an admin's word, whether an unknown action was applied.
func (g *Gateway) Resolve(ctx context.Context, person *identity.Caller, id string, status proviso.Status, comment string) (*proviso.Action, error) {
	if !person.Holds(identity.Admin) {
		return nil, problem.New(http.StatusForbidden, "forbidden", "Only a person with the admin role can resolve an action.")
	}
	if status != proviso.Succeeded && status != proviso.Failed {
		return nil, problem.New(http.StatusBadRequest, "invalid_request", `outcome must be "succeeded" or "failed".`)
	}
	a, err := g.visible(ctx, person, id)
	if err != nil {
		return nil, err
	}
	o := outcome{status: status, person: person.Person.ID, note: note{Source: "admin", Comment: comment}}
	if status == proviso.Failed {
		o.note.Reason = "It was not applied, as an admin has found."
	}
	a, err = g.update(ctx, a, func(tx *store.Tx, a *action) error {
		if err := person.Check(ctx, tx.Reader); err != nil {
			return err
		}
		if a.Status != proviso.Unknown {
			return problem.New(http.StatusConflict, "not_unknown", "The action is %s. Only an unknown one can be resolved.", a.Status)
		}
		return a.conclude(tx, o)
	})
	if err != nil {
		return nil, err
	}
	return g.answer(ctx, person, a, false)
}
