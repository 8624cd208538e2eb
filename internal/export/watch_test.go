package export

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/store"
)

func TestWritesWaitForTheFirstCheck(t *testing.T) {
	s, err := store.Open(t.Context(), store.Options{File: store.FileIn(t.TempDir())})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for _, optional := range []bool{false, true} {
		var asked, early atomic.Bool
		var halted atomic.Pointer[error]
		down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			asked.Store(true)
			w.WriteHeader(http.StatusServiceUnavailable)
		}))
		cfg := new(config.Config)
		cfg.Exports = map[string]*config.Export{
			"near": {Folder: t.TempDir(), Every: time.Hour},
			"far":  {Bucket: "s3://audit?endpoint=" + down.URL, AccessKeyID: "id", SecretAccessKey: "secret", Every: time.Hour, Optional: optional},
		}
		w := StartWatch(t.Context(), cfg, s, func(why error) {
			if halted.Store(&why); why == nil && !asked.Load() {
				early.Store(true)
			}
		}, slog.New(slog.DiscardHandler))
		if why := *halted.Load(); early.Load() || (why == nil) != optional || errors.Is(why, ErrUnchecked) {
			t.Errorf("optional %t: let go before the check: %t; halted after it: %v", optional, early.Load(), why)
		}
		w.Close(t.Context())
		down.Close()
	}
}
