package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/store"
)

// An Explanation is the whole history of one action, told from the log.
type Explanation struct {
	Action *proviso.Action `json:"action"`
	Events []Event         `json:"events"`
	// Reproduced is true if every decision came out the same when run again.
	Reproduced bool `json:"reproduced"`
}

// An Event is one log entry with its payload.
type Event struct {
	audit.Entry
	Decided *Decided `json:"decided,omitzero"`
	// Erased is the log entry that records the erasure of the payload, if it is gone.
	Erased int64 `json:"erased,omitzero"`

	Reason  string         `json:"reason,omitempty"`
	Cause   string         `json:"cause,omitempty"`
	Result  jsontext.Value `json:"result,omitzero"`
	Source  string         `json:"source,omitempty"`
	Comment string         `json:"comment,omitempty"`
}

// Decided is a decision with what it was made of.
type Decided struct {
	Agent policy.Agent `json:"agent"`
	User  *policy.User `json:"user,omitzero"`
	// Proof is the agent's signature over Request, if it signed.
	Proof     string          `json:"proof,omitempty"`
	Request   string          `json:"request,omitempty"`
	Input     jsontext.Value  `json:"input"`
	Now       time.Time       `json:"now"`
	Facts     policy.Facts    `json:"facts,omitempty"`
	Decision  policy.Decision `json:"decision"`
	Approvers []string        `json:"approvers,omitempty"`
	// Undoes is the action that it reverses, and Comment the words of whoever asked for that.
	Undoes  string `json:"undoes,omitempty"`
	Comment string `json:"comment,omitempty"`
	// Again is the effect of running it again, on the stored policy, facts,
	// time and limit totals. Same compares the whole decision.
	Again policy.Effect `json:"again"`
	Same  bool          `json:"same"`
}

// Explain tells the history of an action. It needs the store and nothing else.
func Explain(ctx context.Context, r store.Reader, id string) (*Explanation, error) {
	a, err := findAction(ctx, r, id)
	if err != nil {
		return nil, err
	}
	x := &Explanation{Reproduced: true}
	if x.Action, err = a.view(ctx, r, true); err != nil {
		return nil, err
	}
	policies := &Policies{Document: r.Policy}
	for index := a.Latest; index != 0; {
		record, err := r.Record(ctx, index)
		if err != nil {
			return nil, fmt.Errorf("log entry %d: %w", index, err)
		}
		event, err := ReadEvent(record)
		if err == nil {
			err = policies.DecideAgain(ctx, event)
		}
		if err != nil {
			return nil, err
		}
		if event.Action != id || event.Previous >= index {
			return nil, &audit.Damage{First: index, Last: index, What: "it does not belong to action " + id}
		}
		x.Events, index = append(x.Events, event), event.Previous
		x.Reproduced = x.Reproduced && (event.Decided == nil || event.Decided.Same)
	}
	slices.Reverse(x.Events)
	return x, nil
}

// ReadEvent checks a record against its hashes and, if it is about an action,
// decodes its payload.
func ReadEvent(record store.Record) (e Event, err error) {
	e.Erased = record.Erased
	if e.Entry, err = audit.Read(record); err != nil || record.Payload == nil || e.Action == "" {
		return e, err
	}
	if e.Type == audit.Decision {
		e.Decided, err = ReadDecided(record)
		return e, err
	}
	n, err := audit.Decode[note](record)
	e.Reason, e.Cause, e.Result, e.Source, e.Comment = n.Reason, n.Cause, n.Result, n.Source, n.Comment
	return e, err
}

// ReadDecided decodes the payload of a decision that has passed [audit.Read].
func ReadDecided(record store.Record) (*Decided, error) {
	if record.Payload == nil {
		return nil, errors.New("the export leaves out the payloads, which this needs: make one with --payloads")
	}
	g, err := audit.Decode[grounds](record)
	return g.decided(), err
}

func (g *grounds) decided() *Decided {
	d := &Decided{Proof: g.Proof, Request: g.Request, Input: g.Input, Now: g.Now, Facts: g.Facts, Decision: g.Decision, Approvers: g.Approvers,
		Undoes: g.Undoes, Comment: g.Comment}
	if g.Caller != nil {
		d.Agent, d.User = g.Caller.Agent, g.Caller.User
	}
	return d
}

// Under returns the request that was decided, as a capability reads it.
func (d *Decided) Under(c *policy.Capability) (policy.Request, error) {
	input, err := c.ParseInput(d.Input)
	return policy.Request{Input: input, User: d.User, Agent: d.Agent, Now: d.Now}, err
}
