// Package issuer checks the tokens of a company's identity providers, and says
// whom they name.
package issuer

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/jwks"
)

// keyMaxAge is how long a key that its issuer withdrew is still trusted.
const keyMaxAge = 5 * time.Minute

// A Set is the issuers of one configuration, by their "iss".
type Set map[string]*Issuer

// An Issuer is one trusted source of tokens.
type Issuer struct {
	Name string
	*config.Issuer
	keys *jwks.Cache
}

// NewSet returns the issuers of a configuration. It calls none of them, so the
// gateway starts while one is down. Keys that the earlier set, which may be
// nil, holds from the same source are kept: a reload must not turn an outage
// that the cache was covering into refusals.
func NewSet(issuers map[string]*config.Issuer, earlier Set) (Set, error) {
	set := Set{}
	for name, c := range issuers {
		i := &Issuer{Name: name, Issuer: c}
		i.keys = jwks.NewCache(i.load, keyMaxAge)
		if c.JWKS != "" && !c.RemoteJWKS() {
			data, err := i.load(context.Background())
			if err == nil {
				_, err = jwks.Parse(data)
			}
			if err != nil {
				return nil, fmt.Errorf("issuers.%s.jwks: %w", name, err)
			}
		} else if old := earlier[c.URL]; old != nil && old.JWKS == c.JWKS {
			i.keys = old.keys
		}
		set[c.URL] = i
	}
	return set, nil
}

// Fetches are minutes apart, so a kept connection would only be found dead.
var client = &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}}

func (i *Issuer) load(ctx context.Context) ([]byte, error) {
	switch {
	case i.RemoteJWKS():
		return jwks.Get(ctx, client, i.JWKS)
	case i.JWKS != "":
		return config.ReadFile(i.JWKS, jwks.MaxSize)
	}
	data, err := jwks.Get(ctx, client, strings.TrimSuffix(i.URL, "/")+"/.well-known/openid-configuration")
	if err != nil {
		return nil, err
	}
	var found struct {
		Issuer string `json:"issuer"`
		Keys   string `json:"jwks_uri"`
	}
	switch {
	case json.Unmarshal(data, &found) != nil || found.Keys == "":
		return nil, fmt.Errorf("%s has no OIDC discovery document with a jwks_uri: set jwks", i.URL)
	case found.Issuer != i.URL:
		return nil, fmt.Errorf("%s calls itself %.200q: url must be exactly that", i.URL, found.Issuer)
	case !strings.HasPrefix(found.Keys, "https://") && strings.HasPrefix(i.URL, "https://"):
		return nil, fmt.Errorf("%s publishes its keys without TLS", i.URL)
	}
	return jwks.Get(ctx, client, found.Keys)
}
