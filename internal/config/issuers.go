package config

import (
	"cmp"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/proviso/proviso/internal/schema"
)

// AnyClient, as a key of an issuer's clients, stands for those not listed.
const AnyClient = "*"

// Issuer is a trusted source of tokens for users and approvers.
type Issuer struct {
	URL              string            `json:"url" required:"true" doc:"The iss of its tokens, exactly. Its keys are found from here by OIDC discovery."`
	JWKS             string            `json:"jwks" doc:"A file or URL with its keys, in place of discovery."`
	Audience         string            `json:"audience" doc:"The aud of end users' tokens."`
	ApproverAudience string            `json:"approver_audience" doc:"The aud of approvers' tokens. Without it, no token of this issuer approves."`
	RolesClaim       string            `json:"roles_claim" doc:"The claim that lists roles, such as realm_access.roles. Default: roles."`
	SubjectClaim     string            `json:"subject_claim" doc:"The claim that names a person, the same under both audiences. Default: sub. For Entra ID: oid."`
	Prefix           string            `json:"prefix" doc:"Put before the subject to make user.id. No two issuers share one."`
	Clients          map[string]string `json:"clients" doc:"The agent that each OAuth client acts as, by client id. \"*\" stands for any other client."`
	Scopes           []string          `json:"scopes" doc:"The scopes that MCP clients are told to ask for."`
	Resource         string            `json:"resource" doc:"The public URL of /mcp. Default: the URL that the request came to."`
}

// RemoteJWKS reports whether JWKS is a URL, and not a file's path.
func (i *Issuer) RemoteJWKS() bool { return strings.Contains(i.JWKS, "://") }

func (i *Issuer) check(c *Config, at Place) {
	i.RolesClaim, i.SubjectClaim = cmp.Or(i.RolesClaim, "roles"), cmp.Or(i.SubjectClaim, "sub")
	switch {
	case i.JWKS == "" && !isWebURL(i.URL):
		at.Key("url").Errorf("expected the issuer's URL, such as https://login.example.com/realms/shop; for another kind of iss, add jwks")
	case i.JWKS == "" && strings.Contains(i.URL, "/.well-known/"):
		at.Key("url").Errorf("expected the issuer's own URL; drop /.well-known/ and what follows it")
	case i.RemoteJWKS() && !isWebURL(i.JWKS):
		at.Key("jwks").Errorf("expected an https:// URL or a file's path")
	case i.JWKS != "" && !i.RemoteJWKS() && !filepath.IsAbs(i.JWKS):
		i.JWKS = filepath.Join(c.Dir, i.JWKS)
	}
	if i.Audience == "" && (i.ApproverAudience == "" || len(i.Clients) > 0) {
		at.Key("audience").Errorf("give the aud of end users' tokens; only an issuer of approvers alone, with approver_audience and no clients, has none")
	} else if i.Audience == i.ApproverAudience {
		at.Key("approver_audience").Errorf("this must differ from audience, or an agent could approve with its user's token")
	}
	if i.Resource != "" && !isWebURL(i.Resource) {
		at.Key("resource").Errorf("expected the public URL of /mcp, such as https://proviso.example.com/mcp")
	}
	for n, scope := range i.Scopes {
		if scope == "" || strings.ContainsFunc(scope, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }) {
			at.Key("scopes").Index(n).Errorf("a scope is one word of ASCII; list several as [openid, email]")
		}
	}
	for _, client := range schema.Keys(i.Clients) {
		if agent := i.Clients[client]; c.Agents[agent] == nil {
			at.Key("clients").Key(client).Errorf("there is no agent %s; %s", schema.Quote(agent), schema.Suggest(agent, schema.Keys(c.Agents)))
		}
	}
	i.checkAgainstEarlier(c, at)
}

func (i *Issuer) checkAgainstEarlier(c *Config, at Place) {
	for _, name := range schema.Keys(c.Issuers) {
		switch other := c.Issuers[name]; {
		case name == at.Name():
			return
		case other.URL == i.URL:
			at.Key("url").Errorf("issuer %s has this url too; keep one of them", schema.Quote(name))
		case other.Prefix == i.Prefix:
			at.Key("prefix").Errorf("issuer %s has the same prefix, so each could name the other's users; set prefix: %s", schema.Quote(name), schema.Quote(at.Name()+":"))
		case other.Resource != "" && i.Resource != "" && other.Resource != i.Resource:
			at.Key("resource").Errorf("issuer %s gives /mcp another URL; it has only one", schema.Quote(name))
		}
	}
}

func isWebURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && u.Host != "" && u.User == nil && (u.Scheme == "https" || u.Scheme == "http")
}
