package jws

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso/internal/vectors"
)

func FuzzAgainstGoJose(f *testing.F) {
	file := vectors.Build()
	for _, c := range file.Proofs {
		f.Add(c.Token)
	}
	f.Fuzz(func(t *testing.T, token string) {
		for _, key := range file.AgentKeys {
			var claims jsontext.Value
			if parsed, err := Parse(token, TypeRequest); err != nil || parsed.Verify(key.Public(), &claims) != nil {
				continue
			}
			theirs, err := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{jose.EdDSA, jose.ES256})
			if err != nil {
				t.Fatal(err)
			}
			if payload, err := theirs.Verify(key.Public()); err != nil || !bytes.Equal(payload, claims) {
				t.Fatalf("go-jose gives %s, %v", payload, err)
			}
		}
	})
}

func TestOddTokensAreRefusedThoughWellSigned(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	key, _ := PublicKey(public)
	encode := base64.RawURLEncoding.EncodeToString
	sign := func(extra, claims string) string {
		input := encode([]byte(`{"alg":"EdDSA","kid":"k","typ":"t"`+extra+`}`)) + "." + encode([]byte(claims))
		return input + "." + encode(ed25519.Sign(private, []byte(input)))
	}
	good := sign("", "{}")
	for token, want := range map[string]string{
		good:                                   "",
		good + "\n":                            "not a compact JWS",
		good + "==":                            "not a compact JWS",
		good + ".":                             "not a compact JWS",
		sign(`,"alg":"none"`, "{}"):            "not a compact JWS",
		sign(`,"crit":["x"]`, "{}"):            "crit",
		sign(`,"b64":false`, "{}"):             "b64",
		sign("", `{"iss":"a","iss":"b"}`):      "claims are malformed",
		sign("", strings.Repeat(" ", MaxSize)): "longer than",
	} {
		parsed, err := Parse(token, "t")
		if err == nil {
			err = parsed.Verify(key, new(Proof))
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q: got %v, want %q", token, err, want)
		}
	}
}
