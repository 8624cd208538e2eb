package runs

import (
	"context"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/store"
)

// A Record is a run with its script and every call that it made, reads too.
type Record struct {
	*proviso.Run
	Source string
	Calls  []*store.Action
	// Erased is true if its source and outcome were erased from the log.
	Erased bool
}

// Record returns the record of a run that the caller may see.
func (r *Runner) Record(ctx context.Context, caller *identity.Caller, id string) (*Record, error) {
	run, err := r.Run(ctx, caller, id, 0)
	if err != nil {
		return nil, err
	}
	row, err := r.store.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	first, err := r.store.Record(ctx, row.Seq)
	if err != nil {
		return nil, err
	}
	record := &Record{Run: run, Erased: first.Erased != 0}
	if !record.Erased {
		_, from, err := audit.ReadPayload[origin](first)
		if err != nil {
			return nil, err
		}
		record.Source = from.Code
	}
	record.Calls, err = r.store.RunActions(ctx, row)
	return record, err
}
