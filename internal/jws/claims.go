package jws

import "github.com/go-jose/go-jose/v4/jwt"

// Proof is what an agent signs for one request. Its time and audience take
// every form that stock JWT libraries write.
type Proof struct {
	Agent    string           `json:"iss"`
	Audience jwt.Audience     `json:"aud"`
	IssuedAt *jwt.NumericDate `json:"iat"`
	Expiry   *jwt.NumericDate `json:"exp,omitzero"`
	Nonce    string           `json:"jti"`
	Method   string           `json:"htm"`
	Path     string           `json:"htp"`
	BodyHash string           `json:"bdh"`
	UserHash string           `json:"uth,omitempty"`
}

// Write names an authorised write. Its permit and its receipt both start so.
type Write struct {
	Gateway    string   `json:"iss"`
	Upstream   string   `json:"aud"`
	Action     string   `json:"jti"`
	IssuedAt   int64    `json:"iat"`
	Agent      string   `json:"agent"`
	User       string   `json:"sub,omitempty"`
	Capability string   `json:"capability"`
	Resource   string   `json:"resource,omitempty"`
	Amount     *int64   `json:"amount,omitzero"`
	Policy     string   `json:"policy"`
	Approvers  []string `json:"approvers"`
}

// Permit travels with a write to its upstream and binds the bytes sent.
type Permit struct {
	Write
	Expiry   int64  `json:"exp"`
	Method   string `json:"htm"`
	Path     string `json:"htp"`
	BodyHash string `json:"bdh"`
	// Nonce is random. It tells a retry's permit from a copy of the first,
	// even within one second.
	Nonce string `json:"nonce,omitempty"`
}

// Receipt says how a write ended and where the log records it.
type Receipt struct {
	Write
	Outcome    string `json:"outcome"`
	ResultHash string `json:"result_hash"`
	LogIndex   int64  `json:"log_index"`
	LogHash    string `json:"log_hash"`
}
