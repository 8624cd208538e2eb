package sandbox

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/proviso/proviso/internal/sandbox/wire"
)

// Each bad script ends with its limit named, while a run that is waiting in
// the same worker goes on and repeats no call.
func TestEachLimitEndsThatRunAlone(t *testing.T) {
	quick := newPool(t, func(o *Options) { o.Limits.CPU = 200 * time.Millisecond })
	patient := newPool(t, func(o *Options) { o.Limits.Memory, o.Limits.Transfer = 4<<20, 256<<10 })
	for name, c := range map[string]struct {
		source string
		limit  wire.Limit
	}{
		"loop":             {"let i = 0;\n\nfor (;;) i++", wire.CPU},
		"caught loop":      {"for (;;) try { new Promise(() => { for (;;); }) } catch {}", wire.CPU},
		"promise loop":     {"for (;;) await null", wire.CPU},
		"regexp":           {`/(a+)+$/.test("a".repeat(50) + "b")`, wire.CPU},
		"uninterruptible":  {`"a".repeat(4e6).indexOf("a".repeat(1e5) + "b")`, wire.CPU},
		"slow to parse":    {"x = " + strings.Repeat("a ? (b) : c => (", 40) + "d" + strings.Repeat(")", 40) + strings.Repeat("a ? (b = ", 40), wire.CPU},
		"memory":           {"const a = []; for (;;) a.push('x'.repeat(1e4) + a.length)", wire.Memory},
		"caught memory":    {"try { new Uint8Array(1e9) } catch {} return 1", wire.Memory},
		"doubling string":  {"let s = 'x'; for (;;) s += s", wire.Memory},
		"recursion":        {"\nconst f = () => f() + 1;\nf()", wire.Stack},
		"nested data":      {"JSON.parse('['.repeat(1e5))", wire.Stack},
		"nested source":    {strings.Repeat("(", 250<<10), wire.Stack},
		"long source":      {strings.Repeat(" ", 257<<10), wire.Source},
		"flood of logs":    {"for (;;) try { console.log('x'.repeat(100)) } catch {}", wire.Logs},
		"flood of calls":   {"for (;;) try { await api.get() } catch {}", wire.Calls},
		"flood of inputs":  {"for (;;) api.get({a: 'x'.repeat(1e5)})", wire.Transfer},
		"flood of results": {"await api.get({a: 'x'.repeat(2e5)})", wire.Transfer},
	} {
		t.Run(name, func(t *testing.T) {
			pool := patient
			if c.limit == wire.CPU {
				pool = quick
			}
			finish := startNeighbour(t, pool)
			got := mustRun(t, pool, job(c.source)).Error
			if got == nil || got.Code != wire.CodeLimit || got.Limit != c.limit || !strings.Contains(got.Message, string(c.limit)) {
				t.Errorf("got %#v, want the %s limit", got, c.limit)
			}
			finish()
		})
	}
}

// startNeighbour leaves a run waiting on its second call.
func startNeighbour(t *testing.T, pool *Pool) (finish func()) {
	var calls recorder
	waiting, release, done := make(chan struct{}), make(chan struct{}), make(chan Outcome)
	j := job(`const a = await api.first({n: Math.random()}); const b = await api.second(a); await api.third(); a.n === b.n`)
	j.Call = func(ctx context.Context, call Call) (Reply, error) {
		if call.Capability == "second" {
			close(waiting)
			<-release
		}
		return calls.call(ctx, call)
	}
	go func() {
		outcome, err := pool.Run(t.Context(), j)
		if err != nil {
			t.Error(err)
		}
		done <- outcome
	}()
	<-waiting
	return func() {
		close(release)
		if wantResult(t, <-done, "true"); calls.String() != "first second third" {
			t.Errorf("the neighbour's calls: %s", calls.String())
		}
	}
}

func TestTimeCountsAcrossAttempts(t *testing.T) {
	j := job("await new Promise(r => setTimeout(r, 30000))")
	j.Owner.User, j.Spent = "late", testOptions().Limits.Time-100*time.Millisecond
	if got := mustRun(t, shared(), j).Error; got == nil || got.Limit != wire.Time {
		t.Errorf("got %#v", got)
	}
}
