package gateway

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
)

// A Brief is an action as one line of a list for people.
type Brief struct {
	store.Action
	Summary, Resource string
	Amount            *int64
	Approvers         []string
	// Erased is true if all but the action's ids was erased from the log.
	Erased bool
}

// A Case is all that a person needs in order to judge one action.
type Case struct {
	Brief
	Input   jsontext.Value
	Facts   policy.Facts
	Asks    []policy.Question
	Digest  string
	Expires time.Time
	Receipt string
	// Steps is its history, oldest first.
	Steps []Step
	// Charges are what it adds to its limits. While it is pending, Used is as of now.
	Charges []policy.Charge
	// Barred says why this person cannot decide on a pending action, if they cannot.
	Barred string
	// Sets are the fields that it changes.
	Sets []proviso.Change
	// Undoes and UndoneBy link an undo and its original. CanUndo is whether this person may ask for one.
	Undoes, UndoneBy string
	CanUndo          bool
}

// A Step is one log entry about an action. Unlike an [Event], it is read
// without running any decision again.
type Step struct {
	audit.Entry
	// Decision, Facts and Proof are given for a decision.
	Decision  *policy.Decision
	Facts     policy.Facts
	Proof     string
	Approvers []string

	Reason, Cause, Source, Comment string
	Result                         jsontext.Value
}

// A Search selects actions for a person. Zero fields match everything.
type Search struct {
	proviso.ActionFilter
	// From and Until bound the time of the request; Until is not included.
	From, Until time.Time
}

var errNoPerson = problem.New(http.StatusForbidden, "forbidden", "This is for people, not for agents.")

// Search returns one page of the actions that a person may see, newest first,
// and the Seq to give as the next cursor, or 0. A page may be short, or empty,
// and still have a next.
func (g *Gateway) Search(ctx context.Context, person *identity.Caller, s Search) (page []Brief, next int64, err error) {
	if person.Person == nil {
		return nil, 0, errNoPerson
	}
	filter, _, err := scope(person, s.ActionFilter)
	if err == nil && !s.From.IsZero() {
		filter.From, err = g.store.SeqAt(ctx, s.From)
	}
	if err == nil && !s.Until.IsZero() && filter.Before == 0 {
		filter.Before, err = g.store.SeqAt(ctx, s.Until)
	}
	if err != nil {
		return nil, 0, err
	}
	rows, next, err := g.store.Search(ctx, filter)
	if err != nil {
		return nil, 0, err
	}
	page, err = g.Briefs(ctx, person, rows)
	return page, next, err
}

// Briefs describes those of the rows that a person may see.
func (g *Gateway) Briefs(ctx context.Context, person *identity.Caller, rows []*store.Action) (briefs []Brief, err error) {
	for _, row := range rows {
		a, err := fromRow(row)
		if err != nil {
			return nil, err
		}
		if person.Person == nil || !a.visibleTo(person) {
			continue
		}
		brief, err := a.brief(ctx, g.store.Reader)
		if err != nil {
			return nil, err
		}
		briefs = append(briefs, brief)
	}
	return briefs, nil
}

func (a *action) brief(ctx context.Context, r store.Reader) (Brief, error) {
	b := Brief{Action: a.Action, Approvers: approvers(a.state.Approvals)}
	if err := a.loadGrounds(ctx, r); err != nil {
		return b, err
	}
	b.Erased = a.erased()
	b.Summary, b.Resource, b.Amount = a.grounds.Decision.Summary, a.grounds.Decision.Resource, a.grounds.Decision.Amount
	return b, nil
}

