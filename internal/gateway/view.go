package gateway

import (
	"cmp"
	"context"
	stdjson "encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
)

const (
	// MaxWait is the longest that one request waits for an action to change.
	MaxWait = time.Minute

	defaultPage, maxPage = 50, 200
	// maxPageBytes ends a page early once its inputs, facts and results are this large.
	maxPageBytes = 8 << 20
)

// Action returns an action that the caller may see. If it is open, Action first
// waits up to wait for it to change.
func (g *Gateway) Action(ctx context.Context, caller *identity.Caller, id string, wait time.Duration) (*proviso.Action, error) {
	a, err := g.visible(ctx, caller, id)
	if err == nil && wait > 0 && a.Status.Open() {
		if a, err = g.await(ctx, a, min(wait, MaxWait)); err == nil {
			err = g.Recheck(ctx, caller)
		}
	}
	if err != nil {
		return nil, err
	}
	return g.answer(ctx, caller, a, false)
}

// Actions returns one page of the actions that the caller may see.
func (g *Gateway) Actions(ctx context.Context, caller *identity.Caller, f proviso.ActionFilter) (*proviso.ActionList, error) {
	page := &proviso.ActionList{Actions: []*proviso.Action{}}
	filter, possible, err := scope(caller, f)
	if err != nil || !possible {
		return page, err
	}
	size := filter.Limit
	filter.Limit++ // one more, to know whether there is a next page
	rows, err := g.store.Actions(ctx, filter)
	if err != nil {
		return nil, err
	}
	bytes := 0
	for i, row := range rows {
		if i == size || bytes > maxPageBytes {
			page.Next = strconv.FormatInt(rows[i-1].Seq, 10)
			break
		}
		a, err := fromRow(row)
		if err != nil {
			return nil, err
		}
		view, err := a.view(ctx, g.store.Reader, caller.Person != nil)
		if err != nil {
			return nil, err
		}
		page.Actions = append(page.Actions, view)
		bytes += len(view.Input) + len(view.Result)
		for _, fact := range a.grounds.Facts {
			bytes += len(fact)
		}
	}
	return page, nil
}

// scope narrows a filter to what [action.visibleTo] allows, and reports whether
// anything can match.
func scope(caller *identity.Caller, f proviso.ActionFilter) (filter store.Filter, possible bool, err error) {
	filter = store.Filter{Status: f.Status, Agent: f.Agent, Capability: f.Capability, Limit: cmp.Or(f.Limit, defaultPage)}
	if filter.Limit < 1 || filter.Limit > maxPage {
		return filter, false, problem.New(http.StatusBadRequest, "invalid_request", "limit must be from 1 to %d.", maxPage)
	}
	if f.Cursor != "" {
		if filter.Before, err = strconv.ParseInt(f.Cursor, 10, 64); err != nil || filter.Before < 1 {
			return filter, false, problem.New(http.StatusBadRequest, "invalid_request", "cursor must be the `next` of the page before.")
		}
	}
	if f.User != "" {
		filter.User = &f.User
	}
	switch {
	case caller.Person == nil && f.Resource != "": // it is made of facts, and a match would confirm them
		return filter, false, problem.New(http.StatusBadRequest, "invalid_request", "Only a person can filter by resource.")
	case caller.Person == nil:
		user := caller.UserID()
		filter.Agent, filter.User = caller.Agent.ID, &user
		return filter, cmp.Or(f.Agent, filter.Agent) == filter.Agent && cmp.Or(f.User, user) == user, nil
	case !caller.Holds(identity.Admin, identity.Auditor):
		filter.Reviewers = append([]string{}, caller.Person.Roles...)
	}
	if f.Resource != "" {
		filter.Resource = store.Key(f.Resource)
	}
	return filter, true, nil
}

// visibleTo lets an agent see what it asked for, for that same user, and a
// person what they were asked about. Admins and auditors see everything.
func (a *action) visibleTo(caller *identity.Caller) bool {
	if caller.Person == nil {
		return a.Agent == caller.Agent.ID && a.User == caller.UserID()
	}
	return caller.Holds(identity.Admin, identity.Auditor) || caller.Holds(a.Reviewers...)
}

func (g *Gateway) visible(ctx context.Context, caller *identity.Caller, id string) (*action, error) {
	a, err := findAction(ctx, g.store.Reader, id)
	if err == nil && !a.visibleTo(caller) {
		return nil, errNoSuchAction
	}
	return a, err
}

// answer gives one action to a caller, with its receipt.
func (g *Gateway) answer(ctx context.Context, caller *identity.Caller, a *action, replayed bool) (*proviso.Action, error) {
	if replayed {
		a = g.outlast(ctx, a)
	}
	view, err := a.view(ctx, g.store.Reader, caller.Person != nil)
	if err != nil {
		return nil, err
	}
	if view.Replayed = replayed; !a.erased() { // a receipt is made of the payloads
		view.Receipt = g.receipt(ctx, a)
	}
	return view, nil
}

// view is the action on the wire. Facts, and all that is made of them, are for people only.
func (a *action) view(ctx context.Context, r store.Reader, forPerson bool) (*proviso.Action, error) {
	if err := errors.Join(a.loadGrounds(ctx, r), a.loadNote(ctx, r)); err != nil {
		return nil, err
	}
	d := &a.grounds.Decision
	view := &proviso.Action{
		ID: a.ID, Capability: a.Capability, Agent: a.Agent, User: a.User, Input: stdjson.RawMessage(a.grounds.Input),
		Status: a.Status, Digest: a.state.Digest, Undoes: a.state.Undoes, CreatedAt: a.Created,
	}
	cause := ""
	switch {
	case a.note != nil:
		view.Reason, view.Result, cause = a.note.Reason, stdjson.RawMessage(a.note.Result), a.note.Cause
	case a.Status == proviso.Pending:
		view.Reason, view.ExpiresAt = d.Reason, a.state.Expires
	case a.Status == proviso.Denied:
		view.Reason, cause = d.Reason, d.Cause
	}
	if a.erased() {
		view.Reason = "Its details were erased."
	}
	if !forPerson {
		return view, nil
	}
	view.Review = &proviso.Review{
		Summary: d.Summary, Resource: d.Resource, Amount: d.Amount, Cause: cause, Changes: changesOf(*d), Asks: asksOf(a.grounds.Asks),
		Facts: map[string]stdjson.RawMessage{}, Approvers: approvers(a.state.Approvals),
	}
	for name, fact := range a.grounds.Facts {
		view.Review.Facts[name] = stdjson.RawMessage(fact)
	}
	return view, nil
}
