//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/shop"
)

// Neighbouring intents share orders, and orders share a group's limit, so that
// concurrent requests press on every bound.
const ordersPerGroup, intentsPerGroup = 8, 40

// An intent is one thing that an agent means to do, however often it asks.
type intent struct {
	*run
	n      int64
	random *rand.Rand
}

func (r *run) clients(creds proviso.Credentials) (clients []*proviso.Client) {
	for _, rep := range r.replicas {
		client, _ := proviso.NewClient("http://"+rep.address, creds) // both are well formed
		client.HTTPClient = &http.Client{Timeout: 3 * time.Second, Transport: transport}
		clients = append(clients, client)
	}
	return clients
}

var transport = &http.Transport{MaxIdleConnsPerHost: 2 * workers}

// insist calls any replica, blindly, until it gets an answer that is final, or
// has had enough. A client that gives up has learnt nothing.
func insist[T any](ctx context.Context, clients []*proviso.Client, call func(*proviso.Client) (*T, error)) (answer *T, err error) {
	for try := 0; try < 40 && ctx.Err() == nil; try++ {
		answer, err = call(clients[rand.IntN(len(clients))])
		if p, ok := errors.AsType[*proviso.Problem](err); err == nil || ok && (p.RetryAfter == 0 || p.Code == "resource_blocked") {
			break
		}
		time.Sleep(time.Duration(try+1) * 5 * time.Millisecond)
	}
	return answer, err
}

// twice makes a call two times at once.
func twice(call func()) {
	var group sync.WaitGroup
	group.Go(call)
	call()
	group.Wait()
}

func (r *run) request(ctx context.Context, n int64) {
	in := &intent{r, n, rand.New(rand.NewPCG(r.Seed, uint64(n)))}
	kind, do := "refund with a key", func(ctx context.Context) { in.refund(ctx, true) }
	switch roll := in.random.IntN(1000); {
	case roll < 3:
		kind, do = "revocation", in.revocation
	case roll < 25:
		kind, do = "script", in.script
	case roll < 45:
		kind, do = "plan", in.plan
	case roll < 120:
		kind, do = "large refund", in.large
	case roll < 400:
		kind, do = "refund with no key", func(ctx context.Context) { in.refund(ctx, false) }
	}
	r.note(func() { r.report.Requests[kind]++ })
	do(ctx)
}

// newRefund is one of the intent's refunds, of about so many cents. Its reason
// is unique, which is how the judge would see it paid twice.
func (in *intent) newRefund(part int, cents int64) proviso.ActionRequest {
	group := in.n / intentsPerGroup
	family := []string{"orders", "safe"}[group%2]
	in.note(func() {
		for ; in.stocked <= group; in.stocked++ {
			for i := range ordersPerGroup {
				order := shop.Order{ID: fmt.Sprintf("g%d-%d", in.stocked, i), Customer: "alice", Status: "delivered", Paid: orderPaid}
				in.target.naive.Put(order)
				in.target.safe.Put(order)
			}
		}
	})
	return proviso.ActionRequest{Capability: family + ".refund", Input: map[string]any{
		"order_id": fmt.Sprintf("g%d-%d", group, in.random.IntN(ordersPerGroup)),
		"cents":    cents/200*200 + in.n%intentsPerGroup*4 + int64(part), // no two in a group are duplicates
		"reason":   fmt.Sprintf("%d.%d", in.n, part),
	}}
}

func reasonOf(req proviso.ActionRequest) string { return req.Input.(map[string]any)["reason"].(string) }

// heard records what a client was told. An action that has ended must never be
// heard of differently.
func (r *run) heard(id string, status proviso.Status) {
	var before proviso.Status
	r.note(func() {
		if before = r.answered[id]; before == "" || before.Open() {
			r.answered[id] = status
		}
	})
	if before != "" && !before.Open() && !status.Open() && before != status {
		r.fail("%s was answered as %s and as %s", id, before, status)
	}
}

func (r *run) act(ctx context.Context, clients []*proviso.Client, call func(*proviso.Client) (*proviso.Action, error)) *proviso.Action {
	a, err := insist(ctx, clients, call)
	if a != nil {
		r.heard(a.ID, a.Status)
	} else if p, ok := errors.AsType[*proviso.Problem](err); ok && (p.Status == http.StatusBadRequest || p.Status == http.StatusNotFound || p.Code == "idempotency_key_reused") {
		r.fail("an unexpected refusal: %w", err)
	}
	return a
}

