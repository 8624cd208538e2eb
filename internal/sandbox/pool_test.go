package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const gatewayVariable = "SANDBOX_TEST_GATEWAY"

// actAsGateway prints its worker's pid and keeps that worker busy until it is killed.
func actAsGateway() {
	pool := NewPool(testOptions())
	j := job(`await api.ready(); "a".repeat(8e6).indexOf("a".repeat(1e6) + "b")`)
	j.Call = func(context.Context, Call) (Reply, error) {
		_, err := fmt.Println(pool.Stats().PIDs[0])
		return Reply{}, err
	}
	_, _ = pool.Run(context.Background(), j)
	os.Exit(1)
}

func ownedBy(user, source string) Job {
	j := job(source)
	j.Owner.User = user
	return j
}

func TestAWorkerServesOneOwner(t *testing.T) {
	pool := newPool(t, func(o *Options) { o.Workers = 1 })
	var pids []int
	for _, owner := range []string{"alice", "alice", "bob"} {
		wantResult(t, mustRun(t, pool, ownedBy(owner, "1")), "1")
		pids = append(pids, pool.Stats().PIDs...)
	}
	if len(pids) != 3 || pids[0] != pids[1] || pids[1] == pids[2] {
		t.Errorf("workers: %v", pids)
	}

	defer startNeighbour(t, pool)()
	if _, err := pool.Run(t.Context(), ownedBy("bob", "1")); !errors.Is(err, ErrBusy) {
		t.Errorf("a full pool gave %v", err)
	}
}

func TestOneAgentLeavesAQuarterOfTheWorkersToOthers(t *testing.T) {
	t.Parallel()
	wantShares(t, newPool(t, func(o *Options) { o.Workers = 4 }))
}

// wantShares has one agent take all that it can of a pool of four.
func wantShares(t *testing.T, pool *Pool) {
	var taken []*process
	for _, user := range []string{"a", "b", "c"} {
		w, err := pool.acquire(t.Context(), Owner{"greedy", user})
		if err != nil {
			t.Fatal(err)
		}
		taken = append(taken, w)
	}
	if err := pool.Prepare(t.Context(), Owner{"greedy", "d"}); !errors.Is(err, ErrBusy) {
		t.Errorf("past its share, the agent got %v", err)
	}
	if err := pool.Prepare(t.Context(), Owner{"other", "d"}); err != nil {
		t.Errorf("another agent got %v", err)
	}
	pool.release(taken[0], false)
	if err := pool.Prepare(t.Context(), Owner{"greedy", "d"}); err != nil {
		t.Errorf("once a run had ended, the agent got %v", err)
	}
}

func TestIdleWorkersGoAndSparesStay(t *testing.T) {
	pool := newPool(t, func(o *Options) { o.Spares, o.Idle = 1, 20*time.Millisecond })
	mustRun(t, pool, job("1"))
	eventually(t, "only the spare is left", func() bool { s := pool.Stats(); return s.Spares == 1 && len(s.PIDs) == 1 })
}

func TestManyOwnersShareASmallPool(t *testing.T) {
	pool := newPool(t, func(o *Options) { o.Workers, o.Spares = 3, 1 })
	var group sync.WaitGroup
	for i := range 24 {
		group.Go(func() {
			job := ownedBy(fmt.Sprint(i%6), fmt.Sprintf("(await api.a({i: %d})).i", i))
			outcome, err := pool.Run(t.Context(), job)
			for try := 0; errors.Is(err, ErrBusy) && try < 20; try++ { // a slow machine outlasts the queue
				outcome, err = pool.Run(t.Context(), job)
			}
			if err != nil || string(outcome.Result) != fmt.Sprint(i) || len(pool.Stats().PIDs) > 3 {
				t.Errorf("run %d: %+v, %v, %+v", i, outcome, err, pool.Stats())
			}
		})
	}
	group.Wait()
}

func TestARunOutlivesItsWorker(t *testing.T) {
	pool := newPool(t, func(*Options) {})
	finish := startNeighbour(t, pool)
	before := pool.Stats().PIDs
	if worker, err := os.FindProcess(before[0]); err != nil || worker.Kill() != nil {
		t.Fatal("could not kill the worker", err)
	}
	if finish(); slices.Equal(pool.Stats().PIDs, before) {
		t.Error("the dead worker is still in the pool")
	}
}

func TestCloseEndsRuns(t *testing.T) {
	pool := newPool(t, func(*Options) {})
	j := job("api.a(); await new Promise(r => setTimeout(r, 30000))")
	j.Call = func(context.Context, Call) (Reply, error) { pool.Close(); return Reply{}, nil }
	if _, err := pool.Run(t.Context(), j); !errors.Is(err, ErrClosed) || !strings.Contains(err.Error(), "shutting down") {
		t.Errorf("got %v", err)
	}
}
