package upstream

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/proviso/proviso/internal/call"
	"github.com/proviso/proviso/internal/config"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "fake-mcp" {
		fakeServer{dir: os.Args[2]}.serveStdio()
		os.Exit(0)
	}
	os.Exit(m.Run())
}

// opened opens the upstream that a line of YAML describes.
func opened(t *testing.T, format string, args ...any) Upstream {
	t.Helper()
	text := "version: 1\nupstreams:\n  u: " + fmt.Sprintf(format, args...)
	cfg, err := config.Parse(filepath.Join(t.TempDir(), "proviso.yaml"), []byte(text), config.UseAll)
	must(t, err)
	set, err := Open(cfg, slog.New(slog.NewTextHandler(t.Output(), nil)))
	must(t, err)
	t.Cleanup(func() { must(t, set.Close()) })
	return set["u"]
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func do(u Upstream, c call.Request, write *Write) Reply {
	ctx, cancel := context.WithTimeout(context.Background(), u.Timeout())
	defer cancel()
	return u.Do(ctx, c, write)
}

// action is a write whose permit spells out what it was signed for.
func action(id string) *Write {
	return &Write{Action: id, Permit: func(method, path string, body []byte) (string, error) {
		return fmt.Sprintf("%s %s %s", method, path, body), nil
	}}
}

// want requires an outcome, and the whole body or a part of the explanation.
func want(t *testing.T, got Reply, outcome Outcome, text string) {
	t.Helper()
	if got.Outcome != outcome || string(got.Body) != text && (got.Body != nil || !strings.Contains(got.Summary+": "+got.Detail, text)) {
		t.Errorf("got outcome %d, body %.600s (%s: %s)\nwant outcome %d, %.600s", got.Outcome, got.Body, got.Summary, got.Detail, outcome, text)
	}
}

func inParallel(n int, work func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { work(i) })
	}
	all.Wait()
}
