package gateway

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
)

// An approval is one person's yes to the action's current digest.
type approval struct {
	Person      string   `json:"person"`
	Roles       []string `json:"roles"`
	Credentials []string `json:"credentials,omitempty"`
}

var errStaleDigest = problem.New(http.StatusConflict, "stale_digest",
	"The digest is not this action's current one: what it rests on may have changed. Look at the action again, and decide on what it shows now.")

// Approve adds a person's yes to a pending action. The action enters the
// pipeline again at step 4, and is sent if this yes completes its quorum and
// fresh facts still give the digest that the person saw.
func (g *Gateway) Approve(ctx context.Context, person *identity.Caller, id, digest, comment string) (*proviso.Action, error) {
	a, err := g.reviewable(ctx, person, id)
	if err != nil {
		return nil, err
	}
	if digest != a.state.Digest {
		return nil, errStaleDigest
	}
	if a.Status != proviso.Pending {
		return g.answer(ctx, person, a, true)
	}
	w, err := g.resume(a)
	if err != nil {
		if a, err = g.update(ctx, a, func(tx *store.Tx, a *action) error { return a.withdraw(tx, err) }); err != nil {
			return nil, err
		}
		return g.answer(ctx, person, a, false)
	}
	defer w.unlock()
	var now *action
	var late bool
	err = w.judge(ctx, func(tx *store.Tx) (err error) {
		if now, err = a.current(ctx, tx.Reader); err != nil {
			return err
		}
		if late = now.Status != proviso.Pending; late { // another person was first
			return nil
		}
		return w.admitApproval(ctx, tx, now, person, note{Digest: digest, Comment: comment})
	})
	g.watchers.wake(id)
	switch {
	case err != nil:
		return nil, err
	case now.state.Digest != digest:
		return nil, errStaleDigest
	case w.released != nil:
		// As after step 6 of a new request, a crash here leaves the action sending.
		now = w.perform(ctx, now)
	}
	return g.answer(ctx, person, now, late)
}

// resume rebuilds the work of a pending action under today's policy, or says
// why that policy no longer has a place for it.
func (g *Gateway) resume(a *action) (w *work, err error) {
	w = &work{g: g, setup: g.setup.Load(), caller: a.grounds.Caller, intent: intent{undoes: a.state.Undoes}}
	if w.capability = w.Policy.Grant(a.Agent, a.Capability); w.capability == nil || w.capability.Write != a.state.Write {
		return nil, errors.New("the agent no longer has this capability")
	}
	w.input, err = w.capability.ParseInput(a.grounds.Input)
	return w, err
}

// admitApproval is step 6 for an approval.
func (w *work) admitApproval(ctx context.Context, tx *store.Tx, a *action, person *identity.Caller, n note) error {
	if a.state.Digest != n.Digest {
		return errStaleDigest
	}
	if err := errors.Join(person.Check(ctx, tx.Reader), a.loadGrounds(ctx, tx.Reader)); err != nil {
		return err
	}
	if err := a.endIfLapsed(ctx, tx); err != nil || a.Status != proviso.Pending {
		return err
	}
	v, err := w.weigh(ctx, tx)
	if err != nil {
		return err
	}
	if len(v.asks) == 0 {
		v.asks = a.grounds.Asks
	}
	if v.Effect != policy.Deny && v.drift == "" && w.digest(a, v) == n.Digest {
		if err := a.addApproval(ctx, tx, person, n); err != nil {
			return err
		}
		if v.approvers = quorum(v.asks, a.state.Approvals); v.approvers == nil {
			return a.save(tx.UpdateAction)
		}
	}
	// Released, denied, or pending under a new digest with no approvals.
	if err := w.apply(tx, a, v); err != nil {
		return err
	}
	return a.save(tx.UpdateDecision)
}

func (a *action) addApproval(ctx context.Context, tx *store.Tx, person *identity.Caller, n note) (err error) {
	var added bool
	if a.state.Approvals, added, err = withApproval(ctx, tx.Reader, a.state.Approvals, person); added {
		_, err = a.log(tx, audit.Entry{Type: audit.Approval, Person: person.Person.ID, Credential: person.Credential()}, n)
	}
	return err
}

