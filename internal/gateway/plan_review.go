package gateway

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
)

// ErrStalePlan answers a digest that is not the plan's.
var ErrStalePlan = problem.New(http.StatusConflict, "stale_digest",
	"The digest is not this plan's current one, so nothing was sent. Look at the plan again, and decide on what it shows now.")

// Barred says why a caller has no say on the plan, or gives nil.
func (p *Plan) Barred(person *identity.Caller) error {
	switch {
	case person.Person == nil:
		return problem.New(http.StatusForbidden, "forbidden", "Only a person decides on a plan, with a person's token. An agent's credentials never do.")
	case asked(person, p.run.Agent, p.run.User):
		return errOwnRequest
	case !slices.ContainsFunc(p.Asks, func(ask policy.Question) bool { return person.Holds(ask.By...) }):
		return problem.New(http.StatusForbidden, "forbidden", "You hold none of the roles that this plan asks for.")
	}
	return nil
}

// Digest is what an approver quotes.
func (p *Plan) Digest() string { return p.row.Digest }

// ApprovePlan adds a person's yes to a plan that waits; row is how it stands in
// the transaction. It returns the status that the run must take. Pending may
// mean that the plan was recorded anew, since the totals now make it ask more.
func (g *Gateway) ApprovePlan(ctx context.Context, tx *store.Tx, p Plan, row store.Plan, person *identity.Caller, comment string) (proviso.Status, error) {
	p.row, p.state = row, planState{}
	if err := json.Unmarshal(row.State, &p.state); err != nil {
		return "", err
	}
	if err := g.refuseWritesIfPaused(ctx, tx.Reader, p.run.Agent); err != nil {
		return "", err
	}
	changed, charges, err := p.reweigh(tx)
	if err != nil {
		return "", err
	} else if changed {
		return p.Record(tx, p.run)
	}
	approvals, added, err := withApproval(ctx, tx.Reader, p.state.Approvals, person)
	if p.state.Approvals = approvals; err == nil && added {
		entry := audit.Entry{Type: audit.PlanApproval, Status: proviso.Pending, Person: person.Person.ID, Credential: person.Credential()}
		err = p.log(tx, entry, note{Digest: row.Digest, Comment: comment})
	}
	switch {
	case err != nil:
		return "", err
	case quorum(p.Asks, approvals) == nil:
		return proviso.Pending, p.save(tx)
	}
	return p.release(tx, charges)
}

// release reserves the limits of the whole plan, and lets its steps go.
func (p *Plan) release(tx *store.Tx, charges map[string]int64) (proviso.Status, error) {
	for key, amount := range charges {
		if err := tx.HoldForPlan([]byte(key), p.run.Seq, amount); err != nil {
			return "", err
		}
	}
	p.row.Expires, p.row.Applying = time.Time{}, true
	if err := p.log(tx, audit.Entry{Type: audit.PlanRelease, Status: proviso.Running}, note{Digest: p.row.Digest}); err != nil {
		return "", err
	}
	return proviso.Running, p.save(tx)
}

// Lapsed says how a plan that waits must end by itself, if it must: it has
// expired, or its agent or user was revoked.
func Lapsed(ctx context.Context, r store.Reader, row store.Plan, now time.Time) (status proviso.Status, reason string, err error) {
	if !now.Before(row.Expires) {
		return proviso.Expired, "Nobody approved the plan in time.", nil
	}
	var state planState
	if err := json.Unmarshal(row.State, &state); err != nil {
		return "", "", err
	}
	err = (&identity.Caller{Credentials: state.Credentials}).Check(ctx, r)
	if _, revoked := problem.From(err); revoked {
		return proviso.Denied, "The right to ask for this plan was withdrawn while it waited.", nil
	}
	return "", "", err
}
