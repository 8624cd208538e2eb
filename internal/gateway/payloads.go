package gateway

import (
	"context"
	"errors"

	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/store"
)

func (a *action) loadGrounds(ctx context.Context, r store.Reader) error {
	if a.grounds != nil {
		return nil
	}
	record, err := r.Record(ctx, a.Decision)
	if err != nil {
		return err
	}
	entry, g, err := audit.ReadPayload[grounds](record)
	if errors.Is(err, audit.ErrErased) {
		g, err = &grounds{Caller: new(identity.Caller)}, nil
	}
	if err == nil {
		g.policy, a.grounds = entry.Policy, g
	}
	return err
}

func (a *action) loadNote(ctx context.Context, r store.Reader) error {
	if a.note != nil || a.state.Noted == 0 {
		return nil
	}
	record, err := r.Record(ctx, a.state.Noted)
	if err != nil {
		return err
	}
	entry, n, err := audit.ReadPayload[note](record)
	if errors.Is(err, audit.ErrErased) {
		a.note = new(note)
		return nil
	}
	if err == nil {
		n.time, n.hash, a.note = entry.Time, record.Hash, n
	}
	return err
}

// erased reports whether a payload that has been loaded was erased, and so is
// empty. That happens only to an action that has ended.
func (a *action) erased() bool {
	return a.grounds != nil && a.grounds.Input == nil || a.note != nil && a.note.hash == nil
}
