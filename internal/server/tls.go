package server

import (
	"crypto/tls"
	"fmt"
	"sync/atomic"

	"github.com/proviso/proviso/internal/config"
)

// certificates holds the certificate in force, which a reload replaces.
type certificates struct {
	atomic.Pointer[tls.Certificate]
}

func (c *certificates) config() *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.Load(), nil },
	}
}

func loadCertificate(files *config.TLS) (*tls.Certificate, error) {
	if files == nil {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	if err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	return &certificate, nil
}
