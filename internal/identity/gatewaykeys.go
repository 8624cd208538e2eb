package identity

import (
	"context"
	"crypto"
	"encoding/json"
	"fmt"
	"time"

	"github.com/proviso/proviso/internal/jws"
	"github.com/proviso/proviso/internal/keys"
	"github.com/proviso/proviso/internal/store"
)

// AdmitGatewayKey checks that a gateway may sign with this key. A store's first
// key registers itself; any other must have been added on purpose, so replicas
// cannot drift apart by accident.
func AdmitGatewayKey(ctx context.Context, tx *store.Tx, public crypto.PublicKey) error {
	mine, err := withKey(store.Credential{Kind: store.GatewayKey}, public)
	if err != nil {
		return err
	}
	registered, err := tx.Credentials(ctx, store.GatewayKey)
	if err != nil {
		return err
	}
	if len(registered) == 0 {
		return register(ctx, tx, mine)
	}
	for _, c := range registered {
		if c.ID == mine.ID {
			return usable(c, tx.Now)
		}
	}
	return fmt.Errorf("this store's signing key is %s, but this gateway has a different one, %s: "+
		"give every replica the same `signing_key`, or register a new key with `proviso key add --gateway`",
		registered[len(registered)-1].ID, mine.ID)
}

func usable(c store.Credential, now time.Time) error {
	switch {
	case !c.Revoked.IsZero():
		return fmt.Errorf("the signing key %s is revoked: set `signing_key` to another", c.ID)
	case !c.Expires.IsZero() && !now.Before(c.Expires):
		return fmt.Errorf("the signing key %s has expired: set `signing_key` to another", c.ID)
	}
	return nil
}

// WhileUsable returns a gateway key that stops signing once it is revoked or has
// expired, so that both hold on a replica that nobody has reloaded.
func WhileUsable(s *store.Store, key crypto.Signer) (crypto.Signer, error) {
	public, err := jws.PublicKey(key.Public())
	if err != nil {
		return nil, err
	}
	return &keys.Conditional{Signer: key, Usable: func() error {
		// This reads the store only after a credential has changed.
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		c, err := s.Credential(ctx, public.KeyID)
		if err != nil {
			return err
		}
		return usable(c, s.Now())
	}}, nil
}

// JWKS publishes the gateway's keys. One that ends says when, in "exp", so that
// its old receipts still verify and its new permits do not. With current set,
// the keys that have ended are left out.
func JWKS(ctx context.Context, s *store.Store, current bool) (map[string]any, error) {
	registered, err := s.Credentials(ctx, store.GatewayKey)
	if err != nil {
		return nil, err
	}
	published := []map[string]any{}
	for _, c := range registered {
		if current && usable(c, s.Now()) != nil {
			continue
		}
		var key map[string]any
		if err := json.Unmarshal([]byte(c.Material), &key); err != nil {
			return nil, err
		}
		ends := c.Expires
		if !c.Revoked.IsZero() && (ends.IsZero() || c.Revoked.Before(ends)) {
			ends = c.Revoked
		}
		if !ends.IsZero() {
			key["exp"] = ends.Unix()
		}
		published = append(published, key)
	}
	return map[string]any{"keys": published}, nil
}
