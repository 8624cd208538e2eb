//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/pgtest"
	"github.com/proviso/proviso/internal/testbed"
)

// balancer sends each request to the next replica, dead or alive.
func balancer(t *testing.T, replicas ...*testbed.Bed) string {
	var turn atomic.Int32
	web := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			to, _ := url.Parse(replicas[int(turn.Add(1))%len(replicas)].URL)
			r.SetURL(to)
		},
		Transport:    &http.Transport{DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(web.Close)
	return web.URL
}

// insist repeats a call until it gets through.
func insist[T any](t *testing.T, call func() (T, error)) (answer T) {
	testbed.Eventually(t, "a replica answered", func() bool {
		var err error
		answer, err = call()
		return err == nil
	})
	return answer
}

func TestThreeReplicasThroughAKillAndARestart(t *testing.T) {
	t.Parallel()
	one := testbed.New(t, pgtest.URL(t))
	withIdempotency(one)
	one.Edit("timeout: 10s", "timeout: 3s")
	two, three := one.Replica(), one.Replica()
	doomed, restarted := one.Spawn(), two.Spawn()
	three.Spawn()
	front := one.Replica()
	front.URL = balancer(t, one, two, three)
	agent, mia, ctx := front.Agent("support-bot", "alice"), front.Person("mia"), t.Context()

	script, err := one.Agent("support-bot", "alice").StartRun(ctx, proviso.RunRequest{Code: `
		for (const cents of [101, 12000, 103]) await api.orders.refund({order_id: cents > 200 ? "A2" : "A1", cents, reason: "script"})`})
	if err != nil || script.Status != proviso.Pending {
		t.Fatalf("got %+v, %v", script, err)
	}

	// The first replica dies with a write at the shop, and never comes back.
	arrived, release := holdWrites(one)
	_ = inBackground(one.Agent("support-bot", "alice"), refund("A3", 300))
	<-arrived
	doomed.Kill()
	release()
	want := []int64{101, 103, 300, 12000}
	for i := range int64(12) {
		switch i {
		case 4:
			one.Must(restarted.Signal(syscall.SIGTERM))
		case 8:
			<-restarted.Exited
			two.Spawn()
		}
		want = append(want, 400+i)
		insist(t, func() (*proviso.Action, error) {
			return agent.Submit(ctx, keyed(refund(fmt.Sprint("A", 4+i%6), 400+i), fmt.Sprint(i)))
		})
	}
	orphan := insist(t, func() (*proviso.Action, error) { return agent.Submit(ctx, refund("A3", 300)) })
	held := insist(t, func() (*proviso.Action, error) { return mia.Action(ctx, script.Actions[1].ID) })
	insist(t, func() (*proviso.Action, error) { return mia.Approve(ctx, held.ID, held.Digest, "") })

	one.Want(proviso.Succeeded)(insist(t, func() (*proviso.Action, error) { return agent.Wait(ctx, orphan.ID) }), nil)
	if script = insist(t, func() (*proviso.Run, error) { return agent.WaitRun(ctx, script.ID) }); script.Status != proviso.Succeeded {
		t.Errorf("the run ended as %+v", script)
	}
	var paid []int64
	for _, r := range one.Shop.Ledger() {
		paid = append(paid, r.Cents)
	}
	if !slices.Equal(slices.Sorted(slices.Values(paid)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the shop paid %v, want %v in any order", paid, want)
	}
}

func TestAReplicaWithAnotherKeyDoesNotStart(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, pgtest.URL(t))
	bed.Start()
	wantFailure(bed, 1, []string{"serve", "--config", bed.Replica().Edit("data: ./data", "data: ./other").Config}, "same `signing_key`")
}

func TestSIGHUPReloads(t *testing.T) {
	bed := newBed(t)
	gw := bed.Spawn()
	bed.Set("mode: read-only").Must(gw.Signal(syscall.SIGHUP))
	testbed.Eventually(t, "it has reloaded", func() bool {
		return strings.Contains(raw(bed, nil, "GET", "/metrics", "").body, `proviso_reloads_total{result="loaded"} 1`)
	})
	bed.Want(proviso.Denied)(bed.Agent("support-bot", "alice").Submit(t.Context(), refund("A1", 100)))
}
