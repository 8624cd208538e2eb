// Package keys opens, creates and reads the keys that agents and the gateway
// sign with.
package keys

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
)

// Open returns the private key at uri: a file, or a key that stays in a KMS or
// an HSM. A relative path starts at dir. The caller closes the key if it is an
// io.Closer.
func Open(ctx context.Context, uri, dir string) (crypto.Signer, error) {
	if !IsURI(uri) {
		return readPrivate(resolve(uri, dir))
	}
	key, err := openRemote(ctx, uri, dir)
	if err != nil {
		return nil, fmt.Errorf("key %s: %w", Redact(uri), err)
	}
	return key, nil
}

// OpenPublic returns the public half of the key at uri. A file may hold that
// half alone.
func OpenPublic(ctx context.Context, uri, dir string) (crypto.PublicKey, error) {
	if !IsURI(uri) {
		return ReadPublic(resolve(uri, dir))
	}
	key, err := Open(ctx, uri, dir)
	if err != nil {
		return nil, err
	}
	return key.Public(), Close(key)
}

// Close releases what a key from [Open] holds.
func Close(key crypto.Signer) error {
	if closer, ok := inner(key).(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

func resolve(path, dir string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// GatewayFile is where the gateway's generated key lives in its data folder.
func GatewayFile(data string) string { return filepath.Join(data, "gateway.pem") }

// OpenOrCreate returns the key in the file at path, made on first use.
func OpenOrCreate(path string) (crypto.Signer, error) {
	if key, err := readPrivate(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	key, err := Create(path)
	if errors.Is(err, fs.ErrExist) { // another process was first
		return readPrivate(path)
	}
	return key, err
}

// Remote reports whether signing with key leaves this process, and so can be
// slow, cost money or fail.
func Remote(key crypto.Signer) bool {
	switch inner(key).(type) {
	case ed25519.PrivateKey, *ecdsa.PrivateKey:
		return false
	}
	return true
}
