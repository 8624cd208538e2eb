// Package call describes what is sent to an upstream, and encodes it.
package call

import "github.com/go-json-experiment/json"

// A Request is one call to an upstream, without its credentials. It is stored
// with its action, so that a retry sends the very bytes that were decided on.
type Request struct {
	Upstream    string            `json:"upstream,omitempty"`
	Method      string            `json:"method,omitempty"`
	Path        string            `json:"path,omitempty"` // escaped path and query
	Header      map[string]string `json:"header,omitempty"`
	ContentType string            `json:"content_type,omitempty"`
	Body        string            `json:"body,omitempty"`
}

// Key is the same for two requests exactly when they send the same thing.
func (r Request) Key() string {
	key, _ := json.Marshal(r, json.Deterministic(true)) // its text comes from parsed JSON, so it is valid
	return string(key)
}
