package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/call"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
)

// ErrStalePreview answers a digest that is not that of the undo as it would be now.
var ErrStalePreview = problem.New(http.StatusConflict, "stale_digest",
	"The undo is no longer what that preview showed, so nothing was done. Preview it again.")

// PreviewUndo says what [Gateway.Undo] would do now.
func (g *Gateway) PreviewUndo(ctx context.Context, person *identity.Caller, id string) (*proviso.UndoPreview, error) {
	a, err := g.undoable(ctx, person, id)
	if err != nil {
		return nil, err
	}
	d, err := g.draftUndo(ctx, person, a)
	if err != nil {
		return nil, err
	}
	return d.Preview(), nil
}

// Undo takes the write that reverses an action through the pipeline, as the
// person's own request for the original's user. Asked again, it returns the
// undo that is open or has succeeded. A digest, if given, must be the preview's.
func (g *Gateway) Undo(ctx context.Context, person *identity.Caller, id, digest, comment string) (*proviso.Action, error) {
	original, err := g.undoable(ctx, person, id)
	if err != nil {
		return nil, err
	}
	d, refusal := g.draftUndo(ctx, person, original)
	// Looked for second, since a twin that comes first looks like a change of the value.
	switch a, err := g.undoOf(ctx, id); {
	case err != nil:
		return nil, err
	case a != nil:
		return g.answer(ctx, person, a, true)
	case refusal != nil:
		return nil, refusal
	case digest != "" && digest != d.digest():
		return nil, ErrStalePreview
	}
	s := &d.Steps[0]
	a, replayed, err := g.submit(ctx, d.Caller, Request{Capability: s.Capability, Input: s.Input, intent: intent{step: s, undoes: id, comment: comment}})
	if err != nil {
		return nil, err
	}
	g.metrics.answered(a, replayed)
	return g.answer(ctx, person, a, replayed)
}

func (g *Gateway) undoable(ctx context.Context, person *identity.Caller, id string) (*action, error) {
	if person.Person == nil {
		return nil, problem.New(http.StatusForbidden, "forbidden", "Only a person undoes an action, with a person's token.")
	}
	a, err := g.visible(ctx, person, id)
	if err == nil && !a.mayUndo(person) {
		err = problem.New(http.StatusForbidden, "forbidden", mayNotUndo)
	}
	return a, err
}

const mayNotUndo = "Only an admin, or a person with a role that was asked about it, can undo it."

func (a *action) mayUndo(person *identity.Caller) bool {
	return person.Holds(identity.Admin) || person.Holds(a.Reviewers...)
}

func (g *Gateway) draftUndo(ctx context.Context, person *identity.Caller, a *action) (*Draft, error) {
	d := g.NewDraft(undoer(person), store.Run{})
	d.Undoes = a.ID
	undo, err := g.undoOf(ctx, a.ID)
	if err != nil {
		return nil, err
	} else if undo != nil {
		return nil, problem.New(http.StatusConflict, "already_undone", "It has an undo already: action %s, which is %s.", undo.ID, undo.Status)
	}
	code, why, err := d.addUndo(ctx, a)
	if code != "" {
		return nil, problem.New(http.StatusConflict, code, "%s", why)
	}
	return d, err
}

// DraftUndo plans the undo of a run that has ended, last write first. What
// cannot be undone goes into the plan's Remains.
func (g *Gateway) DraftUndo(ctx context.Context, person *identity.Caller, run store.Run) (*Draft, error) {
	rows, err := g.store.RunActions(ctx, run)
	if err != nil {
		return nil, err
	}
	d := g.NewDraft(undoer(person), store.Run{})
	d.Undoes = run.ID
	slices.SortStableFunc(rows, func(x, y *store.Action) int { return int(y.Sent - x.Sent) })
	for _, row := range rows {
		a, err := fromRow(row)
		if err != nil {
			return nil, err
		}
		if a.state.Write && a.Run == run.ID && (a.Status == proviso.Succeeded || a.Status.Open()) {
			if err := d.addUndoOrRemainder(ctx, person, a); err != nil {
				return nil, err
			}
		}
	}
	return d, nil
}

