package permit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/proviso/proviso/internal/jws"
)

// Header is the request header that carries a permit.
const Header = "Proviso-Permit"

// maxSkew is how far ahead of the target's clock the gateway's may run. Expiry
// gets no such grace: the gateway counts on a late request being refused when
// it concludes that a lost write was never applied.
const maxSkew = time.Minute

// Config describes a target. The first four fields are required.
type Config struct {
	// Gateway is the "name" in the gateway's configuration, and Upstream is
	// this target's name under "upstreams".
	Gateway, Upstream string
	Keys              *Keys
	// Store remembers used permits. Replicas of a target must share one.
	Store Store

	// Prefix is what a proxy in front of the target strips from each path.
	Prefix string
	// MaxBody is the longest body, in bytes. The default is 16 MiB.
	MaxBody int64
	// RetryWindow is how long an action is remembered, so that its retry is
	// known as one. The default is 24 hours.
	RetryWindow time.Duration
	// Now is the clock. The default is [time.Now].
	Now func() time.Time
}

// A Verifier checks the permits of one target. It is safe for concurrent use.
type Verifier struct{ config Config }

// New returns a verifier, or an error if c lacks a required field.
func New(c Config) (*Verifier, error) {
	if c.Gateway == "" || c.Upstream == "" || c.Keys == nil || c.Store == nil {
		return nil, errors.New("permit: Config needs Gateway, Upstream, Keys and Store")
	}
	if c.MaxBody < 0 || c.RetryWindow < 0 {
		return nil, errors.New("permit: MaxBody and RetryWindow cannot be negative")
	}
	c.MaxBody, c.RetryWindow = cmp.Or(c.MaxBody, 16<<20), cmp.Or(c.RetryWindow, 24*time.Hour)
	c.Prefix = strings.TrimSuffix(c.Prefix, "/")
	if c.Now == nil {
		c.Now = time.Now
	}
	return &Verifier{c}, nil
}

type contextKey struct{}

// FromContext returns the permit that [Verifier.Middleware] accepted, or nil.
func FromContext(ctx context.Context) *Permit {
	p, _ := ctx.Value(contextKey{}).(*Permit)
	return p
}

// Middleware lets through to next only the requests that [Verifier.Verify]
// accepts, whatever their method. It logs a failure of the keys or the store
// with [slog.Default].
func (v *Verifier) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, refusal := v.verify(r)
		if refusal == nil {
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), contextKey{}, p)))
			return
		}
		if refusal.Status == http.StatusServiceUnavailable {
			slog.ErrorContext(r.Context(), "cannot check a permit", "error", refusal)
		}
		refusal.ServeHTTP(w, r)
	})
}

// Verify checks the permit of r and spends it. It reads the body and puts it
// back. The error is an [*Error].
func (v *Verifier) Verify(r *http.Request) (*Permit, error) {
	p, refusal := v.verify(r)
	if refusal != nil {
		return nil, refusal
	}
	return p, nil
}

func (v *Verifier) verify(r *http.Request) (*Permit, *Error) {
	tokens := r.Header.Values(Header)
	if len(tokens) != 1 || tokens[0] == "" {
		return nil, refuse("missing", "the request needs one "+Header+" header: send it through the gateway")
	}
	var c jws.Permit
	key, refusal := v.config.Keys.open(r.Context(), tokens[0], jws.TypePermit, &c)
	if refusal != nil {
		return nil, refusal
	}
	if key.EndedBy(v.config.Now()) {
		return nil, refuse("ended_key", "the signing key was revoked or has expired")
	}
	if refusal := cmp.Or(v.checkClaims(&c, r), v.checkTime(&c)); refusal != nil {
		return nil, refusal
	}
	if refusal := v.checkBody(&c, r); refusal != nil {
		return nil, refusal
	}
	if refusal := v.checkTime(&c); refusal != nil { // the body may have been slow
		return nil, refusal
	}
	return v.spend(r.Context(), &c)
}

func (v *Verifier) checkClaims(c *jws.Permit, r *http.Request) *Error {
	path := r.RequestURI // as sent, whatever routers have since done to r.URL
	if !strings.HasPrefix(path, "/") {
		path = r.URL.RequestURI()
	}
	switch {
	case c.Action == "" || c.IssuedAt == 0 || c.Expiry == 0:
		return refuse("malformed", `a permit needs "jti", "iat" and "exp"`)
	case c.Gateway != v.config.Gateway:
		return refuse("wrong_gateway", fmt.Sprintf("the permit is from gateway %q", c.Gateway))
	case c.Upstream != v.config.Upstream:
		return refuse("wrong_upstream", fmt.Sprintf("the permit is for upstream %q", c.Upstream))
	case c.Method != r.Method:
		return refuse("wrong_method", "the permit is for the method "+c.Method)
	case c.Path != v.config.Prefix+path:
		return refuse("wrong_path", "the permit is for the path "+c.Path)
	}
	return nil
}

func (v *Verifier) checkTime(c *jws.Permit) *Error {
	switch now := v.config.Now(); {
	case now.Unix() >= c.Expiry:
		return refuse("expired", "the permit has expired")
	case now.Add(maxSkew).Unix() < c.IssuedAt:
		return refuse("not_yet_valid", "the permit is dated in the future: check the clocks")
	}
	return nil
}

func (v *Verifier) checkBody(c *jws.Permit, r *http.Request) *Error {
	var body []byte
	if r.Body != nil {
		var err error
		body, err = io.ReadAll(http.MaxBytesReader(nil, r.Body, v.config.MaxBody))
		if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return &Error{Status: http.StatusRequestEntityTooLarge, Code: "too_large", Detail: fmt.Sprintf("the body is longer than %d bytes", tooLarge.Limit)}
		} else if err != nil {
			return &Error{Status: http.StatusBadRequest, Code: "unreadable_body", Detail: "the body was cut short", cause: err}
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	if jws.Hash(body) != c.BodyHash {
		return refuse("wrong_body", "the body is not the one that the gateway permitted")
	}
	return nil
}

// spend records the permit and its action. A permit is known by its claims,
// not its text: anyone can turn an ECDSA signature into another valid one.
func (v *Verifier) spend(ctx context.Context, c *jws.Permit) (*Permit, *Error) {
	p := &Permit{Write: newWrite(c.Write), ExpiresAt: time.Unix(c.Expiry, 0)}
	request := jws.Hash([]byte(c.Method + " " + c.BodyHash + " " + c.Path))
	key := c.Action + "/" + strconv.FormatInt(c.IssuedAt, 10) + "/" + c.Nonce
	earlier, err := v.config.Store.Claim(ctx, key, request, p.ExpiresAt.Add(maxSkew))
	if err == nil && earlier != "" {
		return nil, refuse("reused", "the permit was already used")
	} else if err == nil {
		earlier, err = v.config.Store.Claim(ctx, c.Action, request, p.ExpiresAt.Add(v.config.RetryWindow))
	}
	if err != nil {
		return nil, unavailable("the record of used permits is out of reach", err)
	}
	if p.Retry = earlier != ""; p.Retry && earlier != request {
		return nil, refuse("reused", "the action was already used for another request")
	}
	return p, nil
}
