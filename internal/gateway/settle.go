package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/store"
	"github.com/proviso/proviso/internal/upstream"
)

// An outcome is what was learnt of a call.
type outcome struct {
	status proviso.Status // succeeded, failed or unknown
	note   note
	person string // who says so, if a person does
}

// outcomeOf reads the reply to a first send.
func (w *work) outcomeOf(a *action, reply upstream.Reply) outcome {
	n := note{Source: "reply", Cause: w.capability.ScreenText(reply.Detail)}
	switch {
	case reply.Outcome == upstream.Applied && reply.Body != nil:
		n.Result = w.capability.Result(reply.Body)
		return outcome{status: proviso.Succeeded, note: n}
	case !a.state.Write:
		n.Reason = fmt.Sprintf("The read failed: %s.", reply.Summary)
		return outcome{status: proviso.Failed, note: n}
	case reply.Outcome == upstream.Applied:
		n.Reason = fmt.Sprintf("It was applied, but there is no result: %s.", reply.Summary)
		return outcome{status: proviso.Succeeded, note: n}
	case reply.Outcome == upstream.Uncertain:
		return uncertain(reply.Summary, n)
	}
	n.Reason = fmt.Sprintf("It was not applied: %s.", reply.Summary)
	return outcome{status: proviso.Failed, note: n}
}

func uncertain(why string, n note) outcome {
	n.Reason = fmt.Sprintf("It may or may not have been applied: %s. Do not ask again in another form; wait for this action to be resolved.", why)
	return outcome{status: proviso.Unknown, note: n}
}

// settle is step 8. If the store cannot take the outcome, it returns the action
// as it was and goes on trying in the background, so that nothing known is lost.
func (g *Gateway) settle(ctx context.Context, a *action, o outcome) *action {
	ctx, span := g.tracer.Start(ctx, "settle")
	defer span.End()
	try := func(ctx context.Context) (*action, error) {
		return g.update(ctx, a, func(tx *store.Tx, now *action) error { return g.accept(tx, now, a.state.Sender, o) })
	}
	settled, err := try(ctx)
	if errors.Is(err, store.ErrUncertain) {
		settled, err = try(ctx)
	}
	if err == nil {
		return settled
	}
	if !errors.Is(err, errNoSuchAction) {
		g.log.Error("an outcome could not be stored yet", "action", a.ID, "outcome", o.status, "error", err)
		g.workers.Go(func() {
			for pause := 100 * time.Millisecond; sleep(g.background, pause) == nil; pause = min(2*pause, 2*time.Second) {
				if _, err := try(g.background); err == nil || errors.Is(err, errNoSuchAction) {
					return
				}
			}
		})
	}
	return a
}

// accept records an outcome learnt under the lease sender, however late it
// comes and however often. A success stands whoever saw it. Anything else
// speaks for one send alone, and counts only if there has been no other since.
func (g *Gateway) accept(tx *store.Tx, a *action, sender string, o outcome) error {
	switch {
	case a.Status == proviso.Failed && o.status == proviso.Succeeded && a.state.Write:
		g.log.Error("an action recorded as failed was applied after all", "action", a.ID)
		if _, err := a.log(tx, audit.Entry{Type: audit.Conflict}, o.note); err != nil {
			return err
		}
		return a.save(tx.UpdateAction)
	case a.Status != proviso.Sending && a.Status != proviso.Unknown,
		a.Status == o.status,
		a.state.Sender != sender && o.status != proviso.Succeeded:
		return nil
	}
	return a.conclude(tx, o)
}

// conclude gives an action that is sending or unknown its outcome, and with it
// settles its limits and frees or blocks its resource.
func (a *action) conclude(tx *store.Tx, o outcome) error {
	for _, r := range a.state.Reserved {
		var err error
		switch {
		case a.Status == proviso.Unknown:
			err = tx.EndHold(r, a.Seq, o.status == proviso.Succeeded)
		case o.status == proviso.Unknown:
			err = tx.Hold(r, a.Seq)
		case o.status == proviso.Failed:
			err = tx.Release(r)
		}
		if err != nil {
			return err
		}
	}
	a.Due = tx.Now.Add(firstInquiry)
	return a.move(tx, o.status, audit.Entry{Type: audit.Outcome, Person: o.person}, o.note)
}
