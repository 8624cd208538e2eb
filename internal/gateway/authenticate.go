package gateway

import (
	"context"
	"errors"
	"net/http"

	"golang.org/x/time/rate"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/store"
)

// Authenticate is step 1. The caller's body must then pass its Bind, and the
// request must go to [Gateway.Submit] or pass [Gateway.Confirm] before any answer.
func (g *Gateway) Authenticate(ctx context.Context, p identity.Presented) (*identity.Caller, error) {
	ctx, span := g.tracer.Start(ctx, "authenticate")
	defer span.End()
	caller, err := g.setup.Load().Auth.Authenticate(ctx, p)
	g.noteRefusal(ctx, err)
	return caller, err
}

// Confirm spends the request's proof, if it has one that is not spent yet.
func (g *Gateway) Confirm(ctx context.Context, caller *identity.Caller) error {
	return g.confirm(ctx, caller, nil)
}

// Refuse spends the proof of a request that is turned away, and returns the
// error to answer with.
func (g *Gateway) Refuse(ctx context.Context, caller *identity.Caller, why error) error {
	return g.confirm(ctx, caller, why)
}

// confirm returns why the proof cannot be spent, or else failure.
func (g *Gateway) confirm(ctx context.Context, caller *identity.Caller, failure error) error {
	if !caller.Unspent() {
		return failure
	}
	defer caller.Spent() // tried once, whatever comes of it
	if _, refused := errors.AsType[*identity.SignedRefusal](failure); !refused {
		err := g.store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
			if err := caller.Check(ctx, tx.Reader); err != nil {
				return err
			}
			return caller.Spend(tx)
		})
		if err != nil {
			failure = err
		}
	}
	g.noteRefusal(ctx, failure)
	return failure
}

// Recheck refuses a caller whose credentials were revoked since it was
// authenticated.
func (g *Gateway) Recheck(ctx context.Context, caller *identity.Caller) error {
	if _, err := g.store.Head(ctx); err != nil {
		return err
	}
	return caller.Check(ctx, g.store.Reader)
}

// noteRefusal counts bad credentials, and logs those that bear a registered
// key's signature, at a bounded rate for each key.
func (g *Gateway) noteRefusal(ctx context.Context, err error) {
	if p, ok := errors.AsType[*proviso.Problem](err); ok && p.Status == http.StatusUnauthorized {
		g.metrics.badCredentials.WithLabelValues(p.Code).Inc()
	}
	refusal, ok := errors.AsType[*identity.SignedRefusal](err)
	if !ok {
		return
	}
	limiter, _ := g.refusals.LoadOrStore(refusal.Key, rate.NewLimiter(0.1, 10))
	if !limiter.(*rate.Limiter).Allow() {
		return
	}
	err = g.store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		entry := audit.Entry{Type: audit.Refusal, Agent: refusal.Agent, Credential: refusal.Key, Code: refusal.Problem.Code}
		_, err := audit.Append(tx, entry, map[string]string{"proof": refusal.Proof})
		return err
	})
	if err != nil {
		g.log.Error("a refused proof could not be logged", "key", refusal.Key, "error", err)
	}
}
