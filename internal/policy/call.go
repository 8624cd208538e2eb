package policy

import (
	"github.com/proviso/proviso/internal/call"
	"github.com/proviso/proviso/internal/config"
)

// A callForm makes the request for one kind of upstream.
type callForm interface {
	// checkInput refuses, in words for the agent, a valid input that could never be sent.
	checkInput(input map[string]any) error
	// render builds the request, all but its Upstream. Of its errors the agent
	// sees only a plainError.
	render(s *scope) (call.Request, error)
	// uses lists what the call's expressions read, as expr.uses does.
	uses() [][]string
}

// compileCall picks the form from the call's own keys: a restored policy has
// no upstreams to ask.
func compileCall(source *config.Capability, e *env, at config.Place) callForm {
	if source.Call.Tool != "" {
		return compileToolCall(source, e, at)
	}
	if source.Pinned != nil {
		at.Errorf("pinned is for a call to an MCP tool; remove it")
	}
	if source.Call.SQL != "" {
		return compileSQLCall(source, e, at)
	}
	return compileHTTPCall(source.Call.HTTPCall, e, at)
}

func (c *Capability) render(s *scope) (call.Request, error) {
	req, err := c.call.render(s)
	req.Upstream = c.Upstream
	return req, err
}
