// Package audit keeps the log that proves history: entries in an RFC 6962
// Merkle tree, signed checkpoints over them, and the checker of both.
package audit

import (
	"crypto/rand"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/jws"
	"github.com/proviso/proviso/internal/store"
)

// An Entry is a leaf of the tree. It holds ids alone; all else is in its
// payload, which can be erased.
type Entry struct {
	Index int64     `json:"index"`
	Time  time.Time `json:"time"`
	Type  Type      `json:"type"`

	Action string `json:"action,omitempty"`
	// Previous is the index of the entry before this one about the same action.
	Previous int64 `json:"previous,omitzero"`
	// Status is the action's, after this entry.
	Status     proviso.Status `json:"status,omitempty"`
	Capability string         `json:"capability,omitempty"`
	Run        string         `json:"run,omitempty"`

	Agent      string     `json:"agent,omitempty"`
	User       string     `json:"user,omitempty"`
	Person     string     `json:"person,omitempty"`
	Credential string     `json:"credential,omitempty"`
	Kind       store.Kind `json:"kind,omitempty"`
	Policy     string     `json:"policy,omitempty"`
	Code       string     `json:"code,omitempty"`
	// Before bounds an erasure to the entries that are older.
	Before time.Time `json:"before,omitzero"`
	// Checkpoint is the last one of the history that a fork left behind.
	Checkpoint string `json:"checkpoint,omitempty"`
	// Why is the operator's reason for a fork.
	Why string `json:"why,omitempty"`

	// Payload is the hash of the salted payload.
	Payload string `json:"payload,omitempty"`
}

// salted keeps a payload from being guessed from its hash once it is erased.
type salted[T any] struct {
	Salt string `json:"salt"`
	Data T      `json:"data"`
}

// Append numbers and dates an entry and adds it to the log, with its payload
// unless that is nil.
func Append(tx *store.Tx, e Entry, payload any) (store.Record, error) {
	e.Index, e.Time = tx.NextIndex(), tx.Now
	r := store.Record{Index: e.Index, User: e.User}
	var err error
	if payload != nil {
		if r.Payload, err = json.Marshal(salted[any]{rand.Text(), payload}); err != nil {
			return r, err
		}
		e.Payload = jws.Hash(r.Payload)
	}
	if r.Entry, err = json.Marshal(e); err != nil {
		return r, err
	}
	leaf := tlog.RecordHash(r.Entry)
	r.Hash = leaf[:]
	return r, tx.Append(r)
}

// Read returns a record's entry, having checked it and its payload against
// their hashes. Only [Verify] checks those hashes against a signature.
func Read(r store.Record) (e Entry, err error) {
	if leaf := tlog.RecordHash(r.Entry); string(leaf[:]) != string(r.Hash) {
		return e, &Damage{r.Index, r.Index, "it was edited: its bytes do not match its hash"}
	}
	switch err := json.Unmarshal(r.Entry, &e); {
	case err != nil:
		return e, &Damage{r.Index, r.Index, "it is not an entry"}
	case e.Index != r.Index:
		return e, &Damage{r.Index, r.Index, "it was moved: it holds another entry's number"}
	case r.Payload == nil && e.Payload != "" && r.Erased == 0 && !r.Exported:
		return e, &Damage{r.Index, r.Index, "its payload was removed"}
	case r.Payload != nil && (jws.Hash(r.Payload) != e.Payload || r.User != e.User && !r.Exported):
		return e, &Damage{r.Index, r.Index, "its payload was edited"}
	}
	return e, nil
}

// ErrErased is what reading an erased payload gives.
var ErrErased = errors.New("the payload was erased")

// ReadPayload is [Read], and also decodes the payload.
func ReadPayload[T any](r store.Record) (Entry, *T, error) {
	e, err := Read(r)
	switch {
	case err != nil:
		return e, nil, err
	case r.Erased != 0:
		return e, nil, ErrErased
	case r.Payload == nil:
		return e, nil, errors.New("the entry has no payload")
	}
	payload, err := Decode[T](r)
	return e, payload, err
}

// Decode decodes the payload of a record that has passed [Read].
func Decode[T any](r store.Record) (*T, error) {
	var payload salted[T]
	err := json.Unmarshal(r.Payload, &payload)
	return &payload.Data, err
}
