// Package permitproxy is a reverse proxy that checks permits for a target that
// cannot check them itself.
package permitproxy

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

// Config describes the target behind a proxy.
type Config struct {
	// Target is its origin, such as http://127.0.0.1:3000.
	Target string
	// Reads are the [http.ServeMux] patterns that pass with no permit.
	Reads []string
	// Permits needs no Store: the proxy has its own.
	Permits permit.Config
	Log     *slog.Logger
}

// unbound are the headers that would let a request do other than what its
// method and path say. No permit covers them, so they are dropped.
var unbound = []string{
	"X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url", "Upgrade", "Connection",
}

type proxy struct {
	verifier       *permit.Verifier
	reads          *http.ServeMux
	reader, writer *httputil.ReverseProxy
	log            *slog.Logger
	started        time.Time
}

// New returns the proxy. Used permits are remembered in memory, so it refuses
// those issued before it started, which an earlier proxy may have let through.
// Since permits are dated in whole seconds, New waits for the next one.
func New(ctx context.Context, c Config) (http.Handler, error) {
	target, err := url.Parse(c.Target)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" ||
		strings.Trim(target.Path, "/")+target.RawQuery != "" || target.User != nil {
		return nil, errors.New("the target must be an origin with no path, such as http://127.0.0.1:3000")
	}
	p := &proxy{reads: http.NewServeMux(), log: c.Log, started: time.Now().Truncate(time.Second).Add(time.Second)}
	// Telling a retry from a first send is the target's job, by its idempotency key.
	c.Permits.Store, c.Permits.RetryWindow = new(permit.MemoryStore), time.Minute
	if p.verifier, err = permit.New(c.Permits); err != nil {
		return nil, err
	}
	p.reader, p.writer = p.forwarder(target, true), p.forwarder(target, false)
	for _, pattern := range c.Reads {
		if err := p.addRead(pattern); err != nil {
			return nil, err
		}
	}
	select {
	case <-time.After(time.Until(p.started)):
		return p, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *proxy) addRead(pattern string) (err error) {
	defer func() { // ServeMux has no other way to report a bad pattern
		if fault := recover(); fault != nil {
			err = fmt.Errorf("read route %q is malformed, or overlaps another", pattern)
		}
	}()
	if method, path, _ := strings.Cut(pattern, " "); method != strings.ToUpper(method) || !strings.HasPrefix(path, "/") {
		return fmt.Errorf(`read route %q must be a method and a path, such as "POST /search"`, pattern)
	}
	p.reads.Handle(pattern, p.reader)
	return nil
}

// forwarder passes on requests as they came. Writes get a connection each: net/http
// may resend a request when a reused connection dies.
func (p *proxy) forwarder(target *url.URL, reads bool) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: !reads, DisableCompression: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute},
		ErrorLog:  slog.NewLogLogger(p.log.Handler(), slog.LevelError),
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

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get(permit.Header) == "" && p.isRead(r) {
		p.reader.ServeHTTP(w, r)
		return
	}
	granted, err := p.verifier.Verify(r)
	if err == nil && granted.IssuedAt.Before(p.started) {
		err = &permit.Error{Status: http.StatusUnauthorized, Code: "expired", Detail: "the permit was issued before this proxy started"}
	}
	if err == nil {
		p.writer.ServeHTTP(w, r)
		return
	}
	p.log.Warn("refused", "method", r.Method, "path", r.URL.Path, "from", r.RemoteAddr, "why", err)
	refusal, _ := errors.AsType[*permit.Error](err) // Verify returns no other
	refusal.ServeHTTP(w, r)
}

// isRead refuses to vouch for a path that the target might resolve to another.
func (p *proxy) isRead(r *http.Request) bool {
	handler, _ := p.reads.Handler(r)
	return handler == p.reader && !strings.Contains(r.URL.Path, "/..") && !strings.Contains(r.URL.Path, `\..`)
}
