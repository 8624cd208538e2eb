package writes

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/shop"
)

type refundInput struct {
	Order  string `json:"order_id"`
	Cents  int    `json:"cents"`
	Reason string `json:"reason"`
}

// A target is one or more servers that take the same requests.
type target struct {
	urls   []string
	signer *proviso.Client
}

// A sample is what some rounds of requests took.
type sample struct {
	elapsed   time.Duration
	latencies []time.Duration
}

func (s *sample) perSecond() float64 { return float64(len(s.latencies)) / s.elapsed.Seconds() }

// A loader makes refunds, and checks them against the shop's ledger.
type loader struct {
	shop      *shop.Shop
	transport *http.Transport
	sent      int
}

// spread gives each refund an order of its own, with an id in no useful order.
func (l *loader) spread(int) refundInput {
	order := shop.Order{ID: rand.Text()[:16], Customer: "alice", Status: "delivered", Paid: 10_000}
	l.shop.Put(order)
	return refundInput{order.ID, 4200, "arrived broken"}
}

// round signs n refunds, then times clients sending them, and adds that to s.
// It fails unless every one succeeded.
func (l *loader) round(ctx context.Context, t target, clients, n int, input func(int) refundInput, s *sample) error {
	requests := make([]*http.Request, n)
	for i := range requests {
		body, err := json.Marshal(proviso.ActionRequest{Capability: "orders.refund", Input: input(i)})
		if err != nil {
			return err
		}
		if requests[i], err = http.NewRequest(http.MethodPost, t.urls[i%len(t.urls)]+"/v1/actions", bytes.NewReader(body)); err != nil {
			return err
		}
		requests[i].Header.Set("Content-Type", "application/json")
		if err := t.signer.Authorize(requests[i], body); err != nil {
			return err
		}
	}
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	latencies, start := make([]time.Duration, n), time.Now()
	for range clients {
		group.Go(func() error {
			for i := next.Add(1) - 1; i < int64(n) && ctx.Err() == nil; i = next.Add(1) - 1 {
				began := time.Now()
				if err := l.send(requests[i]); err != nil {
					return err
				}
				latencies[i] = time.Since(began)
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	s.elapsed, s.latencies, l.sent = s.elapsed+time.Since(start), append(s.latencies, latencies...), l.sent+n
	return err
}

func (l *loader) send(req *http.Request) error {
	resp, err := l.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("a write got %s: %s", resp.Status, body)
	}
	return err
}

// checkLedger requires the shop to have paid each refund that was sent, once.
func (l *loader) checkLedger() error {
	ledger, distinct := l.shop.Ledger(), map[string]bool{}
	for _, r := range ledger {
		distinct[fmt.Sprint(r.Order, r.Cents)] = true
	}
	if len(ledger) != l.sent || len(distinct) != l.sent {
		return fmt.Errorf("%d refunds were sent, and the ledger has %d, %d of them distinct", l.sent, len(ledger), len(distinct))
	}
	return nil
}
