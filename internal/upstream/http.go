package upstream

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/proviso/proviso/internal/call"
	"github.com/proviso/proviso/internal/config"
)

type httpUpstream struct {
	*endpoint
	cfg  *config.HTTPUpstream
	base string
}

func newHTTP(cfg *config.HTTPUpstream, log *slog.Logger) (*httpUpstream, error) {
	e, err := newEndpoint(cfg.URL, &cfg.Access, cfg.Timeout, log)
	return &httpUpstream{endpoint: e, cfg: cfg, base: strings.TrimRight(cfg.URL, "/")}, err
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
	if c.Method == call.MethodTool || c.Method == call.MethodSQL {
		return u.secrets.reply(errOtherKind)
	}
	resp, err := u.send(ctx, write == nil, func(ctx context.Context) (*http.Request, error) { return u.request(ctx, c, write) })
	if err != nil {
		return u.secrets.reply(err)
	}
	defer resp.Body.Close()
	return u.reply(resp)
}

func (u *httpUpstream) request(ctx context.Context, c call.Request, write *Write) (*http.Request, error) {
	req, err := u.newRequest(ctx, c.Method, u.base+c.Path, c.Body, c.Header)
	if err != nil {
		return nil, err
	}
	if c.ContentType != "" && req.Header["Content-Type"] == nil {
		req.Header.Set("Content-Type", c.ContentType)
	}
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
	data, err := readAtMost(resp.Body, MaxReply)
	switch status := resp.StatusCode; {
	case status/100 != 2:
		f := statusFailure(status, data)
		if status == http.StatusNotFound || status == http.StatusGone {
			f.Outcome = Missing
		}
		return u.secrets.reply(f)
	case err != nil:
		return u.secrets.reply(fail(Applied, "the upstream's reply was cut short", withoutURL(err)))
	case len(data) > MaxReply:
		return Reply{Outcome: Applied, Summary: tooLarge}
	}
	return Reply{Outcome: Applied, Body: asJSON(u.secrets.scrub(data), u.secrets.text(resp.Header.Get("Content-Type")))}
}
