package gateway

import (
	"cmp"
	"context"
	stdjson "encoding/json"
	"math"
	"slices"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/store"
)

// View is the plan on the wire, with its progress. Facts, and all that is made of them, are for people only.
func (p *Plan) View(ctx context.Context, r store.Reader, forPerson bool) (*proviso.Plan, error) {
	view := p.describe(forPerson)
	for i, reached := 0, true; i < len(view.Steps); i++ {
		if !reached && p.Steps[i].Earlier == "" {
			continue
		}
		a, err := p.actionOf(ctx, r, i)
		if err != nil {
			return nil, err
		}
		if reached = reached && a != nil; a == nil {
			continue
		}
		step := &view.Steps[i]
		if step.Action, step.Status = a.ID, a.Status; a.Status == proviso.Succeeded {
			view.Done++
			continue
		}
		stuck, err := a.view(ctx, r, forPerson)
		if err != nil {
			return nil, err
		}
		if step.Reason = cmp.Or(stuck.Reason, step.Reason); forPerson {
			step.Review.Cause = cmp.Or(stuck.Review.Cause, step.Review.Cause)
		}
	}
	return view, nil
}

// Preview is the draft of an undo, for the person who asks for it.
func (d *Draft) Preview() *proviso.UndoPreview {
	d.gatherAsks()
	return &proviso.UndoPreview{Digest: d.digest(), Plan: *d.describe(true)}
}

func (p *Plan) describe(forPerson bool) *proviso.Plan {
	view := &proviso.Plan{Steps: make([]proviso.PlanStep, len(p.Steps)), ExpiresAt: p.row.Expires}
	for i, s := range p.Steps {
		d := s.Decision
		view.Steps[i] = proviso.PlanStep{Number: i + 1, Capability: s.Capability, Input: stdjson.RawMessage(s.Input), Effect: s.effect(), Reason: d.Reason, Undoes: s.Undoes}
		if forPerson {
			view.Steps[i].Review = &proviso.StepReview{
				Summary: d.Summary, Resource: d.Resource, Amount: d.Amount, Changes: changesOf(d), Cause: d.Cause, Reversible: s.Reversible,
			}
		}
	}
	if forPerson {
		view.Asks, view.Approvers, view.Undoes, view.Remains = asksOf(p.Asks), approvers(p.state.Approvals), p.Undoes, p.Remains
		view.Totals, view.Limits = p.totals(), p.limits()
		markUnusual(view.Steps)
	}
	return view
}

func (s PlanStep) effect() proviso.StepEffect {
	switch {
	case s.Decision.Effect != "":
		return proviso.StepEffect(s.Decision.Effect)
	case s.Deferred:
		return proviso.StepDeferred
	}
	return proviso.StepRepeats
}

func changesOf(d policy.Decision) (changes []proviso.Change) {
	for _, c := range d.Changes {
		changes = append(changes, proviso.Change{Field: c.Field, Before: stdjson.RawMessage(c.Before), After: stdjson.RawMessage(c.After)})
	}
	return changes
}

func asksOf(questions []policy.Question) (asks []proviso.Ask) {
	for _, q := range questions {
		asks = append(asks, proviso.Ask{Name: q.Name, Reason: q.Reason, By: q.By, Approvals: q.Approvals})
	}
	return asks
}

func (p *Plan) totals() (totals []proviso.PlanTotal) {
	for _, s := range p.Steps {
		if s.Earlier != "" {
			continue
		}
		i := slices.IndexFunc(totals, func(t proviso.PlanTotal) bool { return t.Capability == s.Capability })
		if i < 0 {
			i, totals = len(totals), append(totals, proviso.PlanTotal{Capability: s.Capability})
		}
		t := &totals[i]
		if t.Steps++; s.Deferred {
			t.Deferred++
		} else if s.Decision.Amount != nil {
			t.Amount = new(saturatingSum(*cmp.Or(t.Amount, new(int64)), *s.Decision.Amount))
		}
	}
	return totals
}

// saturatingSum keeps huge amounts from wrapping round to a small total.
func saturatingSum(a, b int64) int64 {
	switch sum := a + b; {
	case b > 0 && sum < a:
		return math.MaxInt64
	case b < 0 && sum > a:
		return math.MinInt64
	default:
		return sum
	}
}

// limits lists the totals that the plan adds to, the fullest first.
func (p *Plan) limits() (limits []proviso.LimitTotal) {
	places := map[window]int{}
	for _, s := range p.Steps {
		for _, c := range s.Decision.Charges {
			at := window{c.Limit + "\n" + c.Per, c.Within}
			if _, seen := places[at]; !seen {
				places[at], limits = len(limits), append(limits, proviso.LimitTotal{Limit: c.Limit, Per: c.Per, Used: c.Used})
			}
			l := &limits[places[at]]
			l.Amount, l.Max, l.Over = l.Amount+c.Amount, c.Max, l.Over || c.Over
		}
	}
	fullness := func(l proviso.LimitTotal) float64 {
		return (float64(l.Used) + float64(l.Amount)) / float64(max(l.Max, 1))
	}
	slices.SortStableFunc(limits, func(x, y proviso.LimitTotal) int { return cmp.Compare(fullness(y), fullness(x)) })
	return limits
}
