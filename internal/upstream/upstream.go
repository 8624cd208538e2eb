// Package upstream reaches the systems that Proviso guards. It alone holds
// their credentials.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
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
	// Retry is set if the action may have been sent before.
	Retry bool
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
	Void    // refused, with proof that no send of the action was or will be applied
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

// A failure is an error that knows what it means for a call.
type failure Reply

func (f *failure) Error() string {
	return strings.TrimSuffix(f.Summary+": "+f.Detail, ": ")
}

// fail makes a failure. Its cause, if any, is for the operator alone.
func fail(outcome Outcome, summary string, cause error) error {
	f := &failure{Outcome: outcome, Summary: summary}
	if cause != nil {
		f.Detail = cause.Error()
	}
	return f
}

// failureOf takes an error that is no failure to claim nothing.
func failureOf(err error) failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return *f
	}
	return failure{Summary: "the upstream's reply could not be read", Detail: err.Error()}
}

// unsent reports an error from before a call as that call's own.
func unsent(err error) error {
	f := failureOf(err)
	f.Outcome = Unsent
	return &f
}

var (
	errOtherKind = fail(Unsent, "the upstream is no longer of the kind that this call was made for", nil)
	errTooLate   = fail(Unsent, "the upstream was not ready in time", nil)
	errTimeout   = fail(Uncertain, "the upstream did not answer in time", nil)
	tooLarge     = fmt.Sprintf("the upstream's reply is larger than the limit of %d MiB", MaxReply>>20)
)

// expired reads the clock itself: in a process that was frozen and thawed, the
// context's timer may not have fired yet.
func expired(ctx context.Context) bool {
	deadline, set := ctx.Deadline()
	return ctx.Err() != nil || set && time.Now().After(deadline)
}

// A Set holds the configured upstreams by name.
type Set map[string]Upstream

// Open prepares every configured upstream. It connects to none.
func Open(all *config.Config, log *slog.Logger) (Set, error) {
	set := Set{}
	for name, cfg := range all.Upstreams {
		u, err := open(cfg, all, log.With("upstream", name))
		if err != nil {
			return nil, errors.Join(fmt.Errorf("upstream %s: %w", name, err), set.Close())
		}
		set[name] = u
	}
	return set, nil
}

func open(cfg *config.Upstream, all *config.Config, log *slog.Logger) (Upstream, error) {
	switch {
	case cfg.MCP != nil:
		return newMCP(cfg.MCP, pinnedTools(all), log)
	case cfg.SQL != nil:
		return newSQL(cfg.SQL, log)
	}
	return newHTTP(cfg.HTTP, log)
}

// Close closes every upstream.
func (s Set) Close() (err error) {
	for _, u := range s {
		err = errors.Join(err, u.Close())
	}
	return err
}
