package gateway

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/call"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
	"github.com/proviso/proviso/internal/upstream"
)

// A Request asks for one call of a capability.
type Request struct {
	Capability     string
	Input          []byte // JSON
	IdempotencyKey string
	RepeatOf       string
	// Run is the id of the run that makes the call, which then needs a key.
	Run string
	// OnlyRead refuses a write. A reload may have made one of what a plan took for a read.
	OnlyRead bool

	intent intent
}

// work is one request on its way through the pipeline.
type work struct {
	g *Gateway
	*setup
	caller     *identity.Caller
	capability *policy.Capability
	input      policy.Input
	retry      retry

	intent
	original *action         // the action that it undoes, once loaded
	forecast policy.Forecast // while it is only planned

	// Set anew in each round of judge.
	since    int64 // the log's size before the facts were fetched
	request  policy.Request
	facts    policy.Facts
	decision policy.Decision
	moved    string                    // why its original can no longer be undone
	mu       sync.Mutex                // guards fetched while facts are gathered
	fetched  map[string]upstream.Reply // for a read, the replies behind its facts

	turn     *turn     // its place at the head of a resource's queue
	released *action   // what the last admission released for sending, if anything
	sendBy   time.Time // on this process's clock
}

// gather is step 4.
func (w *work) gather(ctx context.Context) (err error) {
	ctx, span := w.g.tracer.Start(ctx, "fetch facts")
	defer span.End()
	w.fetched = nil
	fetch := w.fetch
	if w.forecast != nil {
		fetch = w.forecast.Over(fetch)
	}
	if w.undoes != "" {
		fetch, err = w.checkOriginal(ctx, fetch)
	}
	if err == nil {
		w.facts, err = w.capability.Gather(ctx, w.request, fetch)
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	w.g.log.Warn("a fact could not be fetched", "capability", w.capability.Name, "error", err)
	return problem.New(http.StatusServiceUnavailable, "facts_unavailable",
		"The data needed to decide could not be fetched, so nothing was done. Try again.")
}

// fetch makes a read on the gateway's own behalf.
func (w *work) fetch(ctx context.Context, req call.Request) (jsontext.Value, error) {
	reply := w.do(ctx, req, nil)
	switch {
	case reply.Outcome == upstream.Missing:
		return nil, policy.ErrMissing
	case reply.Outcome != upstream.Applied || reply.Body == nil:
		return nil, fmt.Errorf("upstream %s: %s", req.Upstream, reply.Summary)
	case !w.capability.Write:
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.fetched == nil {
			w.fetched = map[string]upstream.Reply{}
		}
		w.fetched[req.Key()] = reply
	}
	return reply.Body, nil
}

// commit runs the transaction of step 6.
func (w *work) commit(ctx context.Context, admit func(*store.Tx) error) error {
	ctx, span := w.g.tracer.Start(ctx, "admit")
	defer span.End()
	err := w.g.store.Write(ctx, func(tx *store.Tx) error {
		w.released = nil
		return admit(tx)
	})
	switch uncertain := errors.Is(err, store.ErrUncertain); {
	case err == nil:
		w.caller.Spent()
	case uncertain && w.released != nil:
		// If the action is there after all, this process alone knows that it
		// was never sent.
		w.g.settle(context.WithoutCancel(ctx), w.released, outcome{status: proviso.Failed, note: note{
			Reason: "Nothing was sent, because the gateway could not confirm that its decision was stored.", Source: "gateway"}})
		fallthrough
	case uncertain:
		w.caller.Spent() // or else the answer would be that the proof is a replay
	}
	return err
}

func (w *work) newAction(tx *store.Tx) *action {
	// The id starts with the time, so that new ones share a page of its index.
	var random [10]byte
	_, _ = rand.Read(random[:])
	id := fmt.Sprintf("act_%012x%s", tx.Now.UnixMilli(), hex.EncodeToString(random[:]))
	return &action{
		Action: store.Action{
			Seq: tx.NextIndex(), ID: id, Capability: w.capability.Name, Agent: w.caller.Agent.ID, User: w.caller.UserID(),
			Run: w.retry.run, Created: tx.Now, Duplicate: w.retry.duplicate.Key,
		},
		state: state{Write: w.capability.Write, Credentials: w.caller.Credentials},
	}
}
