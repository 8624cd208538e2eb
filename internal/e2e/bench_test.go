package e2e

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/shop"
	"github.com/proviso/proviso/internal/testbed"
)

// BenchmarkWrite is one whole refund as its agent sees it: signing, HTTP, the
// fact, two durable commits, the permit, the shop and the receipt.
func BenchmarkWrite(b *testing.B) {
	bed := testbed.New(b, "")
	bed.Options.Stderr = io.Discard
	agent, ctx := serving(bed.Edit("max: 500000", "max: 500000000000"))
	agent.HTTPClient = http.DefaultClient
	n := 0
	for ; b.Loop(); n++ {
		order := fmt.Sprint("N", n)
		bed.Shop.Put(shop.Order{ID: order, Customer: "alice", Status: "delivered", Paid: 10000})
		bed.Want(proviso.Succeeded)(agent.Submit(ctx, refund(order, 4200)))
	}
	if paid := len(bed.Shop.Ledger()); paid != n {
		b.Fatalf("the shop paid %d of %d", paid, n)
	}
}
