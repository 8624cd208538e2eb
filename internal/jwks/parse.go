// Package jwks reads JSON Web Key Sets and keeps remote ones fresh. Targets
// use it for the gateway's keys, and the gateway for its issuers'.
package jwks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// MaxSize is the length of the longest document that is fetched.
const MaxSize = 1 << 20

// A Key is one public signing key of a set.
type Key struct {
	jose.JSONWebKey
	// Ends is the key's "exp" member: when it was revoked, or expires. It is
	// zero for a key with no end.
	Ends time.Time
}

// EndedBy reports whether the key was no longer good at t.
func (k Key) EndedBy(t time.Time) bool { return !k.Ends.IsZero() && !t.Before(k.Ends) }

// Parse returns the public signing keys in a JWKS. As RFC 7517 asks, it passes
// over the keys that it cannot use, but there must be one that it can.
func Parse(data []byte) ([]Key, error) {
	var set struct{ Keys []json.RawMessage }
	if json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &set) != nil {
		return nil, errors.New(`not a JWKS: expected JSON like {"keys": [...]}`)
	}
	var keys []Key
	for _, raw := range set.Keys {
		var key Key
		var life struct{ Exp *int64 }
		if key.UnmarshalJSON(raw) != nil || json.Unmarshal(raw, &life) != nil || !key.IsPublic() || key.Use == "enc" {
			continue
		}
		if life.Exp != nil {
			key.Ends = time.Unix(*life.Exp, 0)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errors.New(`the JWKS has no public signing key under "keys"`)
	}
	return keys, nil
}

// Get fetches a document. It follows no redirect, since keys are trusted for
// where they come from. A nil client is the default one.
func Get(ctx context.Context, client *http.Client, url string) ([]byte, error) {
	var direct http.Client
	if client != nil {
		direct = *client
	}
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json, application/jwk-set+json")
	resp, err := direct.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered with status %d", req.URL.Redacted(), resp.StatusCode)
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, MaxSize+1))
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s sent more than %d bytes", req.URL.Redacted(), MaxSize)
	}
	return data, err
}
