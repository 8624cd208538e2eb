package config

import (
	"reflect"
	"strings"

	"github.com/proviso/proviso/internal/schema"
)

// maxRowLimit is the most that max_rows can be.
const maxRowLimit = 1_000_000

// Call says what a capability sends, and where.
type Call struct {
	Upstream string `json:"upstream" required:"true" doc:"The upstream to call."`
	HTTPCall
	Tool string `json:"tool,omitempty" doc:"For MCP: the tool's name."`
	SQLCall
	Arguments map[string]Template `json:"arguments,omitzero" doc:"A tool's arguments or a statement's parameters, as expressions. Default: the input fields."`
}

// SQLCall holds the keys of a call to a database.
type SQLCall struct {
	SQL     string `json:"sql,omitempty" doc:"One statement. Each :name is a bound parameter."`
	OneRow  bool   `json:"one_row,omitzero" doc:"The statement must read or change exactly one row, which is the result."`
	MaxRows *int   `json:"max_rows,omitzero" doc:"The most rows that it may read or change. Default for a read: 1000."`
}

func (c *Call) check(cfg *Config, at Place) {
	upstream := cfg.Upstreams[c.Upstream]
	switch {
	case upstream == nil:
		at.Key("upstream").Errorf("there is no upstream %s; %s", schema.Quote(c.Upstream), schema.Suggest(c.Upstream, schema.Keys(cfg.Upstreams)))
	case upstream.MCP != nil:
		refuseCallKeys(at, "an MCP server", Call{HTTPCall: c.HTTPCall, SQLCall: c.SQLCall})
		if c.Tool == "" {
			at.Key("tool").Errorf("a call to an MCP server needs a tool; add one, or run `proviso import mcp`")
		}
	case upstream.SQL != nil:
		refuseCallKeys(at, "a database", Call{HTTPCall: c.HTTPCall, Tool: c.Tool})
		c.SQLCall.check(at)
	default:
		refuseCallKeys(at, "an HTTP API", Call{Tool: c.Tool, SQLCall: c.SQLCall, Arguments: c.Arguments})
		c.HTTPCall.check(upstream.HTTP, at)
	}
}

// refuseCallKeys reports each key that is set in foreign.
func refuseCallKeys(at Place, kind string, foreign Call) {
	value, given := reflect.ValueOf(foreign), map[string]bool{}
	for key, field := range layoutOf(value.Type()).fields {
		given[key] = !value.FieldByIndex(field.index).IsZero()
	}
	refuseKeys(at, "the upstream is "+kind+", which has no use for this key; remove it", given)
}

func (c *SQLCall) check(at Place) {
	if strings.TrimSpace(c.SQL) == "" {
		at.Key("sql").Errorf("a call to a database needs a statement; add one, such as sql: SELECT name FROM products WHERE sku = :sku")
	}
	switch {
	case c.MaxRows == nil:
	case c.OneRow:
		at.Key("max_rows").Errorf("one_row already says how many; keep one")
	case *c.MaxRows < 1 || *c.MaxRows > maxRowLimit:
		at.Key("max_rows").Errorf("expected 1 to %d", maxRowLimit)
	}
}
