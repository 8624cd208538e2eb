package testbed

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/proviso/proviso/internal/cli"
	"github.com/proviso/proviso/internal/sandbox"
	"github.com/proviso/proviso/internal/server"
)

// AsProviso in its environment makes the test binary be the proviso command,
// with no second build, and under the race detector if the test is.
const AsProviso = "PROVISO_TEST_COMMAND=1"

// Main is the TestMain of a package that starts gateways or runs commands.
func Main(m *testing.M) {
	sandbox.ServeIfWorker()
	if step := os.Getenv("PROVISO_TEST_DIE_AFTER"); step != "" {
		tracing := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(killer{tracetest.NewSpanRecorder(), step}))
		fmt.Fprintln(os.Stderr, server.Run(context.Background(), server.Options{Config: os.Args[len(os.Args)-1], Stderr: os.Stderr, Tracing: tracing}))
		os.Exit(1)
	}
	if os.Getenv("PROVISO_TEST_COMMAND") != "" {
		os.Exit(cli.Main(os.Args[1:]))
	}
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0") // or each command takes a second
	os.Exit(m.Run())
}

// killer is kill -9 at the end of a step of the pipeline.
type killer struct {
	sdktrace.SpanProcessor
	step string
}

func (k killer) OnEnd(span sdktrace.ReadOnlySpan) {
	if span.Name() == k.step {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
}

// Command prepares a proviso command, in the bed's folder.
func (b *Bed) Command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	b.Must(err)
	cmd := exec.Command(self, args...)
	cmd.Dir, cmd.Env = b.Dir, append(os.Environ(), AsProviso, "PROVISO_URL="+b.URL)
	return cmd
}

// Run runs a proviso command that must succeed, and returns its trimmed output.
func (b *Bed) Run(args ...string) string {
	b.T.Helper()
	stdout, stderr, code := b.Try(args...)
	if code != 0 {
		b.T.Fatalf("proviso %s: exit %d\n%s%s", strings.Join(args, " "), code, stdout, stderr)
	}
	return strings.TrimSpace(stdout)
}

// Try runs a proviso command that may fail.
func (b *Bed) Try(args ...string) (stdout, stderr string, code int) {
	var out, errs bytes.Buffer
	cmd := b.Command(args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	_ = cmd.Run() // the exit code tells, and is -1 if it did not start
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

// A Process is a gateway in a process of its own.
type Process struct {
	*os.Process
	// Exited is closed when it has ended.
	Exited chan struct{}
}

// Spawn runs `proviso serve`, with env added to its environment, and returns
// once it is ready. It is killed when the test ends.
func (b *Bed) Spawn(env ...string) *Process {
	b.T.Helper()
	b.Store()
	cmd := b.Command("serve", "--config", b.Config)
	cmd.Stderr, cmd.Env = b.T.Output(), append(cmd.Env, env...)
	b.Must(cmd.Start())
	p := &Process{Process: cmd.Process, Exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.Exited)
	}()
	b.T.Cleanup(p.Kill)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	Eventually(b.T, "the gateway is ready", func() bool {
		select {
		case <-p.Exited:
			b.T.Fatal("the gateway ended before it was ready")
		default:
		}
		resp, err := client.Get(b.URL + "/readyz")
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
	return p
}

// SpawnDoomed is [Bed.Spawn] for a gateway that is killed the first time that
// it finishes a step, named as in its traces.
func (b *Bed) SpawnDoomed(step string) *Process {
	b.T.Helper()
	return b.Spawn("PROVISO_TEST_DIE_AFTER=" + step)
}

// Kill is kill -9, and waits for the end.
func (p *Process) Kill() {
	_ = p.Process.Kill()
	<-p.Exited
}
