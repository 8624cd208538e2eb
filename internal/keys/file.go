package keys

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-jose/go-jose/v4"
)

// Create writes a new Ed25519 key to path as PKCS#8 PEM, readable by its owner
// alone. It never replaces a file, and the file appears whole or not at all.
func Create(path string) (crypto.Signer, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".key-*")
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	err = errors.Join(pem.Encode(draft, &pem.Block{Type: "PRIVATE KEY", Bytes: der}), draft.Sync(), draft.Close())
	if err != nil {
		return nil, err
	}
	if err := os.Link(draft.Name(), path); errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s: %w, and a key is never overwritten: choose another name", path, fs.ErrExist)
	} else if err != nil {
		return nil, err
	}
	return key, nil
}

// ReadPublic returns the public key in a PEM or JWK file. Of a private key it
// takes the public half.
func ReadPublic(path string) (crypto.PublicKey, error) {
	key, err := read(path)
	if private, ok := key.(crypto.Signer); ok {
		return private.Public(), nil
	}
	return key, err
}

func readPrivate(path string) (crypto.Signer, error) {
	key, err := read(path)
	if err != nil {
		return nil, err
	}
	private, ok := key.(crypto.Signer)
	if !ok {
		return nil, fmt.Errorf("%s holds a public key: signing needs the private one", path)
	}
	return private, nil
}

func read(path string) (any, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	key, err := parse(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

func parse(data []byte) (any, error) {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case "PRIVATE KEY":
			return x509.ParsePKCS8PrivateKey(block.Bytes)
		case "EC PRIVATE KEY":
			return x509.ParseECPrivateKey(block.Bytes)
		case "PUBLIC KEY":
			return x509.ParsePKIXPublicKey(block.Bytes)
		}
	}
	var jwk jose.JSONWebKey
	if jwk.UnmarshalJSON(data) != nil {
		return nil, errors.New("no key found: expected unencrypted PEM (PKCS#8 or a public key) or a JWK")
	}
	return jwk.Key, nil
}
