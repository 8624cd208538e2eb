package gateway

import (
	"cmp"
	"context"
	stdjson "encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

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

// A step stands out from at least minPeers others if it is more than oddFactor
// times their median, or if at most one in oddShare is like it.
const minPeers, oddFactor, oddShare = 4, 3, 10

func markUnusual(steps []proviso.PlanStep) {
	type sample struct {
		review *proviso.StepReview
		value  float64
	}
	type measure struct{ capability, field string } // with no field, the amount
	samples, counts := map[measure][]sample{}, map[string]int{}
	var measures []measure
	add := func(m measure, s sample) {
		if samples[m] = append(samples[m], s); len(samples[m]) == 1 {
			measures = append(measures, m)
		}
	}
	for _, s := range steps {
		counts[s.Capability]++
		for _, c := range s.Review.Changes {
			if before, after := number(c.Before), number(c.After); before != 0 && !math.IsNaN(before+after) {
				add(measure{s.Capability, c.Field}, sample{s.Review, 100 * (after - before) / math.Abs(before)})
			}
		}
		if s.Review.Amount != nil {
			add(measure{s.Capability, ""}, sample{s.Review, float64(*s.Review.Amount)})
		}
	}
	for _, m := range measures {
		group := samples[m]
		slices.SortFunc(group, func(x, y sample) int { return cmp.Compare(x.value, y.value) })
		median := group[len(group)/2].value
		for _, s := range group {
			switch odd := math.Abs(s.value) > oddFactor*math.Abs(median) || s.value*median < 0; {
			case len(group) <= minPeers || !odd || s.review.Unusual != "":
			case m.field == "":
				s.review.Unusual = fmt.Sprintf("Its amount is %.0f, and the median is %.0f.", s.value, median)
			default:
				s.review.Unusual = fmt.Sprintf("%s moves by %+.1f%%, and the median is %+.1f%%.", m.field, s.value, median)
			}
		}
	}
	for _, s := range steps {
		if n := counts[s.Capability]; n*oddShare <= len(steps) {
			s.Review.Unusual = cmp.Or(s.Review.Unusual, fmt.Sprintf("%s is only %d of the %d steps.", s.Capability, n, len(steps)))
		}
	}
}

// number reads a JSON number, or a decimal kept as text. Anything else is NaN.
func number(raw []byte) float64 {
	n, err := strconv.ParseFloat(strings.Trim(string(raw), `"`), 64)
	if err != nil || math.IsInf(n, 0) {
		return math.NaN()
	}
	return n
}
