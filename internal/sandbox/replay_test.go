package sandbox

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/proviso/proviso/internal/sandbox/wire"
)

func TestAHeldRunResumesAsItWas(t *testing.T) {
	const source = `
		const order = [];
		await Promise.all(["slow", "fast"].map(async name => { await api[name](); order.push(name); await api.after({name}) }));
		await new Promise(r => setTimeout(r, 2));
		const seen = {order, at: Date.now(), random: Math.random(), id: crypto.randomUUID()};
		console.log("before");
		try { await api.held(seen) } catch { await api.swallowed() } finally { await api.finally() }
		return seen`
	var held Call
	fastSeen := make(chan struct{})
	j := job(source)
	j.Seed[0] = 1
	j.Call = func(ctx context.Context, call Call) (Reply, error) {
		switch {
		case call.Capability == "slow":
			<-fastSeen
		case call.Input == `{"name":"fast"}`:
			close(fastSeen)
		case call.Capability == "held":
			held = call
		}
		return echo(ctx, call)
	}
	first := mustRun(t, shared(), j)
	if !first.Held || held.Position != 5 || !slices.Equal(held.Journal, first.Journal) {
		t.Fatalf("outcome %+v, held call %+v", first, held)
	}

	var again []string
	j.Journal = first.Journal
	j.Call = func(_ context.Context, call Call) (Reply, error) {
		if again = append(again, call.Capability); call.Capability == "held" && (call.Call != held.Call || call.Position != held.Position) {
			t.Errorf("the held call came back as %+v", call)
		}
		return Reply{}, nil
	}
	second := mustRun(t, newPool(t, func(*Options) {}), j)
	wantResult(t, second, held.Input)
	if !slices.Equal(again, []string{"held", "finally"}) || !slices.Equal(second.Logs, []string{"before"}) {
		t.Errorf("calls %v, logs %v", again, second.Logs)
	}
}

func TestATimeoutCannotSwallowAPause(t *testing.T) {
	outcome := mustRun(t, shared(), job(`await Promise.race([api.held(), new Promise(r => setTimeout(r, 30000))]); 1`))
	if !outcome.Held {
		t.Errorf("got %+v", outcome)
	}
}

func TestAReplayThatDiffersEndsTheRun(t *testing.T) {
	journal := mustRun(t, shared(), job(`await api.a({n: 1}); await api.held()`)).Journal
	for _, source := range []string{`await api.a({n: 2}); await api.b()`, `return 1`, `await new Promise(r => setTimeout(r, 1))`} {
		var calls recorder
		j := job(source)
		j.Journal, j.Call = journal, calls.call
		if got := mustRun(t, shared(), j).Error; got == nil || got.Code != wire.CodeMismatch || calls.String() != "" {
			t.Errorf("%s: got %#v after calls %q", source, got, calls.String())
		}
	}
}

func TestAFailedCallAbandonsTheAttempt(t *testing.T) {
	down := errors.New("the store is down")
	j := job(`try { await api.a() } catch { return "swallowed" }`)
	j.Call = func(context.Context, Call) (Reply, error) { return Reply{}, down }
	if outcome, err := shared().Run(t.Context(), j); !errors.Is(err, down) {
		t.Errorf("got %+v, %v", outcome, err)
	}
}
