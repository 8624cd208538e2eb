package e2e

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/testbed"
)

func wantReplayOf(t *testing.T, first, again *proviso.Action) {
	t.Helper()
	if again.ID != first.ID || !again.Replayed {
		t.Fatalf("got %s (replayed: %v), want %s again", again.ID, again.Replayed, first.ID)
	}
}

func TestTheAgentHangsUpAndAsksAgain(t *testing.T) {
	bed := newBed(t)
	agent, ctx := serving(bed)
	impatient, hangUp := context.WithCancel(ctx)
	reply := make(chan struct{})
	bed.InterceptWrites(func(w http.ResponseWriter, r *http.Request, shop http.Handler) {
		shop.ServeHTTP(w, r)
		hangUp()
		<-reply
	})
	_, _ = agent.Submit(impatient, refund("A1", 4200))
	again := bed.Want(proviso.Sending)(agent.Submit(ctx, refund("A1", 4200)))
	close(reply)
	bed.Want(proviso.Succeeded)(agent.Wait(ctx, again.ID))
	bed.WantPaid(4200)
}

func TestIdempotencyKeys(t *testing.T) {
	onBothStores(t, func(t *testing.T, bed *testbed.Bed) {
		withOtherAgent(bed)
		agent, ctx := serving(bed)
		first := bed.Want(proviso.Succeeded)(agent.Submit(ctx, keyed(refund("A1", 1000), "k1")))
		again := bed.Want(proviso.Succeeded)(agent.Submit(ctx, keyed(refund("A1", 1000), "k1")))
		if wantReplayOf(t, first, again); again.Receipt != first.Receipt || string(again.Result) != string(first.Result) {
			t.Error("the retry got another receipt or result")
		}
		bed.WantProblem(409, "idempotency_key_reused")(agent.Submit(ctx, keyed(refund("A1", 9000), "k1")))

		other := bed.Agent("other-bot", "alice")
		bed.Want(proviso.Succeeded)(other.Submit(ctx, keyed(refund("A2", 2000), "k1")))
		bed.WantProblem(404, "unknown_action")(other.Action(ctx, first.ID))
		bed.WantProblem(404, "unknown_action")(bed.Agent("support-bot", "bob").Action(ctx, first.ID))
		bed.WantPaid(1000, 2000)
	})
}

func TestDuplicates(t *testing.T) {
	onBothStores(t, func(t *testing.T, bed *testbed.Bed) {
		withOtherAgent(bed)
		agent, ctx := serving(bed)
		first := bed.Want(proviso.Succeeded)(agent.Submit(ctx, refund("A1", 1000)))
		reworded := map[string]any{"order_id": "A1", "cents": 1000, "reason": "in other words"}
		wantReplayOf(t, first, bed.Want(proviso.Succeeded)(bed.Agent("other-bot", "alice").Call(ctx, "orders.refund", reworded)))

		repeat := refund("A1", 1000)
		repeat.RepeatOf = first.ID
		second := bed.Want(proviso.Succeeded)(agent.Submit(ctx, repeat))
		wantReplayOf(t, second, bed.Want(proviso.Succeeded)(agent.Submit(ctx, repeat)))
		repeat.Input = refund("A2", 1000).Input
		bed.WantProblem(400, "invalid_repeat")(agent.Submit(ctx, repeat))
		bed.WantPaid(1000, 1000)
	})
}

func TestTheDuplicateWindow(t *testing.T) {
	bed := newBed(t)
	advance, agent := movableClock(bed)
	bed.Start()
	ctx := t.Context()
	paid := bed.Want(proviso.Succeeded)(agent.Submit(ctx, refund("A1", 1000)))
	wantReplayOf(t, paid, bed.Want(proviso.Succeeded)(agent.Submit(ctx, keyed(refund("A1", 1000), "late"))))
	held := bed.Want(proviso.Pending)(agent.Submit(ctx, refund("A2", 12000)))
	advance(11 * time.Minute)
	wantReplayOf(t, held, bed.Want(proviso.Pending)(agent.Submit(ctx, refund("A2", 12000))))
	wantReplayOf(t, paid, bed.Want(proviso.Succeeded)(agent.Submit(ctx, keyed(refund("A1", 1000), "late"))))
	bed.Want(proviso.Succeeded)(agent.Submit(ctx, refund("A1", 1000)))
	bed.WantPaid(1000, 1000)
}

func TestTheDefaultDuplicateRuleLapses(t *testing.T) {
	onBothStores(t, func(t *testing.T, bed *testbed.Bed) {
		agent, ctx := serving(bed.Edit("    duplicates: {same: [order_id, cents], within: 10m}\n", ""))
		for _, cents := range []int64{10, 10, 12, 10, 10} {
			bed.Want(proviso.Succeeded)(agent.Submit(ctx, refund("A1", cents)))
		}
		bed.WantPaid(10, 12, 10)
	})
}
