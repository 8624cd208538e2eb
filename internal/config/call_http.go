package config

import (
	"net/http"
	"slices"
	"strings"

	"github.com/proviso/proviso/internal/schema"
)

// HTTPCall holds the keys of a call to an HTTP upstream.
type HTTPCall struct {
	Method      string              `json:"method,omitempty" enum:"GET,HEAD,POST,PUT,PATCH,DELETE,OPTIONS" doc:"The HTTP method."`
	Path        string              `json:"path,omitempty" doc:"The path. Each {field} is filled from the input, as one escaped segment."`
	Query       map[string]Template `json:"query,omitzero" doc:"The query, as expressions. Default for GET and DELETE: the other input fields."`
	Headers     map[string]Template `json:"headers,omitzero" doc:"Headers, as expressions."`
	Body        Template            `json:"body,omitzero" doc:"The body, as a map of expressions or as one. Default for POST, PUT and PATCH: the other input fields."`
	Encoding    string              `json:"encoding,omitempty" enum:"json,form,text" doc:"How the body is written. Default: json."`
	ContentType string              `json:"content_type,omitempty" doc:"The body's media type, where it is not the encoding's usual one."`
	Styles      map[string]string   `json:"styles,omitempty" enum:"comma,space,pipe,deep,flat,json" doc:"How a list or an object is written in the query or a form, by name."`
}

var transportHeaders = []string{"Connection", "Content-Length", "Content-Type", "Host", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}

// ReservedHeader reports whether only the gateway may set a header.
func ReservedHeader(name string) bool {
	name = http.CanonicalHeaderKey(name)
	return strings.HasPrefix(name, "Proviso-") || slices.Contains(transportHeaders, name)
}

func (c *HTTPCall) check(upstream *HTTPUpstream, at Place) {
	if c.Method == "" {
		at.Key("method").Errorf("an HTTP call needs a method; add one, such as method: GET")
	}
	if c.Path == "" {
		at.Key("path").Errorf(`an HTTP call needs a path; add one, such as path: "/orders/{order_id}"`)
	}
	if c.Body != nil && (c.Method == http.MethodGet || c.Method == http.MethodHead) {
		at.Key("body").Errorf("a %s has no body; use query", c.Method)
	}
	if c.ContentType != "" && !strings.Contains(c.ContentType, "/") {
		at.Key("content_type").Errorf("expected a media type, such as application/merge-patch+json")
	}
	c.checkHeaders(upstream, at.Key("headers"))
}

func (c *HTTPCall) checkHeaders(upstream *HTTPUpstream, at Place) {
	var taken []string
	if upstream != nil {
		taken = schema.Keys(upstream.Headers)
		if upstream.Idempotency != nil {
			taken = append(taken, upstream.Idempotency.Header)
		}
	}
	for _, name := range schema.Keys(c.Headers) {
		checkHeaderName(name, at.Key(name))
		if ReservedHeader(name) || slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(name, other) }) {
			at.Key(name).Errorf("this header is already set, by the gateway, the upstream or this call; remove it")
		}
		taken = append(taken, name)
	}
}
