package keys

import (
	"crypto"
	"io"
)

// A Conditional is a key that signs only while Usable returns nil. [Remote] and
// [Close] see through it.
type Conditional struct {
	crypto.Signer
	Usable func() error
}

// Sign implements [crypto.Signer].
func (c *Conditional) Sign(random io.Reader, data []byte, opts crypto.SignerOpts) ([]byte, error) {
	if err := c.Usable(); err != nil {
		return nil, err
	}
	return c.Signer.Sign(random, data, opts)
}

func inner(key crypto.Signer) crypto.Signer {
	if c, ok := key.(*Conditional); ok {
		return c.Signer
	}
	return key
}
