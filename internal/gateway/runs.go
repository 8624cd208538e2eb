package gateway

import (
	"context"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/store"
)

// RunActions lists a run's writes, and those of its reads that are still open.
// It reads what the pipeline recorded, so no crash can hide a write from it.
func RunActions(ctx context.Context, r store.Reader, run store.Run) ([]proviso.RunAction, error) {
	rows, err := r.RunActions(ctx, run)
	if err != nil {
		return nil, err
	}
	actions := []proviso.RunAction{}
	for _, row := range rows {
		a, err := fromRow(row)
		if err != nil {
			return nil, err
		}
		if a.state.Write || a.Status.Open() {
			actions = append(actions, proviso.RunAction{ID: a.ID, Capability: a.Capability, Status: a.Status, Replayed: a.Run != run.ID})
		}
	}
	return actions, nil
}
