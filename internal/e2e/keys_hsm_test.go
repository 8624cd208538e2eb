//go:build pkcs11 && cgo && unix

package e2e

import (
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/issuer/issuertest"
	"github.com/proviso/proviso/internal/jws"
	"github.com/proviso/proviso/internal/keys"
	"github.com/proviso/proviso/internal/keys/keystest"
	"github.com/proviso/proviso/internal/shop"
	"github.com/proviso/proviso/internal/testbed"
)

// The refund example as a company would run it: no key in a file, nobody's
// token from the gateway, and a shop that trusts only permits.
func TestProductionIdentityWithKeysRotatedUnderLoad(t *testing.T) {
	hsm, vault, provider, ctx := keystest.StartSoftHSM(t), keystest.StartVault(t), issuertest.StartProvider(t), t.Context()
	firstKey, nextKey := hsm.NewKey("first", "EC:prime256v1"), hsm.NewKey("next", "EC:edwards25519")
	b := testbed.New(t, "").Set(fmt.Sprintf(`signing_key: %q
issuers: {corp: {url: %q, audience: "urn:users", approver_audience: "urn:approvals", roles_claim: realm_access.roles}}`, firstKey, provider.URL))
	gateway := b.Spawn()
	b.Must(b.Shop.RequirePermits("shop-gateway", b.URL))
	last := overhearWrites(b)
	alice, mia := provider.Token("alice", "chat", "urn:users"), provider.Token("mia", "approvals", "urn:approvals")
	agentWith := func(uri string) (*proviso.Client, string) {
		id := b.Run("key", "add", "support-bot", uri)
		key, err := keys.Open(ctx, uri, "")
		b.Must(err)
		t.Cleanup(func() { b.Must(keys.Close(key)) })
		return b.Client(proviso.Credentials{Key: key, UserToken: alice}), id
	}
	agentKey := vault.NewKey("bot", "ed25519")
	agent, agentKeyID := agentWith(agentKey + "?version=1")

	b.Run("call", "orders.refund", `{"order_id":"A1","cents":1000,"reason":"test"}`, "--key", agentKey, "--user-token", alice)
	held := b.Want(proviso.Pending)(agent.Submit(ctx, testbed.Refund("A2", 6000)))
	approved := b.Want(proviso.Succeeded)(b.Client(proviso.Credentials{Token: mia}).Approve(ctx, held.ID, held.Digest, ""))
	wantBypassRefused(b, b.ShopURL, *last.Load())
	b.WantPaid(1000, 6000)
	b.Intercept(nil)

	load := startRefunds(b, agent)
	signerOf := func(a *proviso.Action) string {
		token, err := jws.Parse(a.Receipt, jws.TypeReceipt)
		b.Must(err)
		return token.KeyID
	}
	load.turn()
	nextKeyID := b.Run("key", "add", "--gateway", nextKey)
	b.Edit(firstKey, nextKey).Must(gateway.Signal(syscall.SIGHUP))
	testbed.Eventually(t, "the next key signs", func() bool { return signerOf(load.turn()) == nextKeyID })
	vault.Write("transit/keys/bot/rotate", nil)
	agent, _ = agentWith(agentKey + "?version=2")
	load.agent.Store(agent)
	load.turn()
	b.Run("key", "revoke", agentKeyID)
	b.Run("key", "revoke", signerOf(approved))
	wantReceipt(b, load.turn())
	made := load.stop()

	if paid := len(b.Shop.Ledger()); paid != 2+made {
		t.Errorf("the shop paid %d refunds, want %d", paid, 2+made)
	}
	if receipt := wantReceipt(b, approved); receipt.User != "alice" || receipt.Approvers[0] != "mia" {
		t.Errorf("%+v", receipt)
	}
	t.Logf("%d refunds during the rotation; %s", made, b.Run("audit", "verify"))
}

// A refundLoad is workers that refund one new order after another, and fail the
// test on anything but a success with its receipt.
type refundLoad struct {
	b       *testbed.Bed
	agent   atomic.Pointer[proviso.Client]
	latest  atomic.Pointer[proviso.Action]
	done    [4]atomic.Int64
	stopped atomic.Bool
	workers sync.WaitGroup
}

func startRefunds(b *testbed.Bed, agent *proviso.Client) *refundLoad {
	l := &refundLoad{b: b}
	l.agent.Store(agent)
	b.T.Cleanup(func() { l.stop() })
	for worker := range l.done {
		l.workers.Go(func() {
			for !l.stopped.Load() {
				order := fmt.Sprint("L", worker, "-", l.done[worker].Load())
				b.Shop.Put(shop.Order{ID: order, Customer: "alice", Status: "delivered", Paid: 1})
				action, err := l.agent.Load().Submit(b.T.Context(), testbed.Refund(order, 1))
				if err != nil || action.Status != proviso.Succeeded || action.Receipt == "" {
					b.T.Errorf("under load: %+v, %v", action, err)
					return
				}
				l.latest.Store(action)
				l.done[worker].Add(1)
			}
		})
	}
	return l
}

// turn waits until every request that is under way has ended and more have
// followed, and returns the latest.
func (l *refundLoad) turn() *proviso.Action {
	for worker := range l.done {
		target := l.done[worker].Load() + 2
		testbed.Eventually(l.b.T, "the load goes on", func() bool { return l.b.T.Failed() || l.done[worker].Load() >= target })
	}
	if l.b.T.Failed() {
		l.b.T.FailNow()
	}
	return l.latest.Load()
}

func (l *refundLoad) stop() (made int) {
	l.stopped.Store(true)
	l.workers.Wait()
	for worker := range l.done {
		made += int(l.done[worker].Load())
	}
	return made
}
