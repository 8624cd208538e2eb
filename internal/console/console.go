// Package console is the web console: pages for people, rendered on the server.
// It decides nothing. Each page asks the gateway, as the person signed in.
//
// A page is a file here with its handlers, a file in templates/ that defines
// "main", and its lines in [Console.Route].
package console

import (
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/gateway"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/runs"
	"github.com/proviso/proviso/internal/store"
)

const (
	// maxForm leaves room for an issuer's longest token.
	maxForm      = 64 << 10
	formPatience = 30 * time.Second

	securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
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

// A visit is one request. Its session is nil before sign-in.
type visit struct {
	*http.Request
	w http.ResponseWriter
	*session
}

type handler func(*visit) error

// serve does what every request needs, and answers an error with a page.
func (c *Console) serve(h handler) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		header := w.Header()
		header.Set("Content-Security-Policy", securityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		v := &visit{Request: r, w: w}
		err := c.readForm(v)
		if err == nil {
			err = h(v)
		}
		if err == nil {
			return nil
		}
		status, why := c.refusal(v, err)
		return c.render(v, "error", view{Status: status, Title: http.StatusText(status), Data: why})
	}
}

// refusal gives an error's status, and what a person may be told of it.
func (c *Console) refusal(v *visit, err error) (status int, why string) {
	p, known := problem.From(err)
	if known {
		return p.Status, p.Detail
	}
	if v.Context().Err() == nil {
		c.log.Error("a page of the console failed", "route", v.Pattern, "error", err)
	}
	return p.Status, "The gateway could not complete this. Look at how things stand before you try again; its log has the cause."
}

func (c *Console) readForm(v *visit) error {
	if c.origins.Check(v.Request) != nil {
		return errForged
	}
	if v.Method == http.MethodPost {
		control := http.NewResponseController(v.w)
		_ = control.SetReadDeadline(time.Now().Add(formPatience))
		defer func() { _ = control.SetReadDeadline(time.Time{}) }()
		v.Body = http.MaxBytesReader(v.w, v.Body, maxForm)
	}
	err := v.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return problem.New(http.StatusRequestEntityTooLarge, "too_large", "The form is larger than the limit of %d KiB.", maxForm>>10)
	} else if err != nil {
		return invalid("The address or the form could not be read.")
	}
	for _, values := range v.Form {
		if !utf8.ValidString(values[0]) || strings.ContainsRune(values[0], 0) {
			return invalid("The address or the form holds something that is not text.")
		}
	}
	return nil
}

func invalid(format string, args ...any) error {
	return problem.New(http.StatusBadRequest, "invalid_request", format, args...)
}

// oversight keeps a page about the whole gateway for those who may see all of it.
func oversight(h handler) handler {
	return func(v *visit) error {
		if !v.Oversees() {
			return problem.New(http.StatusForbidden, "forbidden", "This page is for people with the admin or auditor role.")
		}
		return h(v)
	}
}

// Oversees reports whether the person may see everything.
func (s *session) Oversees() bool { return s.caller.Holds(identity.Admin, identity.Auditor) }

// Admin reports whether the person may revoke, pause and resolve.
func (s *session) Admin() bool { return s.caller.Holds(identity.Admin) }

func (v *visit) redirect(to string) error {
	v.w.Header().Set("Location", to)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// link is a path with a query, given as names and values. Empty values are left out.
func link(path string, query url.Values, pairs ...string) string {
	kept := url.Values{}
	for name := range query {
		kept.Set(name, query.Get(name))
	}
	for i := 0; i < len(pairs); i += 2 {
		kept.Set(pairs[i], pairs[i+1])
	}
	for name := range kept {
		if kept.Get(name) == "" {
			kept.Del(name)
		}
	}
	return strings.TrimSuffix(path+"?"+kept.Encode(), "?")
}
