package permit

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/proviso/proviso/internal/jwks"
	"github.com/proviso/proviso/internal/jws"
)

// Keys are a gateway's public keys. They are safe for concurrent use.
type Keys struct {
	find func(ctx context.Context, id string) ([]jwks.Key, error)
}

// RemoteKeys follows the JWKS at url, which is the gateway's
// /.well-known/jwks.json. A new key is fetched when it is first seen, and a
// revocation is noticed within a minute. The client may be nil.
func RemoteKeys(url string, client *http.Client) *Keys {
	load := func(ctx context.Context) ([]byte, error) { return jwks.Get(ctx, client, url) }
	return &Keys{jwks.NewCache(load, time.Minute).Find}
}

// ParseKeys reads a saved copy of a gateway's JWKS.
func ParseKeys(data []byte) (*Keys, error) {
	keys, err := jwks.Parse(data)
	if err != nil {
		return nil, err
	}
	return &Keys{func(_ context.Context, id string) ([]jwks.Key, error) { return jwks.Select(keys, id), nil }}, nil
}

// open checks a token's type and signature, decodes its claims and returns the
// key that signed it.
func (k *Keys) open(ctx context.Context, token, typ string, claims any) (jwks.Key, *Error) {
	parsed, err := jws.Parse(token, typ)
	if err != nil {
		return jwks.Key{}, refuse("malformed", err.Error())
	}
	keys, err := k.find(ctx, parsed.KeyID)
	if err != nil {
		return jwks.Key{}, unavailable("the gateway's keys are out of reach", err)
	} else if len(keys) == 0 {
		return jwks.Key{}, refuse("unknown_key", "the signing key is not one of the gateway's")
	}
	if err := parsed.Verify(keys[0].JSONWebKey, claims); errors.Is(err, jws.ErrClaims) {
		return jwks.Key{}, refuse("malformed", err.Error())
	} else if err != nil {
		return jwks.Key{}, refuse("bad_signature", err.Error())
	}
	return keys[0], nil
}
