package mcpserver

import (
	stdjson "encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	searchPython = ` With language "python" they are Python stubs.`
	runPython    = ` With language "python" the code is Python, which may import the installed libraries and starts more slowly: ` +
		"`r = api.family.name(field=1); result = r[\"id\"]`. Its value is its variable result, and a call raises ApiError."
)

// withPython tells a model of Python only where the gateway offers it.
func (s *Server) withPython(plain *mcp.Tool, more string) *mcp.Tool {
	if !s.Runs.HasPython() {
		return plain
	}
	const properties = `"properties":{`
	tool := *plain
	tool.Description += more
	tool.InputSchema = stdjson.RawMessage(strings.Replace(string(plain.InputSchema.(stdjson.RawMessage)),
		properties, properties+`"language":{"type":"string","enum":["typescript","python"]},`, 1))
	return &tool
}
