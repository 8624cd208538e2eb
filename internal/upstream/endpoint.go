package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/proviso/proviso/internal/config"
)

// An endpoint is one upstream's way onto the network. Its credentials and
// connections are shared with no other.
type endpoint struct {
	access    *config.Access
	tokens    tokenSource // nil if all credentials are static
	secrets   *secrets
	transport *http.Transport // used bare, so no redirect is ever followed
}

func newEndpoint(address string, access *config.Access, timeout time.Duration, log *slog.Logger) (*endpoint, error) {
	target, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("url is not valid")
	}
	e := &endpoint{access: access, secrets: newSecrets(log, access), transport: newTransport()}
	for name, value := range access.Headers {
		e.secrets.addNamed(name, value)
	}
	for name, values := range target.Query() {
		e.secrets.addNamed(name, values[0])
	}
	if access.TLS != nil {
		if target.Scheme != "https" {
			return nil, errors.New("tls is set, but the url is not https")
		}
		if e.transport.TLSClientConfig, err = clientTLS(access.TLS); err != nil {
			return nil, fmt.Errorf("tls: %w", err)
		}
	}
	if access.TokenFile != nil {
		e.tokens = secretFile(access.TokenFile.Path)
	} else if access.OAuth != nil {
		e.useOAuth(access.OAuth, target, timeout)
	}
	return e, nil
}

func (e *endpoint) useOAuth(cfg *config.OAuthClient, target *url.URL, timeout time.Duration) {
	e.secrets.add("client_secret", cfg.ClientSecret)
	e.secrets.add("client_secret", base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(cfg.ClientID)+":"+url.QueryEscape(cfg.ClientSecret))))
	transport := newTransport()
	transport.DisableKeepAlives = true
	if own := e.transport.TLSClientConfig; own != nil {
		if issuer, err := url.Parse(cfg.TokenURL); err == nil && issuer.Host == target.Host {
			transport.TLSClientConfig = own.Clone()
		}
	}
	e.tokens = newOAuthClient(cfg, transport, timeout)
}

func clientTLS(cfg *config.UpstreamTLS) (*tls.Config, error) {
	c := new(tls.Config)
	if cfg.CA != "" {
		pem, err := config.ReadFile(cfg.CA, 16<<20)
		if err != nil {
			return nil, err
		}
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", cfg.CA)
		}
	}
	if cfg.Cert == "" {
		return c, nil
	}
	c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		chain, chainErr := config.ReadFile(cfg.Cert, 1<<20)
		key, keyErr := config.ReadFile(cmp.Or(cfg.Key, cfg.Cert), 1<<20)
		pair, err := tls.X509KeyPair(chain, key)
		return &pair, cmp.Or(chainErr, keyErr, err)
	}
	_, err := c.GetClientCertificate(nil)
	return c, err
}

// send builds a request, adds the credentials and sends it. One that may be
// repeated is sent once more if its token was refused and there is a newer one.
func (e *endpoint) send(ctx context.Context, repeatable bool, build func(context.Context) (*http.Request, error)) (*http.Response, error) {
	if e.tokens == nil {
		return e.sendOnce(ctx, "", build)
	}
	token, err := e.token(ctx)
	if err != nil {
		return nil, err
	}
	resp, err := e.sendOnce(ctx, token, build)
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	if e.tokens.refused(token); repeatable {
		if fresh, err := e.token(ctx); err == nil && fresh != token {
			_ = resp.Body.Close()
			return e.sendOnce(ctx, fresh, build)
		}
	}
	return resp, nil
}

func (e *endpoint) token(ctx context.Context) (string, error) {
	token, err := e.tokens.token(ctx)
	if err != nil {
		return "", fail(Unsent, "the gateway could not get its credential for the upstream", err)
	}
	e.secrets.rotate(token)
	return token, nil
}

func (e *endpoint) sendOnce(ctx context.Context, token string, build func(context.Context) (*http.Request, error)) (*http.Response, error) {
	ctx, sent := watchWire(ctx)
	req, err := build(ctx)
	if err != nil {
		return nil, fail(Unsent, "the request could not be prepared", withoutURL(err))
	}
	if token != "" {
		if file := e.access.TokenFile; file == nil || file.Header == "" {
			token = "Bearer " + token
		}
		req.Header.Set(e.access.TokenHeader(), token)
	}
	resp, err := e.transport.RoundTrip(req)
	switch {
	case err == nil:
		return resp, nil
	case !sent():
		return nil, fail(Unsent, "the upstream could not be reached", withoutURL(err))
	}
	return nil, broken(ctx, withoutURL(err))
}

// newRequest starts a request with the given headers and then the operator's, which win.
func (e *endpoint) newRequest(ctx context.Context, method, address, body string, given map[string]string) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json, */*;q=0.5")
	req.Header.Set("User-Agent", "proviso")
	for _, headers := range []map[string]string{given, e.access.Headers} {
		for name, value := range headers {
			req.Header.Set(name, value)
		}
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(req.Header))
	return req, nil
}

// broken is the failure of a request that was sent and not answered.
func broken(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return errTimeout
	}
	return fail(Uncertain, "the connection to the upstream broke before it answered", cause)
}

// withoutURL leaves out what may hold a credential.
func withoutURL(err error) error {
	if inner, ok := errors.AsType[*url.Error](err); ok {
		return inner.Err
	}
	return err
}

// statusFailure reads a status that is not a success.
func statusFailure(status int, body []byte) *failure {
	f := &failure{Summary: strings.TrimSpace(fmt.Sprintf("the upstream answered %d %s", status, http.StatusText(status))), Detail: string(body)}
	if status/100 == 4 && status != http.StatusRequestTimeout {
		f.Outcome = Refused
	}
	return f
}

// readAtMost reads one byte past the limit, so that its caller can tell.
func readAtMost(r io.Reader, limit int64) ([]byte, error) {
	return io.ReadAll(io.LimitReader(r, limit+1))
}
