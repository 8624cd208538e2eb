package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/issuer/issuertest"
	"github.com/proviso/proviso/internal/testbed"
)

func TestIssuersNameUsersAndApprovers(t *testing.T) {
	t.Parallel()
	idp, ctx := issuertest.StartFake(t), t.Context()
	b := testbed.New(t, "").Set(fmt.Sprintf("issuers: {corp: {url: %q, audience: proviso, approver_audience: approvals, clients: {chat: support-bot}}}", idp.URL))
	gateway := b.Start()
	key, _, _ := b.Key("support-bot")
	agentFor := func(token string) *proviso.Client { return b.Client(proviso.Credentials{Key: key, UserToken: token}) }
	bearer := func(token string) *proviso.Client { return b.Client(proviso.Credentials{Token: token}) }
	token := func(sub string, aud any, role string) string {
		return idp.Token(issuertest.Claims{"sub": sub, "aud": aud, "roles": []string{role}})
	}
	alice, mia := token("alice", "proviso", "customer"), token("mia", "approvals", "manager")
	b.Intercept(func(w http.ResponseWriter, r *http.Request, shop http.Handler) {
		if sent, _ := httputil.DumpRequest(r, true); strings.Contains(string(sent), alice[strings.LastIndex(alice, "."):]) {
			t.Errorf("the user's token was passed on: %s", sent)
		}
		shop.ServeHTTP(w, r)
	})

	idp.Down.Store(true)
	if p := b.WantProblem(503, "issuer_unavailable")(agentFor(alice).Capabilities(ctx)); p.RetryAfter == 0 {
		t.Error("no Retry-After")
	}
	idp.Down.Store(false)
	paid := b.Want(proviso.Succeeded)(agentFor(alice).Submit(ctx, testbed.Refund("A1", 1000)))
	idp.Down.Store(true) // from here on the cached key serves, across a reload too
	b.Must(gateway.Reload(ctx))

	// Roles come from the token alone, though `people` calls alice a customer.
	b.Want(proviso.Denied)(agentFor(token("alice", "proviso", "guest")).Submit(ctx, testbed.Refund("A2", 1000)))
	b.WantProblem(401, "invalid_token")(agentFor(token("alice", "billing", "customer")).Capabilities(ctx))
	b.WantProblem(401, "expired")(agentFor(idp.Token(issuertest.Claims{"exp": time.Now().Unix() - 5})).Capabilities(ctx))
	b.WantProblem(401, "wrong_token")(agentFor(mia).Capabilities(ctx))
	b.WantProblem(401, "invalid_token")(agentFor(paid.Receipt).Capabilities(ctx))
	b.WantProblem(401, "invalid_token")(bearer(paid.Receipt).Capabilities(ctx))

	// A user's token may expire while its action waits.
	expiry := time.Now().Add(3 * time.Second)
	brief := agentFor(idp.Token(issuertest.Claims{"roles": "customer", "exp": expiry.Unix()}))
	held := b.Want(proviso.Pending)(brief.Submit(ctx, testbed.Refund("A3", 6000)))
	approve := func(token string) (*proviso.Action, error) {
		return bearer(token).Approve(ctx, held.ID, held.Digest, "")
	}
	b.WantProblem(401, "wrong_token")(approve(token("mia", "proviso", "manager")))
	b.WantProblem(401, "wrong_token")(approve(token("mia", []string{"approvals", "proviso"}, "manager")))
	b.WantProblem(401, "wrong_token")(approve(idp.Token(issuertest.Claims{"sub": "mia", "aud": "approvals", "roles": "manager", "azp": "chat"})))
	if _, err := approve(token("alice", "approvals", "manager")); err == nil {
		t.Error("alice approved her own request")
	}
	b.WantPaid(1000)
	time.Sleep(time.Until(expiry))
	b.WantProblem(401, "expired")(brief.Action(ctx, held.ID))
	b.Want(proviso.Succeeded)(approve(mia))
	b.WantPaid(1000, 6000)
}

func TestAStockMCPClientSignsItsUserIn(t *testing.T) {
	t.Parallel()
	provider, b := issuertest.StartProvider(t), testbed.New(t, "")
	b.Set(fmt.Sprintf(`issuers: {corp: {url: %q, audience: %q, roles_claim: realm_access.roles, scopes: [proviso], clients: {chat: support-bot}}}`, provider.URL, b.URL+"/mcp"))
	gateway := b.Start()
	connect := func(path string, c auth.AuthorizationCodeHandlerConfig) (*mcp.ClientSession, error) {
		c.RedirectURL = issuertest.Callback
		c.AuthorizationCodeFetcher = func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			answer := provider.SignIn(args.URL, "alice")
			return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
		}
		handler, err := auth.NewAuthorizationCodeHandler(&c)
		b.Must(err)
		return mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: b.URL + path, OAuthHandler: handler}, nil)
	}

	session, err := connect("/mcp", auth.AuthorizationCodeHandlerConfig{PreregisteredClient: &oauthex.ClientCredentials{ClientID: "chat"}})
	b.Must(err)
	defer session.Close()
	for order, allowed := range map[string]bool{"A1": true, "B1": false} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "orders_refund", Arguments: testbed.Refund(order, 1000).Input})
		if b.Must(err); result.IsError == allowed {
			t.Errorf("order %s: %+v", order, result.Content[0])
		}
	}
	b.WantPaid(1000)

	selfRegistering := auth.AuthorizationCodeHandlerConfig{DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
		Metadata: &oauthex.ClientRegistrationMetadata{RedirectURIs: []string{issuertest.Callback}, TokenEndpointAuthMethod: "none"},
	}}
	if _, err := connect("/mcp", selfRegistering); err == nil {
		t.Fatal("a client that is not listed got in")
	}
	b.Edit("clients: {chat:", `clients: {"*":`).Must(gateway.Reload(t.Context()))
	session, err = connect("/mcp?tools=code", selfRegistering)
	b.Must(err)
	b.Must(session.Close())
}

func TestTheMCPChallengeNamesThePublicURL(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, "").Set(`issuers: {corp: {url: "https://login.invalid", audience: a, resource: "https://proviso.invalid/eu/mcp", scopes: [s], clients: {chat: support-bot}}}`)
	b.Start()
	resp, err := http.Post(b.URL+"/mcp", "application/json", nil)
	b.Must(err)
	b.Must(resp.Body.Close())
	if got := resp.Header.Get("WWW-Authenticate"); got != `Bearer resource_metadata="https://proviso.invalid/eu/.well-known/oauth-protected-resource/mcp", scope="s"` {
		t.Errorf("challenge %s", got)
	}
	var metadata oauthex.ProtectedResourceMetadata
	if fetchPublic(b, "/.well-known/oauth-protected-resource/mcp", &metadata); metadata.Resource != "https://proviso.invalid/eu/mcp" {
		t.Errorf("%+v", metadata)
	}
}

// fetchPublic decodes a route that needs no credentials, and returns its status.
func fetchPublic(b *testbed.Bed, path string, into any) int {
	b.T.Helper()
	resp, err := http.Get(b.URL + path)
	b.Must(err)
	defer resp.Body.Close()
	b.Must(json.NewDecoder(resp.Body).Decode(into))
	return resp.StatusCode
}
