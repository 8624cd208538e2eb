//go:build pkcs11 && cgo

package keys

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"

	"github.com/miekg/pkcs11"
)

// From PKCS#11 3.0, which the binding predates.
const (
	mechanismEdDSA = 0x1057
	keyTypeEdwards = 0x40
)

var curveP256 = asn1.ObjectIdentifier{1, 2, 840, 10045, 3, 1, 7}

// openPKCS11 opens a key named by an RFC 7512 URI.
func openPKCS11(ctx context.Context, l location) (*remote, error) {
	token, err := newToken(l)
	if err != nil {
		return nil, err
	}
	var public crypto.PublicKey
	if err := token.use(ctx, func(s *session) (err error) { public, err = token.publicKey(s); return err }); err != nil {
		token.close()
		return nil, err
	}
	sign := func(ctx context.Context, data []byte) (signature []byte, err error) {
		err = token.use(ctx, func(s *session) (err error) { signature, err = token.sign(s, isEd25519(public), data); return err })
		return signature, err
	}
	return &remote{public: public, sign: sign, close: token.close}, nil
}

func (t *token) sign(s *session, edwards bool, data []byte) ([]byte, error) {
	mechanism := uint(pkcs11.CKM_ECDSA)
	if edwards {
		mechanism = mechanismEdDSA
	}
	if err := t.module.SignInit(s.handle, []*pkcs11.Mechanism{pkcs11.NewMechanism(mechanism, nil)}, s.key); err != nil {
		return nil, err
	}
	raw, err := t.module.Sign(s.handle, data)
	if err != nil || edwards {
		return raw, err
	}
	half := len(raw) / 2
	return asn1.Marshal(struct{ R, S *big.Int }{new(big.Int).SetBytes(raw[:half]), new(big.Int).SetBytes(raw[half:])})
}

func (t *token) publicKey(s *session) (crypto.PublicKey, error) {
	object, err := t.find(s.handle, pkcs11.CKO_PUBLIC_KEY, "public")
	if err != nil {
		return nil, err
	}
	values, err := t.module.GetAttributeValue(s.handle, object, []*pkcs11.Attribute{
		pkcs11.NewAttribute(pkcs11.CKA_KEY_TYPE, nil), pkcs11.NewAttribute(pkcs11.CKA_EC_PARAMS, nil), pkcs11.NewAttribute(pkcs11.CKA_EC_POINT, nil),
	})
	errKind := errors.New("the key is neither Ed25519 nor P-256")
	if errors.Is(err, pkcs11.Error(pkcs11.CKR_ATTRIBUTE_TYPE_INVALID)) {
		return nil, errKind
	} else if err != nil {
		return nil, err
	}
	// The standard wraps the point in an OCTET STRING, and some modules do not.
	point := values[2].Value
	if len(point) != ed25519.PublicKeySize && len(point) != 65 {
		if _, err := asn1.Unmarshal(values[2].Value, &point); err != nil {
			return nil, fmt.Errorf("the public key is malformed: %w", err)
		}
	}
	edwards := string(values[0].Value) == string(pkcs11.NewAttribute(pkcs11.CKA_KEY_TYPE, keyTypeEdwards).Value)
	if edwards && len(point) == ed25519.PublicKeySize {
		return ed25519.PublicKey(point), nil
	}
	var curve asn1.ObjectIdentifier
	if _, err := asn1.Unmarshal(values[1].Value, &curve); err != nil || !curve.Equal(curveP256) {
		return nil, errKind
	}
	return ecdsa.ParseUncompressedPublicKey(elliptic.P256(), point)
}

// find returns the one key of a class that the URI names.
func (t *token) find(handle pkcs11.SessionHandle, class uint, half string) (pkcs11.ObjectHandle, error) {
	template := []*pkcs11.Attribute{pkcs11.NewAttribute(pkcs11.CKA_CLASS, class)}
	for name, attribute := range map[string]uint{"object": pkcs11.CKA_LABEL, "id": pkcs11.CKA_ID} {
		if value := t.names[name]; value != "" {
			template = append(template, pkcs11.NewAttribute(attribute, value))
		}
	}
	if err := t.module.FindObjectsInit(handle, template); err != nil {
		return 0, err
	}
	found, _, err := t.module.FindObjects(handle, 2)
	switch err = errors.Join(err, t.module.FindObjectsFinal(handle)); {
	case err != nil:
		return 0, err
	case len(found) == 0:
		return 0, fmt.Errorf("the token has no such %s key", half)
	case len(found) > 1:
		return 0, fmt.Errorf("several %s keys match: add id=", half)
	}
	return found[0], nil
}
