// Package issuer checks the tokens of a company's identity providers, and says
// whom they name.
package issuer

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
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
// gateway starts while one is down.
func NewSet(issuers map[string]*config.Issuer, log *slog.Logger) (Set, error) {
	set := Set{}
	for name, c := range issuers {
		i := &Issuer{Name: name, Issuer: c}
		i.keys = jwks.NewCache(func(ctx context.Context) ([]byte, error) {
			data, err := i.fetch(ctx)
			if err != nil {
				log.Warn("an issuer's keys cannot be fetched", "issuer", name, "error", err)
			}
			return data, err
		}, keyMaxAge)
		if c.JWKS != "" && !c.RemoteJWKS() {
			if _, err := i.fetch(context.Background()); err != nil {
				return nil, fmt.Errorf("issuers.%s.jwks: %w", name, err)
			}
		}
		set[c.URL] = i
	}
	return set, nil
}

// Inherit takes over the keys that an earlier set fetched from the same places,
// so that a reload does not turn an outage which they were covering into
// refusals. Call it before s is in use.
func (s Set) Inherit(earlier Set) {
	for url, i := range s {
		if old := earlier[url]; old != nil && old.JWKS == i.JWKS && (i.JWKS == "" || i.RemoteJWKS()) {
			i.keys = old.keys
		}
	}
}

// fetch returns the issuer's JWKS, once it is known to have a usable key.
func (i *Issuer) fetch(ctx context.Context) ([]byte, error) {
	data, err := i.load(ctx)
	if err == nil {
		_, err = jwks.Parse(data)
	}
	return data, err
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