func (r *run) submit(ctx context.Context, clients []*proviso.Client, req proviso.ActionRequest) *proviso.Action {
	return r.act(ctx, clients, func(c *proviso.Client) (*proviso.Action, error) { return c.Submit(ctx, req) })
}

func (in *intent) refund(ctx context.Context, keyed bool) {
	req := in.newRefund(0, 200+in.random.Int64N(1200))
	if keyed {
		req.IdempotencyKey = reasonOf(req)
	}
	if in.random.IntN(10) == 0 {
		twice(func() { in.submit(ctx, in.agent, req) })
	}
	if a := in.submit(ctx, in.agent, req); a != nil && a.Status == proviso.Pending && in.random.IntN(3) == 0 {
		in.approve(ctx, a.ID)
	}
}

func (in *intent) large(ctx context.Context) {
	req := in.newRefund(0, 5000+in.random.Int64N(3000))
	req.IdempotencyKey = reasonOf(req)
	a := in.submit(ctx, in.agent, req)
	switch {
	case a == nil || a.Status != proviso.Pending:
	case in.random.IntN(4) == 0:
		in.note(func() { in.forbidden[reasonOf(req)] = true })
		in.act(ctx, in.mia, func(c *proviso.Client) (*proviso.Action, error) { return c.Reject(ctx, a.ID, "", "") })
	default:
		twice(func() { in.approve(ctx, a.ID) })
	}
}

// approve looks at an action and says yes, again if it has changed meanwhile.
func (r *run) approve(ctx context.Context, id string) {
	r.note(func() { r.approved[id] = true })
	for range 3 {
		seen := r.act(ctx, r.mia, func(c *proviso.Client) (*proviso.Action, error) { return c.Action(ctx, id) })
		if seen == nil || seen.Status != proviso.Pending {
			return
		}
		if r.act(ctx, r.mia, func(c *proviso.Client) (*proviso.Action, error) { return c.Approve(ctx, id, seen.Digest, "") }) != nil {
			return
		}
	}
}

// revocation leaves a refund waiting, revokes its key, and tries to go on.
func (in *intent) revocation(ctx context.Context) {
	creds, keyID, err := in.site.Agent(ctx, in.alice)
	if err != nil {
		return // the database is down
	}
	agent, waiting, late := in.clients(creds), in.newRefund(0, 6000), in.newRefund(1, 200)
	held := in.submit(ctx, agent, waiting)
	if identity.Revoke(ctx, in.site.Store, keyID) != nil {
		return
	}
	in.note(func() { in.forbidden[reasonOf(waiting)], in.forbidden[reasonOf(late)] = true, true })
	in.submit(ctx, agent, late)
	if held != nil && held.Status == proviso.Pending {
		in.approve(ctx, held.ID)
	}
}

// script makes three refunds in one run, the second large enough to pause it.
func (in *intent) script(ctx context.Context) {
	req := proviso.RunRequest{IdempotencyKey: fmt.Sprint("run ", in.n)}
	for part, cents := range []int64{400, 5200, 400} {
		refund := in.newRefund(part, cents)
		input, _ := json.Marshal(refund.Input)
		req.Code += fmt.Sprintf("try { await api.%s(%s) } catch (e) { console.log(e.code) }\n", refund.Capability, input)
	}
	in.note(func() { in.scripts = append(in.scripts, req) })
	in.advance(ctx, req)
}

// advance starts a script or asks after it, approves what it waits for, and
// reports whether it has ended. One that is held up is left for later.
func (r *run) advance(ctx context.Context, req proviso.RunRequest) bool {
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	script, err := insist(brief, r.agent, func(c *proviso.Client) (*proviso.Run, error) { return c.StartRun(brief, req) })
	if script == nil || err != nil {
		return false
	}
	if script.Plan != nil && !script.Plan.ExpiresAt.IsZero() {
		r.review(ctx, req, script)
	}
	for _, a := range script.Actions {
		if r.heard(a.ID, a.Status); a.Status == proviso.Pending {
			r.approve(ctx, a.ID)
		}
	}
	if script.Plan != nil && script.Ended() {
		r.note(func() { r.plans[script.ID] = script.Status })
	}
	return script.Ended()
}
