package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/proviso/proviso/internal/call"
	"github.com/proviso/proviso/internal/config"
)

type httpUpstream struct {
	cfg       *config.HTTPUpstream
	base      string
	secrets   *strings.Replacer
	transport *http.Transport // used bare, so no redirect is ever followed
}

func newHTTP(cfg *config.HTTPUpstream) (*httpUpstream, error) {
	var secrets []string
	for _, value := range cfg.Headers {
		if secret := value[strings.LastIndexByte(value, ' ')+1:]; len(secret) >= 8 {
			secrets = append(secrets, secret, "[redacted]")
		}
	}
	return &httpUpstream{cfg: cfg, base: strings.TrimRight(cfg.URL, "/"), secrets: strings.NewReplacer(secrets...), transport: newTransport()}, nil
}

func (u *httpUpstream) Timeout() time.Duration { return u.cfg.Timeout }

func (u *httpUpstream) Deduplicates() time.Duration {
	if u.cfg.Idempotency == nil {
		return 0
	}
	return u.cfg.Idempotency.For
}

func (u *httpUpstream) Close() error {
	u.transport.CloseIdleConnections()
	return nil
}

func (u *httpUpstream) Do(ctx context.Context, c call.Request, write *Write) Reply {
	ctx, sent := watchWire(ctx)
	req, err := u.request(ctx, c, write)
	if err != nil {
		return Reply{Outcome: Unsent, Summary: "the request could not be prepared", Detail: u.describe(err)}
	}
	resp, err := u.transport.RoundTrip(req)
	switch {
	case err == nil:
		defer resp.Body.Close()
		return u.reply(resp)
	case !sent():
		return Reply{Outcome: Unsent, Summary: "the upstream could not be reached", Detail: u.describe(err)}
	case ctx.Err() != nil:
		return Reply{Summary: "the upstream did not answer in time"}
	}
	return Reply{Summary: "the connection to the upstream broke before it answered", Detail: u.describe(err)}
}

func (u *httpUpstream) request(ctx context.Context, c call.Request, write *Write) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, c.Method, u.base+c.Path, strings.NewReader(c.Body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json, */*;q=0.5")
	req.Header.Set("User-Agent", "proviso")
	if c.ContentType != "" {
		req.Header.Set("Content-Type", c.ContentType)
	}
	for _, headers := range []map[string]string{c.Header, u.cfg.Headers} { // the operator's win
		for name, value := range headers {
			req.Header.Set(name, value)
		}
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(req.Header))
	if write == nil {
		return req, nil
	}
	permit, err := write.Permit(c.Method, req.URL.RequestURI(), []byte(c.Body))
	if err != nil {
		return nil, fmt.Errorf("signing the permit: %w", err)
	}
	req.Header.Set("Proviso-Permit", permit)
	req.Header.Set("Idempotency-Key", write.Action)
	if u.cfg.Idempotency != nil {
		req.Header.Set(u.cfg.Idempotency.Header, write.Action)
	}
	forbidResend(req)
	return req, nil
}

func (u *httpUpstream) reply(resp *http.Response) Reply {
	data, err := io.ReadAll(io.LimitReader(resp.Body, MaxReply+1))
	text, status := u.secrets.Replace(string(data)), resp.StatusCode
	if status/100 == 2 {
		switch {
		case err != nil:
			return Reply{Outcome: Applied, Summary: "the upstream's reply was cut short", Detail: u.describe(err)}
		case len(data) > MaxReply:
			return Reply{Outcome: Applied, Summary: fmt.Sprintf("the upstream's reply is larger than the limit of %d MiB", MaxReply>>20)}
		}
		return Reply{Outcome: Applied, Body: asJSON([]byte(text), resp.Header.Get("Content-Type"))}
	}
	reply := Reply{
		Summary: strings.TrimSpace(fmt.Sprintf("the upstream answered %d %s", status, http.StatusText(status))),
		Detail:  strings.ToValidUTF8(fmt.Sprintf("%.500s", text), "?"),
	}
	switch {
	case status == http.StatusNotFound, status == http.StatusGone:
		reply.Outcome = Missing
	case status/100 == 4 && status != http.StatusRequestTimeout:
		reply.Outcome = Refused
	}
	return reply
}

// describe leaves out the URL, which may hold a credential.
func (u *httpUpstream) describe(err error) string {
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	return strings.ToValidUTF8(u.secrets.Replace(err.Error()), "?")
}
