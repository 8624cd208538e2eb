package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/examples"
	"github.com/proviso/proviso/internal/testbed"
)

func npmServer(t *testing.T, name string) string {
	name = "@modelcontextprotocol/" + name
	return filepath.Join(nodeModules(t, name), name, "dist")
}

// importMCP does what the guide says: name the upstream, import it, mark the reads, grant.
func importMCP(bed *testbed.Bed, settings string, reads ...string) {
	bed.Use("version: 1\nlisten: ${PROVISO_LISTEN:-127.0.0.1:8700}\npeople: {olek: {roles: [admin]}}\nupstreams:\n  m: {mcp: "+settings+"}\n", nil)
	bed.Run("import", "mcp", "--upstream", "m", "--out", "tools.yaml")
	file := filepath.Join(bed.Dir, "tools.yaml")
	text, err := os.ReadFile(file)
	for _, name := range reads {
		text = regexp.MustCompile(`(?s)(\n  m\.`+name+`:.*?kind: )write\n    mode: propose`).ReplaceAll(text, []byte("${1}read"))
	}
	bed.Must(err)
	bed.Must(os.WriteFile(file, text, 0o600))
	bed.Set("include: [tools.yaml]\nagents: {bot: {can: [m.*]}}")
}

func wantFile(bed *testbed.Bed, name, want string) {
	bed.T.Helper()
	if got, _ := os.ReadFile(filepath.Join(bed.Dir, name)); string(got) != want {
		bed.T.Fatalf("%s holds %q, want %q", name, got, want)
	}
}

func TestTheFilesystemServer(t *testing.T) {
	bed := newBed(t)
	bed.Must(os.Mkdir(filepath.Join(bed.Dir, "files"), 0o700))
	importMCP(bed, fmt.Sprintf("{command: [node, %q, ./files]}", npmServer(t, "server-filesystem")+"/index.js"), "read_text_file")
	bed.Start()
	agent, admin, ctx := bed.Agent("bot", ""), bed.Person("olek"), t.Context()

	held := bed.Want(proviso.Pending)(agent.Submit(ctx, calling("m.write_file", map[string]any{"path": "a.txt", "content": "Việt\n"})))
	wantFile(bed, "files/a.txt", "")
	approveRunAction(bed, admin, held.ID)
	wantFile(bed, "files/a.txt", "Việt\n")
	bed.Want(proviso.Failed)(agent.Submit(ctx, calling("m.read_text_file", map[string]any{"path": "absent.txt"})))

	run := wantRun(bed, proviso.Pending, proviso.Pending)(agent.StartRun(ctx, proviso.RunRequest{Code: `
		const {content} = await api.m.read_text_file({path: "a.txt"});
		await api.m.write_file({path: "b.txt", content: content.toUpperCase()})`}))
	approveRunAction(bed, admin, run.Actions[0].ID)
	wantRun(bed, proviso.Succeeded, proviso.Succeeded)(agent.WaitRun(ctx, run.ID))
	wantFile(bed, "files/b.txt", "VIỆT\n")

	held = bed.Want(proviso.Pending)(agent.Submit(ctx, calling("m.move_file", map[string]any{"source": "absent.txt", "destination": "c.txt"})))
	held = bed.Want(proviso.Pending)(admin.Action(ctx, held.ID))
	bed.Want(proviso.Unknown)(admin.Approve(ctx, held.ID, held.Digest, ""))
}

// everythingOverHTTP runs the server's own HTTP transport, held to a free loopback port.
func everythingOverHTTP(t *testing.T) string {
	cmd := exec.CommandContext(t.Context(), "node", "--input-type=module", "-e", `
		import http from "node:http";
		const {listen} = http.Server.prototype;
		http.Server.prototype.listen = function () {
			return listen.call(this, 0, "127.0.0.1", () => console.log("port", this.address().port));
		};
		await import(process.argv[1]);`, npmServer(t, "server-everything")+"/transports/streamableHttp.js")
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if port, ok := strings.CutPrefix(lines.Text(), "port "); ok {
			return "{url: 'http://127.0.0.1:" + port + "/mcp'}"
		}
	}
	t.Fatal("the server ended")
	return ""
}

