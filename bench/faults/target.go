//go:build linux

package faults

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"github.com/proviso/proviso/bench/rig"
	"github.com/proviso/proviso/internal/shop"
)

type misbehaviour int

const (
	hang misbehaviour = iota
	commitLate
	dropBefore
	dropAfter
)

// hangFor is longer than the gateway waits.
const hangFor = 1500 * time.Millisecond

// A target is two shops behind one address: a naive one, and under /safe one
// that deduplicates.
type target struct {
	web         *httptest.Server
	naive, safe *shop.Shop
	due         chan misbehaviour // for the next writes
}

func newTarget() *target {
	t := &target{naive: shop.New(rig.ShopToken), safe: shop.New(rig.ShopToken), due: make(chan misbehaviour, 64)}
	t.safe.Deduplicate()
	shops := http.NewServeMux()
	shops.Handle("/", t.naive)
	shops.Handle("/safe/", http.StripPrefix("/safe", t.safe))
	t.web = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		due := t.due
		if r.Method != http.MethodPost {
			due = nil
		}
		select {
		case how := <-due:
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			if how == hang || how == commitLate {
				time.Sleep(hangFor)
			}
			if how == commitLate || how == dropAfter {
				shops.ServeHTTP(httptest.NewRecorder(), r)
			}
			panic(http.ErrAbortHandler)
		default:
			shops.ServeHTTP(w, r)
		}
	}))
	return t
}

func (t *target) misbehave(how misbehaviour, writes int) {
	for range writes {
		select {
		case t.due <- how:
		default:
		}
	}
}

// behave cancels what is due, and waits for the writes that hang.
func (t *target) behave() {
	for more := true; more; {
		select {
		case <-t.due:
		default:
			more = false
		}
	}
	time.Sleep(hangFor + 500*time.Millisecond)
}

func (t *target) ledger() []shop.Refund { return slices.Concat(t.naive.Ledger(), t.safe.Ledger()) }