// Queue returns up to limit of the pending or the unknown actions that a person
// may see, oldest first from the Seq given, and how many there are in all.
func (g *Gateway) Queue(ctx context.Context, person *identity.Caller, status proviso.Status, from int64, limit int) (cases []*Case, total int, err error) {
	if person.Person == nil {
		return nil, 0, errNoPerson
	}
	filter, _, err := scope(person, proviso.ActionFilter{Status: status})
	if err != nil {
		return nil, 0, err
	}
	filter.From, filter.Limit = from, limit
	rows, total, err := g.store.Oldest(ctx, filter)
	if err != nil {
		return nil, 0, err
	}
	for _, row := range rows {
		a, err := fromRow(row)
		if err != nil {
			return nil, 0, err
		}
		c, err := g.caseOf(ctx, person, a)
		if err != nil {
			return nil, 0, err
		}
		cases = append(cases, c)
	}
	return cases, total, nil
}

// Case returns an action that a person may see, with its receipt.
func (g *Gateway) Case(ctx context.Context, person *identity.Caller, id string) (*Case, error) {
	if person.Person == nil {
		return nil, errNoPerson
	}
	a, err := g.visible(ctx, person, id)
	if err != nil {
		return nil, err
	}
	c, err := g.caseOf(ctx, person, a)
	if err != nil || c.Erased {
		return c, err
	}
	if err := a.loadNote(ctx, g.store.Reader); err != nil {
		return nil, err
	}
	if !a.erased() { // a receipt is made of the payloads
		c.Receipt = g.receipt(ctx, a)
	}
	if capability := g.Setup().Policy.Capability(a.Capability); capability != nil && a.Status == proviso.Succeeded {
		c.CanUndo = capability.Reversible() && a.mayUndo(person) && c.Undoes == ""
	}
	undo, err := g.undoOf(ctx, a.ID)
	if undo != nil {
		c.UndoneBy = undo.ID
	}
	return c, err
}

func (g *Gateway) caseOf(ctx context.Context, person *identity.Caller, a *action) (c *Case, err error) {
	c = &Case{Digest: a.state.Digest, Expires: a.state.Expires}
	if c.Brief, err = a.brief(ctx, g.store.Reader); err != nil {
		return nil, err
	}
	if c.Steps, err = a.steps(ctx, g.store.Reader); err != nil || c.Erased {
		return c, err
	}
	c.Input, c.Facts, c.Asks, c.Charges = a.grounds.Input, a.grounds.Facts, a.grounds.Asks, a.grounds.Decision.Charges
	c.Sets, c.Undoes = changesOf(a.grounds.Decision), a.state.Undoes
	if a.Status != proviso.Pending {
		return c, nil
	}
	for i, charge := range c.Charges {
		if c.Charges[i].Used, err = g.store.Used(store.Key(charge.Limit, charge.Per), charge.Within); err != nil {
			return nil, err
		}
	}
	_, err = g.reviewable(ctx, person, a.ID)
	if refusal, ok := errors.AsType[*proviso.Problem](err); ok {
		c.Barred, err = refusal.Detail, nil
	}
	return c, err
}

// maxSteps bounds a history, which retries can make long. The latest are kept.
const maxSteps = 200

func (a *action) steps(ctx context.Context, r store.Reader) (steps []Step, err error) {
	for index := a.Latest; index != 0 && len(steps) < maxSteps; {
		step, err := ReadStep(ctx, r, index)
		if err != nil {
			return nil, err
		}
		steps, index = append(steps, step), step.Previous
	}
	slices.Reverse(steps)
	return steps, nil
}

// ReadStep reads one log entry about an action.
func ReadStep(ctx context.Context, r store.Reader, index int64) (s Step, err error) {
	record, err := r.Record(ctx, index)
	if err != nil {
		return s, err
	}
	if s.Entry, err = audit.Read(record); err != nil || record.Payload == nil || s.Action == "" {
		return s, err
	}
	if s.Type == audit.Decision {
		_, g, err := audit.ReadPayload[grounds](record)
		if err == nil {
			s.Decision, s.Facts, s.Proof, s.Approvers = &g.Decision, g.Facts, g.Caller.Agent.Proof, g.Approvers
		}
		return s, err
	}
	_, n, err := audit.ReadPayload[note](record)
	if err == nil {
		s.Reason, s.Cause, s.Source, s.Comment, s.Result = n.Reason, n.Cause, n.Source, n.Comment, n.Result
	}
	return s, err
}
