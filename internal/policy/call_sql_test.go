package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/proviso/proviso/internal/config"
)

func TestFaultsInCallsAndUpstreamsAreNamed(t *testing.T) {
	const db, server = "{sql: {file: a.db}}", "{mcp: {command: [server]}}"
	for _, c := range [][4]string{
		{db, "write", `sql: "DELETE FROM t WHERE sku = :sku"`, "call.max_rows: a write says how many rows"},
		{db, "read", `sql: "DELETE FROM t"`, "say kind: write"},
		{db, "write", `sql: "SELECT wipe()", one_row: true`, "only their rows can be counted"},
		{db, "read", `sql: "SELECT :skuu"`, `:skuu is neither an input field nor under arguments; did you mean "sku"`},
		{db, "read", `sql: "SELECT :sku", arguments: {owner: user.id}`, "call.arguments.owner: the statement has no such parameter"},
		{db, "read", `sql: "SELECT 1", max_rows: 0`, "expected 1 to"},
		{db, "read", `sql: "SELECT 1", method: GET`, "call.method: the upstream is a database"},
		{server, "read", `tool: t, sql: "SELECT 1"`, "call.sql: the upstream is an MCP server"},
		{server, "read", `arguments: {}`, "needs a tool"},
		{"{http: {url: 'http://a'}}", "read", `method: GET, path: /, tool: t`, "call.tool: the upstream is an HTTP API"},
		{"{http: {url: 'http://a'}, sql: {file: a.db}}", "read", `sql: "SELECT 1"`, "exactly one of http, mcp and sql"},
		{"{mcp: {command: [server], headers: {A: b}}}", "read", `tool: t`, "mcp.headers: this is for a server over HTTP"},
		{"{mcp: {url: 'http://a', headers: {authorization: b}, token_file: {path: c}}}", "read", `tool: t`, "already sets this header"},
		{"{sql: {url: 'mysql://a'}}", "read", `sql: "SELECT 1"`, "expected postgres://"},
		{"{sql: {file: a.db, exactly_once: {table: 'a; b'}}}", "read", `sql: "SELECT 1"`, "expected a plain name"},
	} {
		text := fmt.Sprintf("version: 1\nupstreams: {u: %s}\ncapabilities:\n  c: {kind: %s, input: {properties: {sku: {}}}, call: {upstream: u, %s}}", c[0], c[1], c[2])
		cfg, err := config.Parse("p.yaml", []byte(text), config.UseAll)
		if err == nil {
			_, err = Compile(cfg)
		}
		if err == nil || !strings.Contains(err.Error(), c[3]) {
			t.Errorf("%s\ngave %v\nwant %s", text, err, c[3])
		}
	}
}
