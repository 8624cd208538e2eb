package runs

import (
	"context"
	"errors"

	"github.com/proviso/proviso/internal/gateway"
	"github.com/proviso/proviso/internal/store"
)

// sweepPlans ends the plans that have expired and, if the store's epoch has moved, those of the revoked.
func (r *Runner) sweepPlans(ctx context.Context, epoch *int64) error {
	head, err := r.store.Head(ctx)
	if err != nil {
		return err
	}
	by := r.store.Now()
	if head.Epoch != *epoch {
		by = store.Never
	}
	plans, err := r.store.WaitingPlans(ctx, by)
	for i := 0; i < len(plans) && err == nil; i++ {
		err = r.store.Write(ctx, func(tx *store.Tx) error {
			run, errRun := tx.RunAt(ctx, plans[i].Run)
			plan, err := tx.Plan(ctx, plans[i].Run)
			if err = errors.Join(errRun, err); err == nil && plan.Waiting() {
				_, err = endIfLapsed(ctx, tx, run, plan)
			}
			return err
		})
	}
	if err == nil {
		*epoch = head.Epoch
	}
	return err
}

func endIfLapsed(ctx context.Context, tx *store.Tx, run store.Run, plan store.Plan) (ended bool, err error) {
	status, why, err := gateway.Lapsed(ctx, tx.Reader, plan, tx.Now)
	if status == "" || err != nil {
		return false, err
	}
	return true, endPlan(tx, run, status, nil, outcome{Error: unsent(status, why)})
}
