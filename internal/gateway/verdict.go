package gateway

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"time"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/jws"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
)

// A verdict is a decision completed by what only the transaction can know.
type verdict struct {
	policy.Decision
	usage []store.Usage // one for each charge
	// asks are what people must answer. They outlast the decision's own: an
	// action that was held is released by people or not at all.
	asks []policy.Question
	// approvers have satisfied every ask.
	approvers []string
	// drift denies whatever the rules say: a value is not what people were shown.
	drift string
}

// holds reports whether the action has to wait for people.
func (v verdict) holds() bool {
	return v.Effect != policy.Deny && v.drift == "" && len(v.asks) > 0 && v.approvers == nil
}

// weigh checks the pause and the resource, and applies the limits. It changes nothing.
func (w *work) weigh(ctx context.Context, tx *store.Tx) (v verdict, err error) {
	if err := w.refuseIfPaused(ctx, tx.Reader); err != nil {
		return v, err
	}
	if err := w.checkPlan(ctx, tx); err != nil {
		return v, err
	}
	if err := w.checkResource(ctx, tx.Reader); err != nil {
		return v, err
	}
	used := make([]int64, len(w.decision.Charges))
	for i, c := range w.decision.Charges {
		usage, err := tx.Usage(store.Key(c.Limit, c.Per), c.Within)
		if err != nil {
			return v, err
		}
		own, err := w.reserved(ctx, tx, c)
		if err != nil {
			return v, err
		}
		v.usage, used[i] = append(v.usage, usage), usage.Used-own
	}
	v.Decision = w.decision.Apply(used)
	v.asks = v.Asks
	w.keepToIntent(&v)
	return v, nil
}

func (w *work) refuseIfPaused(ctx context.Context, r store.Reader) error {
	if !w.capability.Write {
		return nil
	}
	return w.g.refuseWritesIfPaused(ctx, r, w.caller.Agent.ID)
}

func (g *Gateway) refuseWritesIfPaused(ctx context.Context, r store.Reader, agent string) error {
	if g.Halted() != nil {
		return problem.New(http.StatusServiceUnavailable, "halted", "The gateway has stopped writes because its log failed a check, so nothing was done. Its operator must step in.")
	}
	paused, err := r.Paused(ctx, agent)
	if paused {
		return problem.New(http.StatusServiceUnavailable, "paused", "An operator has paused writes, so nothing was done. Try again after they resume.")
	}
	return err
}

func (w *work) refuseIfTooManyPending(ctx context.Context, tx *store.Tx) error {
	pending, err := tx.CountPending(ctx, w.caller.Agent.ID)
	if pending >= w.MaxPending {
		return problem.New(http.StatusTooManyRequests, "too_many_pending",
			"This agent already has %d actions waiting for people, which is the limit. Try again when some are decided.", pending)
	}
	return err
}

// apply makes the action denied, pending or sending, as the verdict has it, and
// logs the decision. The caller saves the action.
func (w *work) apply(tx *store.Tx, a *action, v verdict) error {
	g := &grounds{
		Caller: w.caller.Record(), Input: w.input.JSON, Facts: w.facts, Now: w.request.Now,
		Decision: v.Decision, Approvers: v.approvers, policy: w.Policy.Hash,
		Undoes: w.undoes, Comment: w.comment,
	}
	proof, body := w.caller.Evidence()
	if g.Proof = proof; !w.input.Redacted { // or the body would keep what a guard took out
		g.Request = string(body)
	}
	if a.grounds != nil {
		g.Salt = a.grounds.Salt
	}
	a.grounds, a.Decision = g, tx.NextIndex()
	if v.Resource != "" {
		a.Resource = store.Key(v.Resource)
	}
	switch {
	case v.Effect == policy.Deny, v.drift != "":
		a.close(proviso.Denied, tx.Now)
	case v.holds():
		w.hold(a, v)
	default:
		if err := w.release(tx, a, v); err != nil {
			return err
		}
	}
	_, err := a.log(tx, audit.Entry{Type: audit.Decision, Policy: w.Policy.Hash, Credential: w.caller.Credential()}, g)
	if err == nil && v.drift != "" {
		err = a.move(tx, proviso.Denied, audit.Entry{Type: audit.Drift}, note{
			Reason: "What it would change is no longer as it was shown, so it was not sent.", Cause: v.drift})
	}
	return err
}

// hold makes the action wait for people. It reserves nothing.
func (w *work) hold(a *action, v verdict) {
	if a.grounds.Salt == "" {
		a.grounds.Salt = rand.Text()
	}
	a.grounds.Asks = v.asks
	a.state.Digest, a.state.Approvals = w.digest(a, v), nil
	a.state.Expires = store.Never
	for _, ask := range v.asks {
		if expires := a.Created.Add(ask.Expires); expires.Before(a.state.Expires) {
			a.state.Expires = expires
		}
		a.Reviewers = append(a.Reviewers, ask.By...)
	}
	slices.Sort(a.Reviewers)
	a.Reviewers = slices.Compact(a.Reviewers)
	a.Status, a.Closed, a.Due = proviso.Pending, store.Never, a.state.Expires
}

// digest is salted, because the agent sees it and could otherwise test guesses
// at the facts against it.
func (w *work) digest(a *action, v verdict) string {
	v.Asks = v.asks
	return jws.Hash([]byte(a.grounds.Salt + w.capability.Digest(w.request, w.facts, v.Decision)))
}

// release reserves the limits and the resource, and leases the send to this process.
func (w *work) release(tx *store.Tx, a *action, v verdict) error {
	for i, c := range v.Charges {
		reservation, err := tx.Reserve(v.usage[i], c.Amount, c.Keep)
		if err != nil {
			return err
		}
		a.state.Reserved = append(a.state.Reserved, reservation)
	}
	if a.state.Write {
		a.Sent = a.Decision
	}
	if len(v.approvers) > 0 {
		a.grounds.Asks = v.asks
	}
	a.Status, a.Closed = proviso.Sending, store.Never
	target := w.Upstreams[v.Call.Upstream]
	if window := target.Deduplicates(); window > 0 {
		a.state.RetryUntil = tx.Now.Add(window)
	}
	w.lease(tx, a, target.Timeout())
	return nil
}

const (
	// permitLife is how long an upstream may accept a permit.
	permitLife = 30 * time.Second
	// leaseSlack is the time that a sender has, after its call, to settle.
	leaseSlack = 3 * time.Second
)

// lease gives this process one send. Its deadline counts from the transaction's
// own time, so a process that stalls after the commit sends nothing once
// another may have taken the action over.
func (w *work) lease(tx *store.Tx, a *action, timeout time.Duration) {
	w.released, w.sendBy = a, time.Now().Add(tx.Now.Add(timeout).Sub(w.g.store.Now()))
	a.state.Sender, a.state.Leased = rand.Text()[:12], tx.Now
	a.state.Quiet = tx.Now.Add(permitLife + timeout)
	a.Due = tx.Now.Add(timeout + leaseSlack)
}