func (d *Draft) addUndoOrRemainder(ctx context.Context, person *identity.Caller, a *action) error {
	left := proviso.Remainder{Action: a.ID, Capability: a.Capability}
	undo, err := d.g.undoOf(ctx, a.ID)
	switch {
	case err != nil, undo != nil && undo.Status == proviso.Succeeded:
		return err
	case !a.mayUndo(person):
		left.Code, left.Reason = "forbidden", mayNotUndo
	case undo != nil:
		left.Code, left.Reason = "not_undoable", fmt.Sprintf("Its undo, action %s, is %s.", undo.ID, undo.Status)
	default:
		if left.Code, left.Reason, err = d.addUndo(ctx, a); err != nil {
			return err
		}
		left.Summary = a.grounds.Decision.Summary
	}
	if last := len(d.Steps) - 1; left.Code == "" && d.Steps[last].Decision.Effect == policy.Deny {
		left.Code, left.Reason = "undo_denied", "The rules deny its undo: "+d.Steps[last].Decision.Cause+"."
		d.Steps = d.Steps[:last]
	}
	if left.Code != "" {
		d.Remains = append(d.Remains, left)
	}
	return nil
}

// undoer is the caller of an undo. Its user is set from the original.
func undoer(person *identity.Caller) *identity.Caller {
	return &identity.Caller{Agent: policy.Agent{ID: policy.PersonPrefix + person.Person.ID, Proof: "token"}, Credentials: person.Credentials}
}

// addUndo plans the write that reverses an action, or gives a code and says why there is none.
func (d *Draft) addUndo(ctx context.Context, a *action) (code, why string, err error) {
	if err := errors.Join(a.loadGrounds(ctx, d.g.store.Reader), a.loadNote(ctx, d.g.store.Reader)); err != nil {
		return "", "", err
	}
	w := &work{g: d.g, setup: d.g.setup.Load(), caller: d.Caller, forecast: d.forecast, intent: intent{undoes: a.ID}, original: a}
	if why := w.reverse(a); why != "" {
		return "not_undoable", why, nil
	}
	d.Caller.User = a.grounds.Caller.User
	s := w.newStep()
	s.Input, s.Undoes, s.Reversible = w.input.JSON, a.ID, false
	if err := w.foresee(ctx, &s); err != nil {
		return "", "", err
	}
	if w.moved != "" {
		return "changed_since", "Someone has changed it since: " + w.moved + ".", nil
	}
	return "", "", d.append(w, s)
}

// reverse sets the capability and input that undo an action, or says why nothing does.
func (w *work) reverse(a *action) (why string) {
	c := w.Policy.Capability(a.Capability)
	switch {
	case !a.state.Write:
		return "It is a read."
	case a.Status != proviso.Succeeded:
		return fmt.Sprintf("It is %s. Only a write that succeeded can be undone.", a.Status)
	case a.state.Undoes != "":
		return "It is an undo itself. Ask for the first write anew."
	case a.erased():
		return "Its details were erased."
	case c == nil || !c.Reversible():
		return "The capability " + a.Capability + " has no undo."
	}
	request, err := a.grounds.decided().Under(c)
	if err == nil {
		var name string
		var input jsontext.Value
		if name, input, err = c.Undo(request, a.grounds.Facts, a.note.Result); err == nil {
			w.capability = w.Policy.Capability(name)
			w.input, err = w.capability.ParseInput(input)
		}
	}
	if err != nil {
		return fmt.Sprintf("The input of its undo cannot be worked out: %v.", err)
	}
	return ""
}

// onlyUndo is the duplicate rule of an undo: any other undo of that action
// which is open or has succeeded, at any age.
func onlyUndo(original string) store.DuplicateQuery {
	return store.DuplicateQuery{Key: store.Key("undo", original), Since: time.Unix(1, 0)}
}

func (g *Gateway) undoOf(ctx context.Context, original string) (*action, error) {
	row, err := g.store.Duplicate(ctx, onlyUndo(original))
	if row == nil || err != nil {
		return nil, err
	}
	return fromRow(row)
}

// checkOriginal is the part of step 4 that finds whether what the original
// wrote still stands. It returns a fetch that repeats no call, so that the undo
// is decided on the very records that were checked.
func (w *work) checkOriginal(ctx context.Context, fetch policy.Fetch) (_ policy.Fetch, err error) {
	var replies sync.Map
	once := func(ctx context.Context, req call.Request) (jsontext.Value, error) {
		reply, _ := replies.LoadOrStore(req.Key(), sync.OnceValues(func() (jsontext.Value, error) { return fetch(ctx, req) }))
		return reply.(func() (jsontext.Value, error))()
	}
	if w.original == nil {
		if w.original, err = findAction(ctx, w.g.store.Reader, w.undoes); err != nil {
			return nil, err
		}
	}
	if err := w.original.loadGrounds(ctx, w.g.store.Reader); err != nil {
		return nil, err
	}
	w.moved = "what it changed can no longer be checked"
	if c := w.Policy.Capability(w.original.Capability); c != nil && !w.original.erased() {
		if request, invalid := w.original.grounds.decided().Under(c); invalid == nil {
			w.moved, err = c.Moved(ctx, request, w.original.grounds.Facts, once)
		}
	}
	return once, err
}
