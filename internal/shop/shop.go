// Package shop is the target behind the demo, the tests and the benchmarks. It
// is naive on purpose: it pays whatever it is told to, as often as it is told,
// so its ledger shows exactly what the gateway let through. [Shop.RequirePermits]
// makes it a careful target.
package shop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proviso/proviso/permit"
)

// An Order is something that a customer paid for, in cents.
type Order struct {
	ID       string `json:"id"`
	Customer string `json:"customer"`
	Status   string `json:"status"`
	Paid     int64  `json:"paid"`
	Refunded int64  `json:"refunded"`
}

// A Refund is one line of the ledger.
type Refund struct {
	ID     string    `json:"id"`
	Order  string    `json:"order"`
	Cents  int64     `json:"cents"`
	Reason string    `json:"reason"`
	Time   time.Time `json:"time"`
	// Key is the request's Idempotency-Key: the id of the gateway's action.
	Key string `json:"key"`
}

// A Shop is an http.Handler with orders and a ledger of refunds.
type Shop struct {
	token string
	mux   *http.ServeMux
	// checked is mux behind a check of permits, once they are required.
	checked atomic.Pointer[http.Handler]

	mu          sync.Mutex
	deduplicate bool
	orders      map[string]*Order
	ledger      []Refund
	byKey       map[string]int // into ledger
}

// New returns a shop that serves whoever bears token.
func New(token string, orders ...Order) *Shop {
	s := &Shop{token: token, mux: http.NewServeMux(), orders: map[string]*Order{}, byKey: map[string]int{}}
	s.Put(orders...)
	s.route("GET /orders/{id}", s.getOrder)
	s.route("POST /orders/{id}/refunds", s.refund)
	s.route("GET /refunds/{key}", s.getRefund)
	s.route("GET /refunds", func(*http.Request) (int, any) { return http.StatusOK, map[string]any{"refunds": s.Ledger()} })
	return s
}

// Put adds or replaces orders.
func (s *Shop) Put(orders ...Order) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range orders {
		s.orders[o.ID] = &o
	}
}

// Deduplicate makes the shop pay each Idempotency-Key once.
func (s *Shop) Deduplicate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deduplicate = true
}

// Ledger returns every refund that was paid, in order.
func (s *Shop) Ledger() []Refund {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ledger)
}

// RequirePermits makes the shop refuse any write that lacks a permit for the
// upstream "shop" from the named gateway, which serves at url.
func (s *Shop) RequirePermits(gateway, url string) error {
	verifier, err := permit.New(permit.Config{
		Gateway: gateway, Upstream: "shop",
		Keys:  permit.RemoteKeys(url+"/.well-known/jwks.json", nil),
		Store: new(permit.MemoryStore),
	})
	if err == nil {
		s.checked.Store(new(verifier.Middleware(s.mux)))
	}
	return err
}

func (s *Shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if checked := s.checked.Load(); checked != nil && r.Method != http.MethodGet {
		(*checked).ServeHTTP(w, r)
		return
	}
	s.mux.ServeHTTP(w, r)
}

func (s *Shop) route(pattern string, handle func(*http.Request) (int, any)) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		status, body := refusal(http.StatusUnauthorized)
		if r.Header.Get("Authorization") == "Bearer "+s.token {
			status, body = handle(r)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	})
}

func refusal(status int) (int, any) {
	return status, map[string]string{"error": http.StatusText(status)}
}

func (s *Shop) getOrder(r *http.Request) (int, any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if order := s.orders[r.PathValue("id")]; order != nil {
		return http.StatusOK, *order
	}
	return refusal(http.StatusNotFound)
}

func (s *Shop) getRefund(r *http.Request) (int, any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, ok := s.byKey[r.PathValue("key")]; ok {
		return http.StatusOK, s.ledger[i]
	}
	return refusal(http.StatusNotFound)
}

func (s *Shop) refund(r *http.Request) (int, any) {
	var refund Refund
	if json.NewDecoder(r.Body).Decode(&refund) != nil {
		return refusal(http.StatusBadRequest)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	order := s.orders[r.PathValue("id")]
	if order == nil {
		return refusal(http.StatusNotFound)
	}
	refund.Key = r.Header.Get("Idempotency-Key")
	granted := permit.FromContext(r.Context())
	if granted != nil {
		refund.Key = granted.Action // unlike the header, this is signed
	}
	if i, seen := s.byKey[refund.Key]; seen && (s.deduplicate || granted != nil) {
		return http.StatusOK, s.ledger[i]
	}
	refund.ID, refund.Order, refund.Time = fmt.Sprintf("re_%d", len(s.ledger)+1), order.ID, time.Now().UTC()
	order.Refunded += refund.Cents
	s.byKey[refund.Key] = len(s.ledger)
	s.ledger = append(s.ledger, refund)
	return http.StatusCreated, refund
}
