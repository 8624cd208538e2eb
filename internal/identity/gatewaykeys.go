package identity

import (
	"context"
	"crypto"
	"fmt"

	"github.com/go-jose/go-jose/v4"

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
		if c.ID == mine.ID && c.Revoked.IsZero() {
			return nil
		} else if c.ID == mine.ID {
			return fmt.Errorf("the signing key %s is revoked: set `signing_key` to another", c.ID)
		}
	}
	return fmt.Errorf("this store's signing key is %s, but this gateway has a different one, %s: "+
		"give every replica the same `signing_key`, or register a new key with `proviso key add --gateway`",
		registered[len(registered)-1].ID, mine.ID)
}

// JWKS publishes every key that the gateway has signed with, so that old
// receipts still verify.
func JWKS(ctx context.Context, r store.Reader) (jose.JSONWebKeySet, error) {
	var set jose.JSONWebKeySet
	registered, err := r.Credentials(ctx, store.GatewayKey)
	if err != nil {
		return set, err
	}
	for _, c := range registered {
		key, err := PublicKey(c)
		if err != nil {
			return set, err
		}
		set.Keys = append(set.Keys, key)
	}
	return set, nil
}
