package main

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/proviso/proviso/bench/measure"
	"github.com/proviso/proviso/internal/jws"
	"github.com/proviso/proviso/permit"
)

func init() {
	register("permit", "checking a permit, against a bare signature check", func(flags *flag.FlagSet) runFunc {
		n := flags.Int("n", 20000, "permits for each kind of key")
		return func(context.Context) (any, error) { return benchPermits(max(*n, 1)) }
	})
}

type permitCost struct {
	BareMicros   float64 `json:"bare_signature_us"`
	PermitMicros float64 `json:"permit_us"`
	Ratio        float64 `json:"ratio"`
	Target       float64 `json:"target_ratio"`
}

func benchPermits(n int) (any, error) {
	public, edwards, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	p256, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	message := bytes.Repeat([]byte("m"), 640) // about what a permit signs
	digest := sha256.Sum256(message)
	edwardsSignature := ed25519.Sign(edwards, message)
	p256Signature, err := ecdsa.SignASN1(rand.Reader, p256, digest[:])
	if err != nil {
		return nil, err
	}
	edwardsCost, edwardsErr := timePermits(n, edwards, func() bool { return ed25519.Verify(public, message, edwardsSignature) })
	p256Cost, p256Err := timePermits(n, p256, func() bool {
		digest := sha256.Sum256(message)
		return ecdsa.VerifyASN1(&p256.PublicKey, digest[:], p256Signature)
	})
	return map[string]permitCost{"ed25519": edwardsCost, "p256": p256Cost}, errors.Join(edwardsErr, p256Err)
}

// timePermits alternates the two checks, so that both meet the same machine.
// Every permit is new, and is spent in a store that grows.
func timePermits(n int, key crypto.Signer, bare func() bool) (permitCost, error) {
	signer, err := jws.NewSigner(key, jws.TypePermit)
	if err != nil {
		return permitCost{}, err
	}
	verifier, err := verifierOf(signer)
	if err != nil {
		return permitCost{}, err
	}
	const path, body = "/orders/1007/refunds", `{"cents":4200,"reason":"The parcel arrived damaged."}`
	var bareTime, permitTime time.Duration
	for range n {
		now := time.Now().Unix()
		token, err := signer.Sign(jws.Permit{
			Write: jws.Write{
				Gateway: "shop-gateway", Upstream: "shop", Action: rand.Text(), IssuedAt: now, Agent: "support-bot", User: "alice",
				Capability: "orders.refund", Resource: "order/1007", Amount: new(int64(4200)), Policy: jws.Hash(nil), Approvers: []string{"mia"},
			},
			Expiry: now + 30, Method: "POST", Path: path, BodyHash: jws.Hash([]byte(body)), Nonce: rand.Text(),
		})
		if err != nil {
			return permitCost{}, err
		}
		request := httptest.NewRequest("POST", path, strings.NewReader(body))
		request.Header.Set(permit.Header, token)
		start := time.Now()
		if !bare() {
			return permitCost{}, errors.New("the bare signature does not verify")
		}
		middle := time.Now()
		if _, err := verifier.Verify(request); err != nil {
			return permitCost{}, err
		}
		bareTime, permitTime = bareTime+middle.Sub(start), permitTime+time.Since(middle)
	}
	mean := func(total time.Duration) float64 { return measure.Round(total.Seconds() * 1e6 / float64(n)) }
	return permitCost{mean(bareTime), mean(permitTime), measure.Round(float64(permitTime) / float64(bareTime)), 1.5}, nil
}

func verifierOf(signer *jws.Signer) (*permit.Verifier, error) {
	set, err := json.Marshal(map[string]any{"keys": []any{signer.Public}})
	if err != nil {
		return nil, err
	}
	keys, err := permit.ParseKeys(set)
	if err != nil {
		return nil, err
	}
	return permit.New(permit.Config{Gateway: "shop-gateway", Upstream: "shop", Keys: keys, Store: new(permit.MemoryStore)})
}
