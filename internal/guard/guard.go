// Package guard is a reverse proxy that checks permits for a target that
// cannot check them itself.
package guard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/proviso/proviso/permit"
)

// Config describes the target behind a guard.
type Config struct {
	// Target is its origin, such as http://127.0.0.1:3000.
	Target string
	// Reads are the [http.ServeMux] patterns that pass with no permit.
	Reads []string
	// Permits needs no Store: the guard has its own.
	Permits permit.Config
	Log     *slog.Logger
}

// unbound are the headers that would let a request do other than what its
// method and path say. No permit covers them, so they are dropped.
var unbound = []string{
	"X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url", "Upgrade", "Connection",
}

type guard struct {
	verifier       *permit.Verifier
	reads          *http.ServeMux
	reader, writer *httputil.ReverseProxy
	log            *slog.Logger
	started        time.Time
}

// New returns the proxy. Used permits are remembered in memory, so it refuses
// those issued before it started, which an earlier guard may have let through.
// Since permits are dated in whole seconds, New waits for the next one.
func New(ctx context.Context, c Config) (http.Handler, error) {
	target, err := url.Parse(c.Target)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" ||
		strings.Trim(target.Path, "/")+target.RawQuery != "" || target.User != nil {
		return nil, errors.New("the target must be an origin with no path, such as http://127.0.0.1:3000")
	}
	g := &guard{reads: http.NewServeMux(), log: c.Log, started: time.Now().Truncate(time.Second).Add(time.Second)}
	// Telling a retry from a first send is the target's job, by its idempotency key.
	c.Permits.Store, c.Permits.RetryWindow = new(permit.MemoryStore), time.Minute
	if g.verifier, err = permit.New(c.Permits); err != nil {
		return nil, err
	}
	g.reader, g.writer = g.proxy(target, true), g.proxy(target, false)
	for _, pattern := range c.Reads {
		if err := g.addRead(pattern); err != nil {
			return nil, err
		}
	}
	select {
	case <-time.After(time.Until(g.started)):
		return g, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (g *guard) addRead(pattern string) (err error) {
	defer func() { // ServeMux has no other way to report a bad pattern
		if fault := recover(); fault != nil {
			err = fmt.Errorf("read route %q is malformed, or overlaps another", pattern)
		}
	}()
	if method, path, _ := strings.Cut(pattern, " "); method != strings.ToUpper(method) || !strings.HasPrefix(path, "/") {
		return fmt.Errorf(`read route %q must be a method and a path, such as "POST /search"`, pattern)
	}
	g.reads.Handle(pattern, g.reader)
	return nil
}

// proxy forwards requests as they came. Writes get a connection each: net/http
// may resend a request when a reused connection dies.
func (g *guard) proxy(target *url.URL, reads bool) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: !reads, DisableCompression: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute},
		ErrorLog:  slog.NewLogLogger(g.log.Handler(), slog.LevelError),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = target.Scheme, target.Host, ""
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			r.SetXForwarded()
			for name := range r.Out.Header { // CGI and its heirs read "_" as "-"
				plain := http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
				if plain == permit.Header || slices.Contains(unbound, plain) {
					delete(r.Out.Header, name)
				}
			}
			if !reads { // so the target can trust any permit that it sees
				r.Out.Header.Set(permit.Header, r.In.Header.Get(permit.Header))
			}
		},
	}
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get(permit.Header) == "" && g.isRead(r) {
		g.reader.ServeHTTP(w, r)
		return
	}
	p, err := g.verifier.Verify(r)
	if err == nil && p.IssuedAt.Before(g.started) {
		err = &permit.Error{Status: http.StatusUnauthorized, Code: "expired", Detail: "the permit was issued before this guard started"}
	}
	if err == nil {
		g.writer.ServeHTTP(w, r)
		return
	}
	g.log.Warn("refused", "method", r.Method, "path", r.URL.Path, "from", r.RemoteAddr, "why", err)
	refusal, _ := errors.AsType[*permit.Error](err) // Verify returns no other
	refusal.ServeHTTP(w, r)
}

// isRead refuses to vouch for a path that the target might resolve to another.
func (g *guard) isRead(r *http.Request) bool {
	handler, _ := g.reads.Handler(r)
	return handler == g.reader && !strings.Contains(r.URL.Path, "/..") && !strings.Contains(r.URL.Path, `\..`)
}
