// Package vectors builds the published test vectors, testdata/vectors.json.
// It assembles each token by hand, so that it shares no mistake with the code
// that the vectors test. Every key comes from a public seed.
package vectors

import (
	"encoding/json"

	"github.com/go-jose/go-jose/v4"
)

// A File is the whole set of vectors.
type File struct {
	// Now is the verifier's clock, in Unix seconds.
	Now      int64  `json:"now"`
	Gateway  string `json:"gateway"`
	Upstream string `json:"upstream"`
	Agent    string `json:"agent"`
	// JWKS is the gateway's. AgentKeys are registered to Agent, and include
	// their private halves so that a client can test its signing.
	JWKS      json.RawMessage   `json:"jwks"`
	AgentKeys []jose.JSONWebKey `json:"agent_keys"`

	Proofs   []Case `json:"proofs"`
	Permits  []Case `json:"permits"`
	Receipts []Case `json:"receipts"`
}

// A Case is one token and what a fresh verifier must make of it.
type Case struct {
	Name string `json:"name"`
	// Error is empty for a valid token, and otherwise names its one fault.
	Error string `json:"error,omitempty"`
	// Retry marks a valid permit for an action that was seen before.
	Retry bool `json:"retry,omitempty"`
	// After is presented first, and is valid.
	After   *Case    `json:"after,omitempty"`
	Request *Request `json:"request,omitempty"`
	Token   string   `json:"token"`
}

// A Request is what a proof or a permit arrives with.
type Request struct {
	Method    string `json:"method"`
	Path      string `json:"path"`
	Body      string `json:"body"`
	UserToken string `json:"user_token,omitempty"`
}

const now = 1_800_000_000

// Build returns the vectors. They are the same every time.
func Build() File {
	edwards, p256, ended := newKey("gateway", "EdDSA"), newKey("gateway", "ES256"), newKey("ended", "EdDSA")
	agentEdwards, agentP256 := newKey("agent", "EdDSA"), newKey("agent", "ES256")
	return File{
		Now: now, Gateway: "shop-gateway", Upstream: "shop", Agent: "support-bot",
		JWKS:      marshal(object{"keys": []object{edwards.public(), p256.public(), with(ended.public(), object{"exp": now - 3600})}}),
		AgentKeys: []jose.JSONWebKey{agentEdwards.JSONWebKey, agentP256.JSONWebKey},
		Proofs:    proofs(agentEdwards, agentP256),
		Permits:   permits(edwards, p256, ended),
		Receipts:  receipts(edwards, p256, ended),
	}
}

const (
	typeProof   = "proviso-request+jwt"
	typePermit  = "proviso-permit+jwt"
	typeReceipt = "proviso-receipt+jwt"
)

// common gives the cases that every type of token has.
func common(edwards, p256 key, typ, otherType string, claims object, r *Request) []Case {
	header := func(change object) string { return edwards.signAs(with(edwards.header(typ), change), claims) }
	cases := []Case{
		{Name: "EdDSA", Token: edwards.sign(typ, claims)},
		{Name: "ES256", Token: p256.sign(typ, claims)},
		{Name: "ES256 with a leading zero in r", Token: p256.signShortR(typ, claims)},
		{Name: "an unknown claim", Token: edwards.sign(typ, with(claims, object{"later": true}))},
		{Name: "not a JWS", Error: "malformed", Token: "not.a-token"},
		{Name: "alg none", Error: "malformed", Token: header(object{"alg": "none"})},
		{Name: "HS256 keyed with the public key", Error: "malformed", Token: header(object{"alg": "HS256"})},
		{Name: "typ JWT", Error: "malformed", Token: header(object{"typ": "JWT"})},
		{Name: "typ " + otherType, Error: "malformed", Token: header(object{"typ": otherType})},
		{Name: "no kid", Error: "malformed", Token: header(object{"kid": nil})},
		{Name: "no jti", Error: "malformed", Token: edwards.sign(typ, with(claims, object{"jti": nil}))},
		{Name: "iat as text", Error: "malformed", Token: edwards.sign(typ, with(claims, object{"iat": "now"}))},
		{Name: "ES256 named for an Ed25519 key", Error: "bad_signature", Token: header(object{"alg": "ES256"})},
		{Name: "signed by another key", Error: "bad_signature", Token: newKey("stranger", "EdDSA").signAs(edwards.header(typ), claims)},
		{Name: "a key that is not registered", Error: "unknown_key", Token: newKey("stranger", "EdDSA").sign(typ, claims)},
	}
	for i := range cases {
		cases[i].Request = r
	}
	return cases
}

// rebound gives the cases in which token arrives with a request other than r.
func rebound(token string, r Request) []Case {
	return []Case{
		{Name: "another method", Error: "wrong_method", Token: token, Request: &Request{"PUT", r.Path, r.Body, r.UserToken}},
		{Name: "another path", Error: "wrong_path", Token: token, Request: &Request{r.Method, r.Path + "/2", r.Body, r.UserToken}},
		{Name: "an added query", Error: "wrong_path", Token: token, Request: &Request{r.Method, r.Path + "?all=1", r.Body, r.UserToken}},
		{Name: "a space added to the body", Error: "wrong_body", Token: token, Request: &Request{r.Method, r.Path, r.Body + " ", r.UserToken}},
	}
}

func bind(r *Request) object { return object{"htm": r.Method, "htp": r.Path, "bdh": hash(r.Body)} }

