package jws

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxSize is the length of the longest token that is parsed.
const MaxSize = 16 << 10

// ErrClaims marks a token whose signature is good and whose claims are not.
var ErrClaims = errors.New("the claims are malformed")

// A Token is a parsed JWS whose signature has not been checked yet.
//
// The three parts are split here because go-jose's general parser, which
// decodes the header several times, adds a tenth to the cost of every
// check. FuzzAgainstGoJose holds this one to accepting no more than that does.
type Token struct {
	KeyID string

	algorithm                 string
	input, payload, signature []byte
}

// Parse reads a compact JWS and requires its "typ" to be typ. Its errors say
// what to change and never quote the token.
func Parse(token, typ string) (*Token, error) {
	if len(token) > MaxSize {
		return nil, fmt.Errorf("the token is longer than %d bytes", MaxSize)
	}
	var header struct {
		Algorithm string         `json:"alg"`
		Type      string         `json:"typ"`
		KeyID     string         `json:"kid"`
		Critical  jsontext.Value `json:"crit"`
		Encoded   jsontext.Value `json:"b64"`
	}
	switch parts, ok := split(token); {
	case !ok || json.Unmarshal(parts[0], &header) != nil:
		return nil, errors.New("the token is not a compact JWS")
	case header.Algorithm != string(jose.EdDSA) && header.Algorithm != string(jose.ES256):
		return nil, errors.New(`the algorithm ("alg") must be EdDSA or ES256`)
	case header.Type != typ:
		return nil, fmt.Errorf(`the token's type ("typ") must be %q`, typ)
	case header.KeyID == "":
		return nil, errors.New(`the header must name the key: set "kid" to its RFC 7638 thumbprint`)
	case header.Critical != nil || header.Encoded != nil:
		return nil, errors.New(`the header must have no "crit" or "b64"`)
	default:
		input := []byte(token[:strings.LastIndexByte(token, '.')])
		return &Token{KeyID: header.KeyID, algorithm: header.Algorithm, input: input, payload: parts[1], signature: parts[2]}, nil
	}
}

var strictBase64 = base64.RawURLEncoding.Strict()

func split(token string) (parts [3][]byte, ok bool) {
	encoded := strings.SplitN(token, ".", len(parts))
	if len(encoded) != len(parts) {
		return parts, false
	}
	for i, text := range encoded {
		part, err := strictBase64.DecodeString(text)
		if err != nil || strictBase64.EncodedLen(len(part)) != len(text) { // the decoder skips line breaks
			return parts, false
		}
		parts[i] = part
	}
	return parts, true
}

// Verify checks the signature with key and then decodes the claims.
func (t *Token) Verify(key jose.JSONWebKey, claims any) error {
	if t.algorithm != key.Algorithm {
		return fmt.Errorf(`the algorithm ("alg") must be the key's own, %s`, key.Algorithm)
	}
	if !t.signedBy(key.Key) {
		return errors.New("the signature does not verify")
	}
	if err := json.Unmarshal(t.payload, claims); err != nil {
		return fmt.Errorf("%w: %w", ErrClaims, err)
	}
	return nil
}

func (t *Token) signedBy(key any) bool {
	switch key := key.(type) {
	case ed25519.PublicKey:
		return t.algorithm == string(jose.EdDSA) && ed25519.Verify(key, t.input, t.signature)
	case *ecdsa.PublicKey:
		digest := sha256.Sum256(t.input)
		return t.algorithm == string(jose.ES256) && len(t.signature) == 64 &&
			ecdsa.Verify(key, digest[:], new(big.Int).SetBytes(t.signature[:32]), new(big.Int).SetBytes(t.signature[32:]))
	}
	return false
}
