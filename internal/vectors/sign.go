package vectors

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/asn1"
	"encoding/base64"
	"encoding/json"
	"maps"
	"math/big"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

type object = map[string]any

// with returns a copy of o with changes made. A nil removes a member.
func with(o, changes object) object {
	o = maps.Clone(o)
	maps.Copy(o, changes)
	maps.DeleteFunc(o, func(_ string, value any) bool { return value == nil })
	return o
}

// must is for calls whose inputs are all constants of this package.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func marshal(value any) []byte { return must(json.Marshal(value)) }

var encode = base64.RawURLEncoding.EncodeToString

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return encode(sum[:])
}

type key struct{ jose.JSONWebKey }

func newKey(name, algorithm string) key {
	seed := sha256.Sum256([]byte("proviso test vector " + name + " " + algorithm))
	k := key{jose.JSONWebKey{Key: ed25519.NewKeyFromSeed(seed[:]), Algorithm: algorithm, Use: "sig"}}
	if algorithm == "ES256" {
		k.Key = must(ecdsa.ParseRawPrivateKey(elliptic.P256(), seed[:]))
	}
	k.KeyID = encode(must(k.Thumbprint(crypto.SHA256)))
	return k
}

func (k key) public() (o object) {
	must(0, json.Unmarshal(marshal(k.Public()), &o))
	return o
}

func (k key) header(typ string) object { return object{"alg": k.Algorithm, "kid": k.KeyID, "typ": typ} }

func (k key) sign(typ string, claims object) string { return k.signAs(k.header(typ), claims) }

func (k key) signAs(header, claims object) string {
	input := encode(marshal(header)) + "." + encode(marshal(claims))
	var signature []byte
	switch private := k.Key.(type) {
	case ed25519.PrivateKey:
		signature = ed25519.Sign(private, []byte(input))
	case *ecdsa.PrivateKey:
		digest := sha256.Sum256([]byte(input))
		var pair struct{ R, S *big.Int }
		must(asn1.Unmarshal(must(private.Sign(nil, digest[:], crypto.SHA256)), &pair)) // RFC 6979, for want of a reader
		signature = append(pair.R.FillBytes(make([]byte, 32)), pair.S.FillBytes(make([]byte, 32))...)
	}
	switch header["alg"] {
	case "none":
		signature = nil
	case "HS256":
		mac := hmac.New(sha256.New, k.Public().Key.(ed25519.PublicKey))
		mac.Write([]byte(input))
		signature = mac.Sum(nil)
	}
	return input + "." + encode(signature)
}

// signShortR varies a spare claim until r has a leading zero byte.
func (k key) signShortR(typ string, claims object) string {
	for n := 0; ; n++ {
		token := k.sign(typ, with(claims, object{"try": n}))
		if _, signature := split(token); signature[0] == 0 {
			return token
		}
	}
}

// negateS makes the other valid ES256 signature of a token, which needs no key.
func negateS(token string) string {
	input, signature := split(token)
	s := new(big.Int).SetBytes(signature[32:])
	s.Sub(elliptic.P256().Params().N, s).FillBytes(signature[32:])
	return input + "." + encode(signature)
}

func split(token string) (input string, signature []byte) {
	dot := strings.LastIndexByte(token, '.')
	return token[:dot], must(base64.RawURLEncoding.DecodeString(token[dot+1:]))
}
