package identity

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/jws"
	"github.com/proviso/proviso/internal/store"
)

// keyID is the shape of a SHA-256 thumbprint.
var keyID = regexp.MustCompile(`^[\w-]{43}$`)

// tokenPrefixes let a person, or a secret scanner, tell what a token is.
var tokenPrefixes = map[store.Kind]string{store.AgentToken: "pva_", store.UserToken: "pvu_", store.PersonToken: "pvp_"}

// hashToken gives a token's public id and its stored hash. A token has 130
// random bits, so a fast hash is enough.
func hashToken(token string) (id, hash string) {
	sum := sha256.Sum256([]byte(token))
	hash = hex.EncodeToString(sum[:])
	return "tok_" + hash[:16], hash
}

// CreateToken registers a new token with the kind, owner and expiry of c. The
// token is returned this once; only its hash is kept.
func CreateToken(ctx context.Context, s *store.Store, c store.Credential) (token, id string, err error) {
	token = tokenPrefixes[c.Kind] + strings.ToLower(rand.Text())
	c.ID, c.Material = hashToken(token)
	return token, c.ID, s.Write(ctx, func(tx *store.Tx) error { return register(ctx, tx, c) })
}

// AddKey registers a public key with the kind, owner and expiry of c, and
// returns its id.
func AddKey(ctx context.Context, s *store.Store, c store.Credential, public crypto.PublicKey) (string, error) {
	c, err := withKey(c, public)
	if err != nil {
		return "", err
	}
	return c.ID, s.Write(ctx, func(tx *store.Tx) error { return register(ctx, tx, c) })
}

func withKey(c store.Credential, public crypto.PublicKey) (store.Credential, error) {
	jwk, err := jws.PublicKey(public)
	if err != nil {
		return c, err
	}
	material, err := jwk.MarshalJSON()
	c.ID, c.Material = jwk.KeyID, string(material)
	return c, err
}

// PublicKey returns a registered key as a JWK.
func PublicKey(c store.Credential) (key jose.JSONWebKey, err error) {
	err = key.UnmarshalJSON([]byte(c.Material))
	return key, err
}

func register(ctx context.Context, tx *store.Tx, c store.Credential) error {
	if _, err := tx.Credential(ctx, c.ID); err == nil {
		return fmt.Errorf("the %s %s is already registered; a key serves one owner, and a revoked one stays revoked", noun(c.Kind), c.ID)
	} else if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	c.Created = tx.Now
	if err := tx.AddCredential(c); err != nil {
		return err
	}
	return logCredential(tx, audit.Registration, c, "")
}

// Revoke revokes a key or token for good. It holds from the next request on,
// and pending actions that rely on it are denied.
func Revoke(ctx context.Context, s *store.Store, id string) error {
	return s.Write(ctx, func(tx *store.Tx) error { return RevokeBy(ctx, tx, id, "") })
}

// RevokeBy is [Revoke] for a person, whom the log names.
func RevokeBy(ctx context.Context, tx *store.Tx, id, person string) error {
	c, err := tx.Credential(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return errors.New("no key or token has that id: see `proviso key list` and `proviso token list`")
	} else if err != nil || !c.Revoked.IsZero() {
		return err
	}
	if err := tx.Revoke(id); err != nil {
		return err
	}
	return logCredential(tx, audit.Revocation, c, person)
}

func logCredential(tx *store.Tx, what audit.Type, c store.Credential, person string) error {
	_, err := audit.Append(tx, audit.Entry{Type: what, Credential: c.ID, Kind: c.Kind, Agent: c.Agent, User: c.User, Person: person}, nil)
	return err
}

// SetPaused stops or restarts the writes of one agent, or of all if agent is empty.
func SetPaused(tx *store.Tx, agent string, paused bool) error {
	return SetPausedBy(tx, agent, paused, "")
}

// SetPausedBy is [SetPaused] for a person, whom the log names.
func SetPausedBy(tx *store.Tx, agent string, paused bool, person string) error {
	entry := audit.Entry{Type: audit.Resume, Agent: agent, Person: person}
	if paused {
		entry.Type = audit.Pause
	}
	if err := tx.SetPaused(agent, paused); err != nil {
		return err
	}
	_, err := audit.Append(tx, entry, nil)
	return err
}
