// Package keys opens, creates and reads the keys that agents and the gateway
// sign with.
package keys

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"errors"
	"io/fs"
	"path/filepath"
)

// Open returns the private key at uri. A relative path starts at dir. The
// caller closes the key if it is an io.Closer.
func Open(_ context.Context, uri, dir string) (crypto.Signer, error) {
	if !filepath.IsAbs(uri) {
		uri = filepath.Join(dir, uri)
	}
	return readPrivate(uri)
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
	switch key.(type) {
	case ed25519.PrivateKey, *ecdsa.PrivateKey:
		return false
	}
	return true
}
