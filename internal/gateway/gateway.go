// Package gateway is the pipeline that every call passes, and the life of an
// action. Start with pipeline.go.
package gateway

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/jws"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/store"
	"github.com/proviso/proviso/internal/upstream"
)

// A Setup is all that a reload replaces. A request uses one from start to end.
type Setup struct {
	// Name is the audience of request proofs and the issuer of permits.
	Name      string
	Policy    *policy.Policy
	Upstreams upstream.Set
	Key       crypto.Signer
	// Auth checks credentials against this same policy.
	Auth *identity.Authenticator
	// MaxPending is how many actions one agent may have waiting for people.
	MaxPending int
	// Rehearsal is for trying a policy on stand-ins. An agent that must plan may
	// then write directly, so that its rules can be tested one call at a time.
	Rehearsal bool
}

type setup struct {
	Setup
	permits, receipts *jws.Signer
}

// Options say where a gateway reports to. Each may be nil.
type Options struct {
	Log     *slog.Logger
	Metrics prometheus.Registerer
	Tracing trace.TracerProvider
	// Halted holds writes from the start, as [Gateway.Halt] does.
	Halted error
}

// A Gateway decides, records, acts and signs. Any number may share a store.
type Gateway struct {
	store   *store.Store
	sealer  *audit.Sealer
	setup   atomic.Pointer[setup]
	halted  atomic.Pointer[error]
	log     *slog.Logger
	metrics *metrics
	tracer  trace.Tracer

	queues   queues
	watchers watchers
	refusals sync.Map // a rate limiter for each key whose refusals are logged

	draining   context.Context // ends when waiting for news should stop
	drain      context.CancelFunc
	background context.Context // ends at Close
	stop       context.CancelFunc
	workers    sync.WaitGroup
}

// Start puts a setup in force, recovers what an earlier process left open, and
// begins the gateway's background work.
func Start(ctx context.Context, s *store.Store, first Setup, opts Options) (*Gateway, error) {
	if opts.Tracing == nil {
		opts.Tracing = noop.NewTracerProvider()
	}
	g := &Gateway{store: s, log: cmp.Or(opts.Log, slog.New(slog.DiscardHandler)), tracer: opts.Tracing.Tracer("proviso")}
	g.metrics = newMetrics(opts.Metrics, s)
	g.Halt(opts.Halted)
	var err error
	if g.sealer, err = audit.NewSealer(ctx, s); err != nil {
		return nil, err
	}
	if err := g.load(ctx, first); err != nil {
		return nil, err
	}
	// Verification relies on this: no action precedes the first checkpoint.
	if err := g.Seal(ctx); err != nil {
		return nil, err
	}
	g.background, g.stop = context.WithCancel(context.Background())
	g.draining, g.drain = context.WithCancel(g.background)
	if err := g.recoverSends(ctx); err != nil {
		return nil, errors.Join(err, g.Close(ctx))
	}
	g.startUpkeep()
	return g, nil
}

// Reload puts another setup in force, all at once, after logging it. On an
// error the old one stays.
func (g *Gateway) Reload(ctx context.Context, next Setup) error {
	if err := g.load(ctx, next); err != nil {
		return err
	}
	if err := g.Seal(ctx); err != nil {
		g.log.Error("no checkpoint after the reload", "error", err)
	}
	return nil
}

func (g *Gateway) load(ctx context.Context, next Setup) (err error) {
	s := &setup{Setup: next}
	if s.permits, err = jws.NewSigner(s.Key, jws.TypePermit); err != nil {
		return err
	}
	if s.receipts, err = jws.NewSigner(s.Key, jws.TypeReceipt); err != nil {
		return err
	}
	err = g.store.Write(ctx, func(tx *store.Tx) error {
		if err := identity.AdmitGatewayKey(ctx, tx, s.Key.Public()); err != nil {
			return err
		}
		entry, err := audit.Append(tx, audit.Entry{Type: audit.Policy, Policy: s.Policy.Hash, Credential: s.permits.Public.KeyID}, nil)
		if err != nil {
			return err
		}
		return tx.PutPolicy(s.Policy.Hash, s.Policy.Document, entry.Index)
	})
	if err == nil {
		g.setup.Store(s)
	}
	return err
}

// Setup returns the setup in force.
func (g *Gateway) Setup() *Setup { return &g.setup.Load().Setup }

// Store returns the gateway's store.
func (g *Gateway) Store() *store.Store { return g.store }

// Seal signs a checkpoint over the log as it stands.
func (g *Gateway) Seal(ctx context.Context) error {
	s := g.setup.Load()
	return g.sealer.Seal(ctx, s.Name, s.Key)
}

// Halt stops this process's writes because its log cannot be trusted, until it
// is called with nil. Unlike a pause, it does not rely on the store.
func (g *Gateway) Halt(why error) { g.halted.Store(&why) }

// Halted is why writes are halted, or nil.
func (g *Gateway) Halted() error {
	if why := g.halted.Load(); why != nil {
		return *why
	}
	return nil
}

// Drain ends every wait for news, so that a server can shut down promptly.
func (g *Gateway) Drain() { g.drain() }

// Draining is closed once [Gateway.Drain] has been called.
func (g *Gateway) Draining() <-chan struct{} { return g.draining.Done() }

// Close stops the background work and seals the log. Requests must have ended.
func (g *Gateway) Close(ctx context.Context) error {
	g.stop()
	g.workers.Wait()
	return g.Seal(ctx)
}
