package gateway

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
)

// Submit takes one request through the pipeline. Every way in ends here; the
// step of a plan and an undo come with an [intent], to which they are held.
//
// A denial is an action. An error means that no new action was answered for:
// it is a [*proviso.Problem], or the gateway's own trouble.
func (g *Gateway) Submit(ctx context.Context, caller *identity.Caller, req Request) (*proviso.Action, error) {
	a, replayed, err := g.submit(ctx, caller, req)
	// A request that never reached step 6 spends its proof here, before any answer.
	if err := g.confirm(ctx, caller, err); err != nil {
		return nil, err
	}
	g.metrics.answered(a, replayed)
	return g.answer(ctx, caller, a, replayed)
}

func (g *Gateway) submit(ctx context.Context, caller *identity.Caller, req Request) (a *action, replayed bool, err error) {
	// 1. The caller is authenticated. Outside its grant, nothing exists.
	if caller.Person != nil {
		return nil, false, problem.New(http.StatusForbidden, "forbidden", "Only an agent asks for actions. This is a person's token.")
	}
	w := &work{g: g, setup: g.setup.Load(), caller: caller, intent: req.intent}
	if w.capability = w.Policy.Grant(caller.Agent.ID, req.Capability); w.capability == nil || req.OnlyRead && w.capability.Write {
		return nil, false, w.noSuchCapability(req.Capability)
	}
	if req.Run != "" { // authenticated long ago
		if err := g.Recheck(ctx, caller); err != nil {
			return nil, false, err
		}
	}

	// 2. Parse once. This one value is validated, decided on, logged and sent.
	if len(req.Input) == 0 {
		req.Input = []byte("{}")
	}
	if w.input, err = w.capability.ParseInput(req.Input); err != nil {
		return nil, false, problem.New(http.StatusBadRequest, "invalid_input", "%v", err)
	}

	// 3. Answer a retry from the record. This comes before policy, which would
	// tell the retry of a paid refund that the order is already refunded.
	if w.retry, err = w.newRetry(ctx, req); err != nil {
		return nil, false, err
	}
	if a, err = w.recall(ctx); a != nil || err != nil {
		return a, true, err
	}

	if w.capability.Write && w.plan == nil && !w.Rehearsal && w.Policy.MustPlan(caller.Agent.ID) {
		return nil, false, errMustPlan
	}

	// 4 to 6. Fetch facts, decide, and admit.
	defer w.unlock()
	err = w.judge(ctx, func(tx *store.Tx) (err error) {
		a, replayed, err = w.admit(ctx, tx)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	// A crash here leaves the decision in the log and the action denied, pending
	// or sending. One that is sending keeps its reservation and its resource, and
	// becomes unknown: nobody can tell that step 7 had not begun.
	if replayed || a.Status != proviso.Sending {
		return a, replayed, nil
	}
	return w.perform(ctx, a), false, nil
}

// judge runs steps 4 to 6, and again for as long as another write to the
// resource may have made the facts stale. An approval enters here too.
func (w *work) judge(ctx context.Context, admit func(*store.Tx) error) error {
	patience := time.Now().Add(resourcePatience)
	for {
		// 4. Fetch facts, having noted how far the log had come.
		if err := w.refuseIfPaused(ctx, w.g.store.Reader); err != nil {
			return err
		}
		w.since = w.g.store.LogSize()
		w.request = policy.Request{Input: w.input, User: w.caller.User, Agent: w.caller.Agent, Now: w.g.store.Now()}
		if err := w.gather(ctx); err != nil {
			return err
		}

		// 5. Decide: a pure function of the request, the facts and the policy.
		_, span := w.g.tracer.Start(ctx, "decide")
		w.decision = w.capability.Decide(w.request, w.facts)
		span.End()

		// 6. Admit, in one transaction. The queue for the resource only saves
		// fetches; the transaction alone says whether the facts still stand.
		err := w.queue(ctx, patience)
		if err == nil {
			err = w.commit(ctx, admit)
		}
		if !errors.Is(err, errStale) {
			return err
		}
		if err := w.awaitResource(ctx, patience); err != nil {
			return err
		}
	}
}

// admit is step 6 for a new request. All that can refuse comes before the first
// change, so a refusal costs the rest of its batch nothing.
func (w *work) admit(ctx context.Context, tx *store.Tx) (a *action, replayed bool, err error) {
	if a, err = w.replay(ctx, tx); a != nil || err != nil { // a twin may have come first
		return a, true, err
	}
	v, err := w.weigh(ctx, tx)
	if err != nil {
		return nil, false, err
	}
	if v.holds() {
		if err := w.refuseIfTooManyPending(ctx, tx); err != nil {
			return nil, false, err
		}
	}
	if err := w.caller.Spend(tx); err != nil {
		return nil, false, err
	}
	a = w.newAction(tx)
	if err := w.joinIntent(tx, a, v); err != nil {
		return nil, false, err
	}
	if err := w.apply(tx, a, v); err != nil {
		return nil, false, err
	}
	if err := a.save(tx.AddAction); err != nil {
		return nil, false, err
	}
	if err := w.retry.claim(tx, a); err != nil {
		return nil, false, err
	}
	if !a.state.Write && a.Status == proviso.Sending {
		if reply, ok := w.fetched[v.Call.Key()]; ok { // a read that was its own fact
			err = a.conclude(tx, w.outcomeOf(a, reply))
		}
	}
	return a, false, err
}

// perform runs steps 7 and 8 on an action that this process has just released.
// The caller may hang up meanwhile; that changes nothing.
func (w *work) perform(ctx context.Context, a *action) *action {
	ctx = context.WithoutCancel(ctx)

	// 7. Send once, with the permit.
	reply := w.send(ctx, a)
	// A crash here leaves the action sending, applied or not. It becomes unknown.

	// 8. Settle, in one transaction: outcome, limits, resource and log.
	return w.g.settle(ctx, a, w.outcomeOf(a, reply))
	// A crash here loses only the answer, which a retry gets from step 3.
}
