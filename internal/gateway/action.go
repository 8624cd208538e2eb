package gateway

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
)

// An action moves only forward, and each move is a log entry:
//
//	new ─► denied
//	 ├───► pending ─► denied, rejected, expired
//	 │        ▼
//	 └───► sending ─► succeeded, failed
//	          ▼
//	       unknown ─► succeeded, failed
type action struct {
	store.Action
	state state

	// Payloads of its entries, nil until they are needed.
	grounds *grounds
	note    *note
}

// state is the gateway's own bookkeeping. It holds no input, fact or result.
type state struct {
	Write       bool     `json:"write,omitzero"`
	Credentials []string `json:"credentials,omitempty"`
	// Noted is the log entry whose note says how the action stands.
	Noted int64 `json:"noted,omitzero"`

	// Undoes is the action that it reverses.
	Undoes string `json:"undoes,omitempty"`

	Digest    string     `json:"digest,omitempty"`
	Expires   time.Time  `json:"expires,omitzero"`
	Approvals []approval `json:"approvals,omitempty"`

	progress
}

// progress is dropped when the action ends.
type progress struct {
	Reserved []store.Reservation `json:"reserved,omitempty"`
	// Sender fences the latest send, which was leased at Leased.
	Sender string    `json:"sender,omitempty"`
	Leased time.Time `json:"leased,omitzero"`
	// Quiet is when no send so far can still take effect.
	Quiet time.Time `json:"quiet,omitzero"`
	// RetryUntil ends the window in which the upstream deduplicates.
	RetryUntil time.Time `json:"retry_until,omitzero"`
	// Inquiries counts the tries at learning an unknown outcome.
	Inquiries int `json:"inquiries,omitzero"`
}

// grounds is the payload of a decision: all that is needed to make it again.
type grounds struct {
	Caller *identity.Caller `json:"caller"`
	// Proof and Request are the agent's signature and the body that it covers.
	Proof    string          `json:"proof,omitempty"`
	Request  string          `json:"request,omitempty"`
	Input    jsontext.Value  `json:"input"`
	Facts    policy.Facts    `json:"facts,omitempty"`
	Now      time.Time       `json:"now"`
	Decision policy.Decision `json:"decision"`

	Asks      []policy.Question `json:"asks,omitempty"`
	Salt      string            `json:"salt,omitempty"`
	Approvers []string          `json:"approvers,omitempty"`

	// Undoes is the action that it reverses, and Comment the words of whoever asked for that.
	Undoes  string `json:"undoes,omitempty"`
	Comment string `json:"comment,omitempty"`

	policy string // its hash, which the entry holds
}

// note is the payload of every other entry about an action.
type note struct {
	// Reason is for the agent, Cause for people.
	Reason string         `json:"reason,omitempty"`
	Cause  string         `json:"cause,omitempty"`
	Result jsontext.Value `json:"result,omitzero"`
	// Source is how an outcome was learnt: "reply", "retry", "lookup", "admin" or "gateway".
	Source  string `json:"source,omitempty"`
	Digest  string `json:"digest,omitempty"`
	Comment string `json:"comment,omitempty"`

	// Of the entry itself.
	time time.Time
	hash []byte
}

var (
	actionID        = regexp.MustCompile(`^act_[0-9a-f]{32}$`)
	errNoSuchAction = problem.New(http.StatusNotFound, "unknown_action", "There is no action with this id that you may see.")
)

func findAction(ctx context.Context, r store.Reader, id string) (*action, error) {
	if !actionID.MatchString(id) {
		return nil, errNoSuchAction
	}
	row, err := r.Action(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, errNoSuchAction
	} else if err != nil {
		return nil, err
	}
	return fromRow(row)
}

func fromRow(row *store.Action) (*action, error) {
	a := &action{Action: *row}
	return a, json.Unmarshal(row.State, &a.state)
}

// current reads the action again. It leaves a as it was, so a transaction that
// changes the copy is safe to repeat.
func (a *action) current(ctx context.Context, r store.Reader) (*action, error) {
	// While it is first sent, only its due time can change without a log entry.
	if a.Status == proviso.Sending {
		if same, err := r.Unchanged(ctx, &a.Action); same || err != nil {
			now := *a
			return &now, err
		}
	}
	now, err := findAction(ctx, r, a.ID)
	if err == nil && now.Decision == a.Decision {
		now.grounds = a.grounds
	}
	return now, err
}

// update changes an action in a transaction of its own.
func (g *Gateway) update(ctx context.Context, a *action, change func(*store.Tx, *action) error) (next *action, err error) {
	err = g.store.Write(ctx, func(tx *store.Tx) (err error) {
		if next, err = a.current(ctx, tx.Reader); err != nil {
			return err
		}
		return change(tx, next)
	})
	g.watchers.wake(a.ID)
	return next, err
}

// log appends an entry about the action as it now stands.
func (a *action) log(tx *store.Tx, e audit.Entry, payload any) (store.Record, error) {
	e.Action, e.Previous, e.Status = a.ID, a.Latest, a.Status
	e.Capability, e.Agent, e.User, e.Run = a.Capability, a.Agent, a.User, a.Run
	record, err := audit.Append(tx, e, payload)
	a.Latest = record.Index
	return record, err
}

// move takes the action to a status other than by a decision, logs why, and saves it.
func (a *action) move(tx *store.Tx, to proviso.Status, e audit.Entry, n note) error {
	if a.Status = to; !to.Open() {
		a.close(to, tx.Now)
	}
	record, err := a.log(tx, e, n)
	if err != nil {
		return err
	}
	n.time, n.hash = tx.Now, record.Hash
	a.note, a.state.Noted = &n, record.Index
	return a.save(tx.UpdateAction)
}

func (a *action) close(status proviso.Status, now time.Time) {
	a.Status, a.Closed, a.Due = status, now, time.Time{}
	a.state.progress, a.state.Credentials = progress{}, nil
}

func (a *action) save(put func(*store.Action) error) (err error) {
	if a.State, err = json.Marshal(a.state); err != nil {
		return err
	}
	return put(&a.Action)
}
