package permit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"
)

// A Store remembers the permits and actions that a target has let through.
type Store interface {
	// Claim stores value under key and returns "", unless key is taken: then it
	// changes nothing and returns the earlier value. It must be atomic, and must
	// keep the entry at least until the given time. In Redis it is
	// SET key value NX GET EXAT until.
	Claim(ctx context.Context, key, value string, until time.Time) (earlier string, err error)
}

// A MemoryStore is a [Store] for a target that runs as one process. It forgets
// at a restart, so a permit from the last 30 seconds can then be used again.
// Its zero value is ready.
type MemoryStore struct {
	// MaxEntries bounds the store, which refuses new permits rather than forget
	// used ones. The default is one million, about 200 MB.
	MaxEntries int

	mu      sync.Mutex
	entries map[string]entry
	swept   time.Time
}

type entry struct {
	value string
	until int64
}

// Claim implements [Store].
func (s *MemoryStore) Claim(_ context.Context, key, value string, until time.Time) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now(); now.Sub(s.swept) > time.Minute {
		maps.DeleteFunc(s.entries, func(_ string, e entry) bool { return e.until < now.Unix() })
		s.swept = now
	}
	if e, ok := s.entries[key]; ok {
		return e.value, nil
	}
	if limit := cmp.Or(s.MaxEntries, 1_000_000); len(s.entries) >= limit {
		return "", fmt.Errorf("the store is full at %d entries: raise MaxEntries or shorten RetryWindow", limit)
	}
	if s.entries == nil {
		s.entries = map[string]entry{}
	}
	s.entries[key] = entry{value, until.Unix()}
	return "", nil
}
