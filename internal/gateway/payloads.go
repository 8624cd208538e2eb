package gateway

import (
	"context"

	"github.com/proviso/proviso/internal/audit"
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
	if err == nil {
		n.time, n.hash, a.note = entry.Time, record.Hash, n
	}
	return err
}