func proofs(edwards, p256 key) []Case {
	post := &Request{Method: "POST", Path: "/v1/actions", Body: `{"capability":"orders.get","input":{"order_id":"é-7"}}`}
	get := &Request{Method: "GET", Path: "/v1/actions/act_1?wait=20s"}
	user := &Request{post.Method, post.Path, post.Body, "token-of-alice"}
	claims := with(bind(post), object{"iss": "support-bot", "aud": "shop-gateway", "iat": now, "jti": "4Q2JX7WMB5TZKD3HNRVY6CFGPA"})
	sign := func(change object) string { return edwards.sign(typeProof, with(claims, change)) }
	return append(append(common(edwards, p256, typeProof, typePermit, claims, post), rebound(sign(nil), *post)...),
		Case{Name: "no body, and a query", Request: get, Token: sign(bind(get))},
		Case{Name: "for a user", Request: user, Token: sign(object{"uth": hash(user.UserToken)})},
		Case{Name: "aud as a list", Request: post, Token: sign(object{"aud": []string{"shop-gateway"}})},
		Case{Name: "a user's token added", Error: "wrong_user", Request: user, Token: sign(nil)},
		Case{Name: "a user's token removed", Error: "wrong_user", Request: post, Token: sign(object{"uth": hash(user.UserToken)})},
		Case{Name: "another agent's name", Error: "wrong_agent", Request: post, Token: sign(object{"iss": "billing-bot"})},
		Case{Name: "for another gateway", Error: "wrong_gateway", Request: post, Token: sign(object{"aud": "staging"})},
		Case{Name: "two minutes old", Error: "expired", Request: post, Token: sign(object{"iat": now - 120})},
		Case{Name: "two minutes ahead", Error: "not_yet_valid", Request: post, Token: sign(object{"iat": now + 120})},
		Case{Name: "used twice", Error: "reused", Request: post, Token: sign(nil), After: &Case{Name: "first use", Request: post, Token: sign(nil)}},
	)
}

var write = object{
	"iss": "shop-gateway", "aud": "shop", "jti": "act_1", "iat": now - 1, "agent": "support-bot", "sub": "alice",
	"capability": "orders.refund", "resource": "order/7", "amount": 6000, "policy": hash("policy"), "approvers": []string{"mia"},
}

func permits(edwards, p256, ended key) []Case {
	post := &Request{Method: "POST", Path: "/orders/7/refunds", Body: `{"cents":6000,"reason":"abîmé"}`}
	more := &Request{Method: "POST", Path: post.Path, Body: `{"cents":9000}`}
	escaped := &Request{Method: "DELETE", Path: "/files/a%2Fb%20%C3%A9?force=true&x=1%262"}
	claims := with(with(write, bind(post)), object{"exp": now + 29, "nonce": "first"})
	sign := func(change object) string { return edwards.sign(typePermit, with(claims, change)) }
	first := &Case{Name: "first use", Request: post, Token: sign(nil)}
	firstP256 := &Case{Name: "first use", Request: post, Token: p256.sign(typePermit, claims)}
	return append(append(common(edwards, p256, typePermit, typeReceipt, claims, post), rebound(sign(nil), *post)...),
		Case{Name: "an escaped path, a query and no body", Request: escaped, Token: sign(bind(escaped))},
		Case{Name: "no user, resource or amount", Request: post, Token: sign(object{"sub": nil, "resource": nil, "amount": nil})},
		Case{Name: "in its last second", Request: post, Token: sign(object{"iat": now - 29, "exp": now + 1})},
		Case{Name: "from a clock 20 seconds ahead", Request: post, Token: sign(object{"iat": now + 20, "exp": now + 50})},
		Case{Name: "no permit", Error: "missing", Request: post},
		Case{Name: "no exp", Error: "malformed", Request: post, Token: sign(object{"exp": nil})},
		Case{Name: "at exp", Error: "expired", Request: post, Token: sign(object{"iat": now - 30, "exp": now})},
		Case{Name: "two minutes ahead", Error: "not_yet_valid", Request: post, Token: sign(object{"iat": now + 120, "exp": now + 150})},
		Case{Name: "from another gateway", Error: "wrong_gateway", Request: post, Token: sign(object{"iss": "staging"})},
		Case{Name: "for another upstream", Error: "wrong_upstream", Request: post, Token: sign(object{"aud": "bank"})},
		Case{Name: "under a revoked key", Error: "ended_key", Request: post, Token: ended.sign(typePermit, claims)},
		Case{Name: "used twice", Error: "reused", After: first, Request: post, Token: first.Token},
		Case{Name: "used twice, with s negated", Error: "reused", After: firstP256, Request: post, Token: negateS(firstP256.Token)},
		Case{Name: "a retry within the second", Retry: true, After: first, Request: post, Token: sign(object{"nonce": "second"})},
		Case{Name: "a retry under another key", Retry: true, After: first, Request: post, Token: p256.sign(typePermit, with(claims, object{"iat": now, "nonce": "second"}))},
		Case{Name: "the same action with another body", Error: "reused", After: first, Request: more, Token: sign(with(bind(more), object{"nonce": "second"}))},
	)
}

func receipts(edwards, p256, ended key) []Case {
	claims := with(write, object{"outcome": "succeeded", "result_hash": hash(`{"id":"re_1"}`), "log_index": 41, "log_hash": hash("entry")})
	return append(common(edwards, p256, typeReceipt, typePermit, claims, nil),
		Case{Name: "a year old, under a key since revoked", Token: ended.sign(typeReceipt, with(claims, object{"iat": now - 365*86400}))},
		Case{Name: "dated after its key was revoked", Error: "ended_key", Token: ended.sign(typeReceipt, claims)},
		Case{Name: "from another gateway", Error: "wrong_gateway", Token: edwards.sign(typeReceipt, with(claims, object{"iss": "staging"}))},
		Case{Name: "no outcome", Error: "malformed", Token: edwards.sign(typeReceipt, with(claims, object{"outcome": nil}))},
	)
}
