package issuer

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/proviso/proviso/internal/config"
)

// maxSubject is OpenID Connect's own limit.
const maxSubject = 255

// identify reads the claims of a token whose signature and life are good.
func (i *Issuer) identify(claims map[string]any) (*Identity, error) {
	text := func(name string) string { s, _ := claims[name].(string); return s }
	audiences, _ := texts(claims["aud"])
	names := func(audience string) bool {
		// An MCP client asks for a token for the whole URL that it was given.
		return audience != "" && (slices.Contains(audiences, audience) || slices.Contains(audiences, audience+"?tools=code"))
	}
	subject := text(i.SubjectClaim)
	switch {
	case !names(i.Audience) && !names(i.ApproverAudience):
		return nil, invalid(`its audience ("aud") is %.100q, and issuer %q is trusted for %q`, audiences, i.Name, cmp.Or(i.Audience, i.ApproverAudience))
	case subject == "" || len(subject) > maxSubject || strings.ContainsFunc(subject, func(r rune) bool { return !unicode.IsPrint(r) }):
		return nil, invalid(`its subject (%q) must be 1 to %d bytes of visible text`, i.SubjectClaim, maxSubject)
	case claims["events"] != nil:
		return nil, invalid("it reports an event, such as a logout, and signs nobody in")
	case claims["cnf"] != nil:
		return nil, invalid(`it is bound to a key ("cnf"), and the gateway takes only bearer tokens`)
	}
	roles, err := i.roles(claims)
	if err != nil {
		return nil, err
	}
	// RFC 9068 and OIDC name the client so, then Entra ID 1.0 and Okta.
	client := cmp.Or(text("client_id"), text("azp"), text("appid"), text("cid"))
	identity := &Identity{Issuer: i, ID: i.Prefix + subject, Roles: roles, Claims: claims, Client: client, User: names(i.Audience)}
	if identity.User && client != "" {
		identity.Agent = cmp.Or(i.Clients[client], i.Clients[config.AnyClient])
	}
	identity.Approver = !identity.User && i.Clients[client] == ""
	return identity, nil
}

// roles refuses what it cannot read: a rule that denies by role must not be
// passed because the roles were lost.
func (i *Issuer) roles(claims map[string]any) ([]string, error) {
	value := lookup(claims, i.RolesClaim)
	if value == nil && lookup(claims, "_claim_names."+i.RolesClaim) != nil {
		return nil, invalid("its issuer left out %q for being too long. Have it send only the groups or roles assigned to this application", i.RolesClaim)
	}
	// Only scopes are split: elsewhere "store admin" is one role, and not "admin".
	if scopes, ok := value.(string); ok && (i.RolesClaim == "scope" || i.RolesClaim == "scp") {
		return strings.Fields(scopes), nil
	}
	roles, ok := texts(value)
	if !ok {
		return nil, invalid("its claim %q must be a role or a list of roles", i.RolesClaim)
	}
	return roles, nil
}

// lookup follows a dotted path whose parts may hold dots themselves, as in
// Auth0's "https://example.com/roles" or Keycloak's "resource_access.my.app.roles".
func lookup(object map[string]any, path string) any {
	if value, ok := object[path]; ok {
		return value
	}
	for dot := strings.LastIndex(path, "."); dot > 0; dot = strings.LastIndex(path[:dot], ".") {
		if inner, ok := object[path[:dot]].(map[string]any); ok {
			if value := lookup(inner, path[dot+1:]); value != nil {
				return value
			}
		}
	}
	return nil
}

// texts reads a claim that is absent, a string, or a list of strings.
func texts(value any) (list []string, ok bool) {
	items, isList := value.([]any)
	if !isList && value != nil {
		items = []any{value}
	}
	for _, item := range items {
		text, ok := item.(string)
		if !ok {
			return nil, false
		}
		list = append(list, text)
	}
	return list, true
}
