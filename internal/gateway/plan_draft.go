package gateway

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
)

// The limits of one plan: its steps, and the bytes of their inputs and facts.
const (
	maxPlanSteps = 1000
	maxPlanBytes = 8 << 20
)

// A Draft is a plan in the making. It takes each write through steps 1 to 5 of
// the pipeline, and stores nothing. It is not safe for concurrent use.
type Draft struct {
	Plan
	g        *Gateway
	forecast policy.Forecast
	ledger   *ledger
	bytes    int

	met     map[string]int64 // by duplicate key, the last earlier action that answers a step
	keys    map[string]int   // by the script's own idempotency key, the step's place
	touched map[string]bool  // the keys of the resources that its steps change
}

// NewDraft begins the plan of a run.
func (g *Gateway) NewDraft(caller *identity.Caller, run store.Run) *Draft {
	return &Draft{
		Plan: Plan{Caller: caller, run: run}, g: g, forecast: policy.Forecast{}, ledger: newLedger(g.store.Used),
		met: map[string]int64{}, keys: map[string]int{}, touched: map[string]bool{},
	}
}

// Add plans one write. It returns a placeholder for the result or, if the write
// was made before, the result itself. A denial is not told apart, so that the
// script goes on and the plan shows all that is wrong with it.
func (d *Draft) Add(ctx context.Context, req Request) (result jsontext.Value, later *Placeholder, err error) {
	w := &work{g: d.g, setup: d.g.setup.Load(), caller: d.Caller, forecast: d.forecast}
	if w.capability = w.Policy.Grant(d.Caller.Agent.ID, req.Capability); w.capability == nil || !w.capability.Write {
		return nil, nil, w.noSuchCapability(req.Capability)
	}
	if err := d.g.Recheck(ctx, d.Caller); err != nil {
		return nil, nil, err
	}
	s, err := d.parse(w, req)
	if err != nil {
		return nil, nil, err
	}
	if i, used := d.keys[s.Key]; used {
		if first := d.Steps[i]; first.Capability != s.Capability || !bytes.Equal(first.Input, s.Input) {
			return nil, nil, problem.New(http.StatusConflict, "idempotency_key_reused", "Step %d has this idempotency key. Use a new key for a new request.", i+1)
		}
		return nil, d.placeholder(i+1, w.capability), nil
	}
	if w.retry, err = w.newRetry(ctx, req); err == nil && !s.Deferred {
		result, err = d.recall(ctx, w, &s)
	}
	if err == nil && !s.Deferred && s.Earlier == "" {
		err = w.foresee(ctx, &s)
	}
	if err == nil {
		err = d.append(w, s)
	}
	if err != nil || result != nil {
		return result, nil, err
	}
	return nil, d.placeholder(len(d.Steps), w.capability), nil
}

// parse is step 2. An input with a placeholder is checked as far as it is known.
func (d *Draft) parse(w *work, req Request) (s PlanStep, err error) {
	s = w.newStep()
	s.Key, s.RepeatOf = req.IdempotencyKey, req.RepeatOf
	if s.Deferred, err = d.checkPlaceholders(w.Policy, req.Input); err != nil {
		return s, err
	}
	var denial *policy.Decision
	if s.Deferred {
		w.input, denial, err = w.capability.Outline(req.Input, d.Caller.User, placeholderText.MatchString)
	} else {
		w.input, err = w.capability.ParseInput(req.Input)
	}
	if err != nil {
		return s, problem.New(http.StatusBadRequest, "invalid_input", "%v", err)
	}
	if s.Input = w.input.JSON; denial != nil {
		s.Decision = *denial
	}
	return s, nil
}

func (w *work) newStep() PlanStep {
	return PlanStep{Capability: w.capability.Name, Policy: w.Policy.Hash, Reversible: w.capability.Reversible(), By: w.capability.DefaultAsk()}
}

// recall is step 3: a script that is planned again, after its first plan
// stopped halfway, plans only what is left.
func (d *Draft) recall(ctx context.Context, w *work, s *PlanStep) (result jsontext.Value, err error) {
	duplicate := &w.retry.duplicate
	duplicate.After = max(duplicate.After, d.met[string(duplicate.Key)])
	row, claimed, err := w.retry.earlier(ctx, d.g.store.Reader, d.g.store.Now())
	if row == nil || err != nil || !claimed && duplicate.Lapses && d.touched[string(row.Resource)] {
		return nil, err
	}
	a, err := fromRow(row)
	if err == nil {
		err = a.loadNote(ctx, d.g.store.Reader)
	}
	if err != nil {
		return nil, err
	}
	switch s.Earlier, d.met[string(duplicate.Key)] = a.ID, a.Seq; {
	case a.Status == proviso.Succeeded:
		return a.note.Result, nil
	case !a.Status.Open():
		reason := fmt.Sprintf("Its idempotency key belongs to action %s, which is %s.", a.ID, a.Status)
		s.Decision = policy.Decision{Effect: policy.Deny, Reason: reason, Cause: reason}
	}
	return nil, nil
}

// foresee is steps 4 and 5, on the facts as earlier steps will have left them.
func (w *work) foresee(ctx context.Context, s *PlanStep) error {
	w.request = policy.Request{Input: w.input, User: w.caller.User, Agent: w.caller.Agent, Now: w.g.store.Now()}
	if err := w.gather(ctx); err != nil {
		return err
	}
	s.Facts, s.Now, s.Decision = w.facts, w.request.Now, w.capability.Decide(w.request, w.facts)
	s.Basis = w.basis(s.Decision)
	return nil
}

func (w *work) basis(d policy.Decision) string {
	d.Asks = nil
	return w.capability.Digest(w.request, w.facts, d)
}

// append weighs a step on top of those before it, and lets later ones see it.
func (d *Draft) append(w *work, s PlanStep) (err error) {
	d.bytes += len(s.Input)
	for _, fact := range s.Facts {
		d.bytes += len(fact)
	}
	if len(d.Steps) == maxPlanSteps || d.bytes > maxPlanBytes {
		return problem.New(http.StatusRequestEntityTooLarge, "plan_too_large",
			"A plan may have %d steps, with %d MiB of inputs and facts. Nothing was sent. Split the work over several plans.", maxPlanSteps, maxPlanBytes>>20)
	}
	if s.Decision.Effect != "" {
		if s.Decision, err = d.ledger.apply(s.Decision); err != nil {
			return err
		}
	}
	if s.Decision.Effect == policy.Allow || s.Decision.Effect == policy.Ask {
		d.forecast.Add(w.capability, w.request, s.Facts, s.Decision)
		d.touched[string(store.Key(s.Decision.Resource))] = true
	}
	if s.Key != "" {
		d.keys[s.Key] = len(d.Steps)
	}
	d.Steps = append(d.Steps, s)
	return nil
}
