package gateway

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/store"
)

const (
	sweepEvery = 200 * time.Millisecond
	sealEvery  = time.Second
	pruneEvery = 500 * time.Millisecond
	sweepPage  = 128
	// maxInquiries bounds the lookups and safe retries under way in one process.
	maxInquiries = 64
)

// startUpkeep begins the background work. Every replica does all of it; the
// store's lock decides which one gets each piece.
func (g *Gateway) startUpkeep() {
	inquiries, slice := make(chan struct{}, maxInquiries), byte(rand.N(256))
	g.every(sweepEvery, "sweep", func(ctx context.Context) error { return g.sweep(ctx, inquiries) })
	g.every(sealEvery, "seal", g.Seal)
	g.every(pruneEvery, "prune", func(ctx context.Context) error {
		slice++
		return g.store.Prune(ctx, slice)
	})
}

// every repeats a task until Close, and logs only when its error changes.
func (g *Gateway) every(interval time.Duration, name string, task func(context.Context) error) {
	g.workers.Go(func() {
		for last := ""; sleep(g.background, interval) == nil; {
			switch err := task(g.background); {
			case err == nil || g.background.Err() != nil:
				last = ""
			case err.Error() != last:
				last = err.Error()
				g.log.Error("background work failed", "task", name, "error", err)
			}
		}
	})
}

// recoverSends deals at once with the sends of an earlier process, where no
// replica can be making them. It is safe even if one is: its outcome still counts.
func (g *Gateway) recoverSends(ctx context.Context) error {
	if g.store.Shared() {
		return nil
	}
	if err := g.store.Write(ctx, (*store.Tx).EndLeases); err != nil {
		return err
	}
	return g.sweep(ctx, nil)
}

// sweep attends to every open action that is due. Unknown ones take a place in
// inquiries, and are left for a later sweep when there is none.
func (g *Gateway) sweep(ctx context.Context, inquiries chan struct{}) error {
	if _, err := g.store.Head(ctx); err != nil { // keeps the clock true while idle
		return err
	}
	for more := true; more; {
		room := cap(inquiries) - len(inquiries)
		due, err := g.store.Due(ctx, g.store.Now(), room > 0, sweepPage)
		if err != nil || len(due) == 0 {
			return err
		}
		var claimed []*action
		err = g.store.Write(ctx, func(tx *store.Tx) error {
			claimed = nil
			for _, row := range due {
				a, err := findAction(ctx, tx.Reader, row.ID)
				if err != nil {
					return err
				}
				if !a.Status.Open() || a.Due.After(tx.Now) { // another replica was first
					continue
				}
				if a.Status == proviso.Unknown {
					if len(claimed) == room {
						continue
					}
					claimed = append(claimed, a)
				}
				if err := a.attend(ctx, tx); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, row := range due {
			g.watchers.wake(row.ID)
		}
		for _, a := range claimed {
			inquiries <- struct{}{}
			g.workers.Go(func() {
				defer func() { <-inquiries }()
				if err := g.inquire(ctx, a); err != nil && ctx.Err() == nil {
					g.log.Error("an unknown action could not be looked into", "action", a.ID, "error", err)
				}
			})
		}
		more = len(due) == sweepPage
	}
	return nil
}

// attend does what is due for one open action.
func (a *action) attend(ctx context.Context, tx *store.Tx) error {
	switch {
	case a.Status == proviso.Sending && a.state.Write:
		return a.conclude(tx, uncertain("the gateway stopped before it had the answer", note{Source: "gateway"}))
	case a.Status == proviso.Sending:
		return a.conclude(tx, outcome{status: proviso.Failed, note: note{Source: "gateway", Reason: "The read failed: the gateway stopped before it had the answer."}})
	case a.Status == proviso.Unknown:
		a.scheduleInquiry(tx.Now)
	default:
		if err := a.endIfLapsed(ctx, tx); err != nil || a.Status != proviso.Pending {
			return err
		}
		a.Due = a.state.Expires
	}
	return a.save(tx.UpdateAction)
}
