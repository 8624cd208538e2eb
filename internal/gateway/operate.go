package gateway

import (
	"context"
	"errors"
	"net/http"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
)

var errNotAdmin = problem.New(http.StatusForbidden, "forbidden", "Only a person with the admin role can do this.")

// asAdmin runs change in a transaction, for an admin whose token still stands.
func (g *Gateway) asAdmin(ctx context.Context, person *identity.Caller, change func(*store.Tx) error) error {
	if !person.Holds(identity.Admin) {
		return errNotAdmin
	}
	return g.store.Write(ctx, func(tx *store.Tx) error {
		if err := person.Check(ctx, tx.Reader); err != nil {
			return err
		}
		return change(tx)
	})
}

// Revoke revokes an agent's key or token, on an admin's word.
func (g *Gateway) Revoke(ctx context.Context, person *identity.Caller, id string) error {
	return g.asAdmin(ctx, person, func(tx *store.Tx) error {
		c, err := tx.Credential(ctx, id)
		if errors.Is(err, store.ErrNotFound) || err == nil && c.Agent == "" {
			return problem.New(http.StatusNotFound, "unknown_credential", "No agent has a key or token with this id.")
		} else if err != nil {
			return err
		}
		return identity.RevokeBy(ctx, tx, id, person.Person.ID)
	})
}

// SetPaused stops or restarts the writes of one agent, or of all if agent is
// empty, on an admin's word.
func (g *Gateway) SetPaused(ctx context.Context, person *identity.Caller, agent string, paused bool) error {
	return g.asAdmin(ctx, person, func(tx *store.Tx) error {
		if paused && agent != "" && !g.Setup().Policy.HasAgent(agent) {
			return problem.New(http.StatusNotFound, "unknown_agent", "There is no agent of this name.")
		}
		return identity.SetPausedBy(tx, agent, paused, person.Person.ID)
	})
}

// LookUp runs an unknown action's lookup now, for an admin, and records the
// outcome if that tells it. It never sends the write again.
func (g *Gateway) LookUp(ctx context.Context, person *identity.Caller, id string) error {
	if !person.Holds(identity.Admin) {
		return errNotAdmin
	}
	a, err := findAction(ctx, g.store.Reader, id)
	if err != nil || a.Status != proviso.Unknown {
		return err
	}
	if err := a.loadGrounds(ctx, g.store.Reader); err != nil {
		return err
	}
	w := &work{g: g, setup: g.setup.Load(), caller: a.grounds.Caller}
	if w.capability = w.Policy.Capability(a.Capability); w.capability != nil {
		if o, known := w.lookUp(ctx, a); known {
			g.settle(context.WithoutCancel(ctx), a, o)
			return nil
		}
	}
	return problem.New(http.StatusConflict, "still_unknown",
		"The lookup cannot tell yet: the upstream did not answer, or has no record of a write that may still be on its way.")
}
