package notify

import (
	"context"
	"errors"
	"fmt"

	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/gateway"
	"github.com/proviso/proviso/internal/store"
)

const planPending = "plan.pending"

// composePlan tells of a plan that waits for its approval.
func composePlan(ctx context.Context, g *gateway.Gateway, console string, n store.Notification, id string) (*message, error) {
	run, err := g.Store().Run(ctx, id)
	if err != nil {
		return nil, err
	}
	row, err := g.Store().Plan(ctx, run.Seq)
	if err != nil {
		return nil, err
	}
	m := &message{ID: n.ID, Type: planPending, Timestamp: n.Created, Data: data{
		Gateway: g.Setup().Name, URL: console + "/runs/" + id + "/plan", Run: id, Status: run.Status, Agent: run.Agent, User: run.User,
		Summary: fmt.Sprintf("a plan of %d step(s)", row.Steps), ExpiresAt: row.Expires,
	}}
	plan, err := gateway.LoadPlan(ctx, g.Store().Reader, run)
	if errors.Is(err, audit.ErrErased) {
		return m, nil
	} else if err != nil {
		return nil, err
	}
	m.Data.Asks = asksOf(plan.Asks)
	return m, nil
}
