package config

import (
	"cmp"
	"net/url"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/proviso/proviso/internal/schema"
)

// Upstream is a system that the gateway calls.
type Upstream struct {
	HTTP *HTTPUpstream `json:"http" doc:"An HTTP API."`
}

// HTTPUpstream is an HTTP API.
type HTTPUpstream struct {
	URL         string            `json:"url" required:"true" doc:"The base URL, to which each call's path is added."`
	Headers     map[string]string `json:"headers" doc:"Sent with every call. Credentials belong here, taken from the environment."`
	Timeout     time.Duration     `json:"timeout" doc:"How long one call may take. Default: 10s."`
	Idempotency *Idempotency      `json:"idempotency" doc:"Set this only if the API really applies a repeated key once."`
}

// Idempotency declares that an upstream deduplicates, which makes a retry safe.
type Idempotency struct {
	Header string        `json:"header" doc:"The header that carries the key. Default: Idempotency-Key."`
	For    time.Duration `json:"for" required:"true" doc:"How long the API remembers a key."`
}

func (u *Upstream) check(_ *Config, at Place) {
	if u.HTTP == nil {
		at.Key("http").Errorf("an upstream needs a kind; add http: {url: ...}")
		return
	}
	u.HTTP.check(at.Key("http"))
}

// check repeats no value in its messages: any of them may hold a credential.
func (h *HTTPUpstream) check(at Place) {
	h.Timeout = cmp.Or(h.Timeout, 10*time.Second)
	base, err := url.Parse(h.URL)
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		at.Key("url").Errorf("expected a URL such as https://api.example.com/v1")
	case base.User != nil || base.RawQuery != "" || base.Fragment != "":
		at.Key("url").Errorf("a base URL has no user, query or fragment; put credentials under headers")
	}
	for _, name := range schema.Keys(h.Headers) {
		checkHeaderName(name, at.Key("headers").Key(name))
		if !httpguts.ValidHeaderFieldValue(h.Headers[name]) {
			at.Key("headers").Key(name).Errorf("the value holds a line break or other control character; remove it")
		}
	}
	if h.Idempotency != nil {
		h.Idempotency.Header = cmp.Or(h.Idempotency.Header, "Idempotency-Key")
		checkHeaderName(h.Idempotency.Header, at.Key("idempotency").Key("header"))
	}
}

func checkHeaderName(name string, at Place) {
	if !httpguts.ValidHeaderFieldName(name) {
		at.Errorf("not the name of a header; use letters, digits and dashes")
	}
}
