// Package console is the web console: pages for people, rendered on the server.
// It decides nothing. Each page asks the gateway, as the person signed in.
//
// A page is a file here with its handlers, a file in templates/ that defines
// "main", and its lines in [Console.Route].
package console

import (
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/gateway"
	"github.com/proviso/proviso/internal/runs"
	"github.com/proviso/proviso/internal/store"
)

// A Console serves the pages.
type Console struct {
	gateway *gateway.Gateway
	store   *store.Store
	runs    *runs.Runner
	log     *slog.Logger
	config  atomic.Pointer[config.Config]
	origins http.CrossOriginProtection
	// endpoints holds each issuer's discovery, by its URL.
	endpoints sync.Map
	crowd     crowd
}

// New returns a console. It needs [Console.Configure] before its first request.
func New(g *gateway.Gateway, runner *runs.Runner, log *slog.Logger) *Console {
	return &Console{gateway: g, store: g.Store(), runs: runner, log: log}
}

// Configure puts a configuration in force.
func (c *Console) Configure(cfg *config.Config) { c.config.Store(cfg) }

// Route passes each of the console's routes to add. No GET changes anything.
func (c *Console) Route(add func(pattern string, handle func(http.ResponseWriter, *http.Request) error)) {
	open := func(pattern string, h handler) { add(pattern, c.serve(h)) }
	page := func(pattern string, h handler) { open(pattern, c.signedIn(h)) }

	open("GET /assets/{name}", serveAsset)
	open("GET /sign-in", c.signInPage)
	open("POST /sign-in", c.signInWithToken)
	open("GET /sign-in/link", c.linkPage)
	open("POST /sign-in/link", c.signInWithLink)
	open("GET /sign-in/issuer", c.leaveForIssuer)
	open("GET /sign-in/callback", c.callbackPage)
	open("POST /sign-in/callback", c.signInWithCode)
	page("POST /sign-out", c.signOut)

	page("GET /{$}", c.inbox)
	page("GET /unknown", c.unknown)
	page("GET /actions/{id}", c.action)
	page("POST /actions/{id}/approve", c.approve)
	page("POST /actions/{id}/reject", c.reject)
	page("POST /actions/{id}/resolve", c.resolve)
	page("POST /actions/{id}/look-up", c.lookUp)
	page("GET /activity", c.activity)
	page("GET /activity.csv", c.export)
	page("GET /runs", oversight(c.runList))
	page("GET /runs/{id}", c.run)
	page("GET /runs/{id}/plan", c.plan)
	page("POST /runs/{id}/approve", c.decidePlan(c.runs.Approve))
	page("POST /runs/{id}/reject", c.decidePlan(c.runs.Reject))
	page("GET /runs/{id}/undo", c.previewUndo)
	page("POST /runs/{id}/undo", c.undo)
	page("GET /actions/{id}/undo", c.previewUndo)
	page("POST /actions/{id}/undo", c.undo)
	page("GET /overview", oversight(c.overview))
	page("GET /agents", oversight(c.agents))
	page("POST /agents/revoke", c.revoke)
	page("POST /agents/pause", c.setPaused(true))
	page("POST /agents/resume", c.setPaused(false))
}
