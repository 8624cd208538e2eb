package sandbox

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	ServeIfWorker()
	if os.Getenv(gatewayVariable) != "" {
		actAsGateway()
	}
	code := m.Run()
	shared().Close()
	os.Exit(code)
}

func testOptions() Options {
	return Options{Workers: 8, Idle: time.Minute, Unconfined: true, Limits: Limits{
		CPU: 20 * time.Second, Time: time.Minute, Memory: 16 << 20, Calls: 100,
		Source: 256 << 10, Transfer: 4 << 20, Result: 16 << 10, Logs: 4 << 10}}
}

var shared = sync.OnceValue(func() *Pool { return NewPool(testOptions()) })

func newPool(t *testing.T, change func(*Options)) *Pool {
	options := testOptions()
	change(&options)
	pool := NewPool(options)
	t.Cleanup(pool.Close)
	return pool
}

// echo answers a call with its input, but for the capabilities "denied" and "held".
func echo(_ context.Context, call Call) (Reply, error) {
	switch call.Capability {
	case "denied":
		return Reply{Throw: &Throw{Code: "denied", Reason: "Too much.", Action: "act_1"}}, nil
	case "held":
		return Reply{Held: true}, nil
	}
	return Reply{Result: []byte(call.Input)}, nil
}

// recorder is echo with a list of the calls that it got.
type recorder struct {
	mu    sync.Mutex
	calls []string
}

func (r *recorder) call(ctx context.Context, call Call) (Reply, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, call.Capability)
	return echo(ctx, call)
}

func (r *recorder) String() string { return strings.Join(r.calls, " ") }

func job(source string) Job {
	return Job{Owner: Owner{"bot", "alice"}, Source: source, Started: time.Now(), Call: echo}
}

func mustRun(t *testing.T, pool *Pool, job Job) Outcome {
	t.Helper()
	outcome, err := pool.Run(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func wantResult(t *testing.T, outcome Outcome, want string) {
	t.Helper()
	if outcome.Error != nil || outcome.Held || string(outcome.Result) != want {
		t.Errorf("got %s (error %+v, held %v), want %s", outcome.Result, outcome.Error, outcome.Held, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
