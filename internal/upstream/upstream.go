// Package upstream reaches the systems that Proviso guards. It alone holds
// their credentials.
package upstream

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso/internal/call"
	"github.com/proviso/proviso/internal/config"
)

// An Upstream is one guarded system.
type Upstream interface {
	// Do makes a call, a write if write is not nil. It puts a write on the wire
	// at most once, and never after the deadline of ctx.
	Do(ctx context.Context, req call.Request, write *Write) Reply
	// Timeout is how long one call may take.
	Timeout() time.Duration
	// Deduplicates is for how long a write may be sent again under the same
	// action id with no second effect; zero if never.
	Deduplicates() time.Duration
	Close() error
}

// A Write is what goes with a call that changes something.
type Write struct {
	// Action is the action's id, which is also the idempotency key.
	Action string
	// Permit signs the permit for exactly the request that is about to be sent.
	Permit func(method, path string, body []byte) (string, error)
}

// Outcome is what is known of a call's effect.
type Outcome int

// The outcomes of a call. The zero value claims nothing.
const (
	Uncertain Outcome = iota // it may or may not have been applied
	Applied
	Unsent  // it never left the gateway
	Refused // the upstream turned it down
	Missing // refused, because there is no such record
)

// A Reply is how a call ended.
type Reply struct {
	Outcome Outcome
	// Body is what an applied call answered; nil if that could not be read.
	Body jsontext.Value
	// Summary says what went wrong in words that an agent may see.
	Summary string
	// Detail adds what only an operator may see. It holds no credential.
	Detail string
}

// A Set holds the configured upstreams by name.
type Set map[string]Upstream

// Open prepares every configured upstream. It connects to none.
func Open(all *config.Config, _ *slog.Logger) (Set, error) {
	set := Set{}
	for name, cfg := range all.Upstreams {
		u, err := newHTTP(cfg.HTTP)
		if err != nil {
			return nil, errors.Join(err, set.Close())
		}
		set[name] = u
	}
	return set, nil
}

// Close closes every upstream.
func (s Set) Close() (err error) {
	for _, u := range s {
		err = errors.Join(err, u.Close())
	}
	return err
}
