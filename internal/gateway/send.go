package gateway

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/call"
	"github.com/proviso/proviso/internal/jws"
	"github.com/proviso/proviso/internal/keys"
	"github.com/proviso/proviso/internal/store"
	"github.com/proviso/proviso/internal/upstream"
)

// send is step 7: the call that the decision logged, inside the lease.
func (w *work) send(ctx context.Context, a *action) upstream.Reply {
	ctx, span := w.g.tracer.Start(ctx, "send", trace.WithAttributes(attribute.String("proviso.action", a.ID)))
	defer span.End()
	ctx, cancel := context.WithDeadline(ctx, w.sendBy)
	defer cancel()
	if !a.state.Write {
		return w.do(ctx, a.grounds.Decision.Call, nil)
	}
	return w.do(ctx, a.grounds.Decision.Call, &upstream.Write{Action: a.ID, Retry: a.Status == proviso.Unknown, Permit: func(method, path string, body []byte) (string, error) {
		return w.permits.Sign(jws.Permit{
			Write: w.claims(a, a.state.Leased), Expiry: a.state.Leased.Add(permitLife).Unix(), Nonce: rand.Text(),
			Method: method, Path: path, BodyHash: jws.Hash(body),
		})
	}})
}

// do makes one call of an upstream, within its timeout.
func (w *work) do(ctx context.Context, req call.Request, write *upstream.Write) upstream.Reply {
	target, start := w.Upstreams[req.Upstream], time.Now()
	ctx, cancel := context.WithTimeout(ctx, target.Timeout())
	defer cancel()
	reply := target.Do(ctx, req, write)
	w.g.metrics.upstreamSeconds.WithLabelValues(req.Upstream).Observe(time.Since(start).Seconds())
	return reply
}

func (s *setup) claims(a *action, at time.Time) jws.Write {
	d := &a.grounds.Decision
	return jws.Write{
		Gateway: s.Name, Upstream: d.Call.Upstream, Action: a.ID, IssuedAt: at.Unix(),
		Agent: a.Agent, User: a.User, Capability: a.Capability, Resource: d.Resource, Amount: d.Amount,
		Policy: a.grounds.policy, Approvers: a.grounds.Approvers,
	}
}

// receipt returns the receipt of a write that has an outcome. It follows from
// the log, so a local key signs it whenever it is asked for; a remote key's is
// stored. If the signer is down the outcome stands, and a later read tries again.
func (g *Gateway) receipt(ctx context.Context, a *action) string {
	if a.Sent == 0 || a.note == nil {
		return ""
	}
	s := g.setup.Load()
	remote := keys.Remote(s.Key)
	if remote {
		if stored, err := g.store.Receipt(ctx, a.state.Noted); err == nil && stored != "" {
			return stored
		}
	}
	receipt, err := s.receipts.Sign(jws.Receipt{
		Write: s.claims(a, a.note.time), Outcome: string(a.Status), ResultHash: jws.Hash(a.note.Result),
		LogIndex: a.state.Noted, LogHash: base64.RawURLEncoding.EncodeToString(a.note.hash),
	})
	if err == nil && remote {
		err = g.store.Write(ctx, func(tx *store.Tx) error { return tx.AddReceipt(a.state.Noted, receipt) })
	}
	if err != nil {
		g.log.Warn("a receipt could not be signed or kept", "action", a.ID, "error", err)
	}
	return receipt
}