// withApproval counts a person once, and drops approvals made with a token that
// has since been revoked.
func withApproval(ctx context.Context, r store.Reader, approvals []approval, person *identity.Caller) (standing []approval, added bool, err error) {
	for _, earlier := range approvals {
		err := (&identity.Caller{Credentials: earlier.Credentials}).Check(ctx, r)
		if err == nil {
			standing = append(standing, earlier)
		} else if _, revoked := problem.From(err); !revoked {
			return nil, false, err
		}
	}
	if slices.ContainsFunc(standing, func(x approval) bool { return x.Person == person.Person.ID }) {
		return standing, false, nil
	}
	return append(standing, approval{person.Person.ID, person.Person.Roles, person.Credentials}), true, nil
}

// quorum returns the approvers if they satisfy every ask, and otherwise nil.
func quorum(asks []policy.Question, approvals []approval) []string {
	for _, ask := range asks {
		count := 0
		for _, x := range approvals {
			if slices.ContainsFunc(x.Roles, func(role string) bool { return slices.Contains(ask.By, role) }) {
				count++
			}
		}
		if count < ask.Approvals {
			return nil
		}
	}
	return approvers(approvals)
}

func approvers(approvals []approval) (people []string) {
	for _, x := range approvals {
		people = append(people, x.Person)
	}
	return people
}

// Reject ends a pending action. One person who could approve it is enough. A
// digest, if given, must be the current one.
func (g *Gateway) Reject(ctx context.Context, person *identity.Caller, id, digest, comment string) (*proviso.Action, error) {
	a, err := g.reviewable(ctx, person, id)
	if err != nil {
		return nil, err
	}
	a, err = g.update(ctx, a, func(tx *store.Tx, a *action) error {
		switch err := person.Check(ctx, tx.Reader); {
		case err != nil, a.Status == proviso.Rejected:
			return err
		case a.Status != proviso.Pending:
			return problem.New(http.StatusConflict, "not_pending", "The action is %s. Only a pending one can be rejected.", a.Status)
		case digest != "" && digest != a.state.Digest:
			return errStaleDigest
		}
		return a.move(tx, proviso.Rejected, audit.Entry{Type: audit.Rejection, Person: person.Person.ID, Credential: person.Credential()},
			note{Reason: "A person rejected it.", Digest: a.state.Digest, Comment: comment})
	})
	if err != nil {
		return nil, err
	}
	return g.answer(ctx, person, a, false)
}

var errOwnRequest = problem.New(http.StatusForbidden, "own_request", "Nobody decides on their own request. Ask another person.")

// asked reports whether a request is a person's own: made for them, or an undo of theirs.
func asked(person *identity.Caller, agent, user string) bool {
	return user == person.Person.ID || agent == policy.PersonPrefix+person.Person.ID
}

// reviewable returns an action on which this caller has, or had, a say.
func (g *Gateway) reviewable(ctx context.Context, person *identity.Caller, id string) (*action, error) {
	if person.Person == nil {
		return nil, problem.New(http.StatusForbidden, "forbidden", "Only a person decides on an action, with a person's token. An agent's credentials never do.")
	}
	a, err := findAction(ctx, g.store.Reader, id)
	if err != nil {
		return nil, err
	}
	if err := a.loadGrounds(ctx, g.store.Reader); err != nil {
		return nil, err
	}
	switch {
	case asked(person, a.Agent, a.User):
		return nil, errOwnRequest
	case a.state.Digest == "" && a.visibleTo(person):
		return nil, problem.New(http.StatusConflict, "not_pending", "The action is %s, and never waited for a person.", a.Status)
	case a.Status == proviso.Pending && slices.ContainsFunc(a.grounds.Asks, func(ask policy.Question) bool { return person.Holds(ask.By...) }),
		a.Status != proviso.Pending && person.Holds(a.Reviewers...):
		return a, nil
	}
	return nil, problem.New(http.StatusForbidden, "forbidden", "You hold none of the roles that this action asks for.")
}

// endIfLapsed ends a pending action that has expired, or whose agent or user
// was revoked while it waited.
func (a *action) endIfLapsed(ctx context.Context, tx *store.Tx) error {
	if !tx.Now.Before(a.state.Expires) {
		return a.move(tx, proviso.Expired, audit.Entry{Type: audit.Expiry}, note{Reason: "Nobody approved it in time."})
	}
	err := (&identity.Caller{Credentials: a.state.Credentials}).Check(ctx, tx.Reader)
	if _, revoked := problem.From(err); revoked {
		return a.withdraw(tx, err)
	}
	return err
}

func (a *action) withdraw(tx *store.Tx, why error) error {
	if a.Status != proviso.Pending {
		return nil
	}
	return a.move(tx, proviso.Denied, audit.Entry{Type: audit.Withdrawal},
		note{Reason: "The right to ask for this was withdrawn while it waited.", Cause: why.Error()})
}
