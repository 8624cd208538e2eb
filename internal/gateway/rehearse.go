package gateway

import (
	"context"
)

// Sweep does now what the background work would do within a moment: it ends the
// pending actions whose time is up. A rehearsal calls it after moving the clock.
func (g *Gateway) Sweep(ctx context.Context) error { return g.sweep(ctx, nil) }

// InForce returns the decision that an action stands on.
func (g *Gateway) InForce(ctx context.Context, id string) (*Decided, error) {
	a, err := findAction(ctx, g.store.Reader, id)
	if err == nil {
		err = a.loadGrounds(ctx, g.store.Reader)
	}
	if err != nil {
		return nil, err
	}
	return a.grounds.decided(), nil
}