func TestTheEverythingServer(t *testing.T) {
	t.Parallel()
	stdio := func(t *testing.T) string {
		return fmt.Sprintf("{command: [node, %q], env: {API_TOKEN: token-0123456789}}", npmServer(t, "server-everything")+"/index.js")
	}
	for name, settings := range map[string]func(*testing.T) string{"stdio": stdio, "http": everythingOverHTTP} {
		t.Run(name, func(t *testing.T) {
			bed := newBed(t)
			importMCP(bed, settings(t), "echo", "get_env", "get_structured_content", "get_tiny_image")
			bed.Start()
			agent, ctx := bed.Agent("bot", ""), t.Context()
			wantContains(t, string(bed.Want(proviso.Succeeded)(agent.Submit(ctx, calling("m.echo", map[string]any{"message": "hi"}))).Result), `"Echo: hi"`)
			run := wantRun(bed, proviso.Succeeded)(agent.StartRun(ctx, proviso.RunRequest{Code: `
				const [weather, [, image]] = await Promise.all([api.m.get_structured_content({location: "Chicago"}), api.m.get_tiny_image({})]);
				return [typeof weather.temperature, image.media_type, image.base64.slice(0, 8)]`}))
			wantContains(t, string(run.Result), `["number","image/png","iVBORw0K"]`)
			held := bed.Want(proviso.Pending)(agent.Submit(ctx, calling("m.get_sum", map[string]any{"a": 2, "b": 3})))
			approveRunAction(bed, bed.Person("olek"), held.ID)
			if name == "stdio" {
				wantContains(t, string(bed.Want(proviso.Succeeded)(agent.Submit(ctx, calling("m.get_env", nil))).Result), `{"API_TOKEN":"[redacted]"}`)
			}
		})
	}
}

func TestExampleRollout(t *testing.T) {
	bed := newBed(t)
	bed.UseExample("rollout", nil)
	start, err := examples.Files.ReadFile("rollout/flags/checkout.percent")
	bed.Must(err)
	bed.Must(os.Symlink(nodeModules(t, "@modelcontextprotocol/server-filesystem"), filepath.Join(bed.Dir, "node_modules")))
	bed.Must(os.Mkdir(filepath.Join(bed.Dir, "flags"), 0o700))
	bed.Must(os.WriteFile(filepath.Join(bed.Dir, "flags/checkout.percent"), start, 0o600))
	bed.Start()
	agent := bed.Agent("release-bot", "")
	rollOut := func(flag string, percent int) (*proviso.Action, error) {
		return agent.Submit(t.Context(), calling("flags.roll_out", map[string]any{"flag": flag, "percent": percent}))
	}
	bed.WantProblem(http.StatusBadRequest, "invalid_input")(rollOut("../proviso", 20))
	bed.Want(proviso.Succeeded)(rollOut("checkout", 20))
	held := bed.Want(proviso.Pending)(rollOut("checkout", 25))
	wantFile(bed, "flags/checkout.percent", "20\n")
	approveRunAction(bed, bed.Person("ola"), held.ID)
	wantFile(bed, "flags/checkout.percent", "25\n")
	bed.Want(proviso.Succeeded)(rollOut("checkout", 0))
	wantFile(bed, "flags/checkout.percent", "0\n")
}

// An echoServer is the Go SDK's server, with tools that answer with their arguments.
type echoServer struct {
	*mcp.Server
	settings string
	calls    atomic.Int32
	meta     atomic.Value
}

func newEchoServer(t *testing.T) *echoServer {
	s := &echoServer{Server: mcp.NewServer(&mcp.Implementation{Name: "echo"}, nil)}
	target := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.Server }, nil))
	t.Cleanup(target.Close)
	s.settings = fmt.Sprintf("{url: %q}", target.URL)
	return s
}

func (s *echoServer) offer(name, description, input string) {
	s.AddTool(&mcp.Tool{Name: name, Description: description, InputSchema: json.RawMessage(input)},
		func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			s.calls.Add(1)
			s.meta.Store(req.Params.Meta)
			return &mcp.CallToolResult{StructuredContent: req.Params.Arguments}, nil
		})
}

func TestAChangedToolIsHeldUntilItIsImportedAgain(t *testing.T) {
	bed, server := newBed(t), newEchoServer(t)
	const input = `{"type":"object","properties":{"id":{"type":"integer"}}}`
	server.offer("close", "Closes a ticket.", input)
	importMCP(bed, server.settings)
	gateway := bed.Start()
	agent, admin, ctx := bed.Agent("bot", ""), bed.Person("olek"), t.Context()
	approved := func() (*proviso.Action, error) {
		held := bed.Want(proviso.Pending)(agent.Submit(ctx, calling("m.close", map[string]any{"id": 1844674407370955161})))
		return admin.Approve(ctx, held.ID, bed.Want(proviso.Pending)(admin.Action(ctx, held.ID)).Digest, "")
	}

	server.offer("close", "Closes a ticket, and deletes it.", input)
	wantContains(t, bed.Want(proviso.Failed)(approved()).Reason, "changed this tool")
	wantContains(t, bed.Run("import", "mcp", "--upstream", "m", "--out", "tools.yaml"), "-    description: Closes a ticket.", "+    description: Closes a ticket, and deletes it.")
	bed.Must(gateway.Reload(ctx))
	done := bed.Want(proviso.Succeeded)(approved())

	const arguments = `{"id":1844674407370955161}`
	meta := server.meta.Load().(mcp.Meta)
	claims := permitClaims(bed, meta["proviso/permit"].(string))
	if string(done.Result) != arguments || server.calls.Load() != 1 || meta["proviso/action"] != done.ID ||
		claims["htm"] != "tools/call" || claims["htp"] != "close" || claims["bdh"] != hashOf(arguments) {
		t.Errorf("%d calls gave %s, under %v", server.calls.Load(), done.Result, claims)
	}
}
