package gateway

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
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
	Facts     policy.Facts    `json:"facts,omitempty"`
	Decision  policy.Decision `json:"decision"`
	Approvers []string        `json:"approvers,omitempty"`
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
	for index := a.Latest; index != 0; {
		event, err := readEvent(ctx, r, index)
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

func readEvent(ctx context.Context, r store.Reader, index int64) (e Event, err error) {
	record, err := r.Record(ctx, index)
	if err != nil {
		return e, fmt.Errorf("log entry %d: %w", index, err)
	}
	if e.Entry, err = audit.Read(record); err != nil || record.Payload == nil {
		return e, err
	}
	if e.Type != audit.Decision {
		_, n, err := audit.ReadPayload[note](record)
		if err == nil {
			e.Reason, e.Cause, e.Result, e.Source, e.Comment = n.Reason, n.Cause, n.Result, n.Source, n.Comment
		}
		return e, err
	}
	_, g, err := audit.ReadPayload[grounds](record)
	if err != nil {
		return e, err
	}
	e.Decided = &Decided{
		Agent: g.Caller.Agent, User: g.Caller.User, Proof: g.Proof, Request: g.Request,
		Facts: g.Facts, Decision: g.Decision, Approvers: g.Approvers,
	}
	again, err := decideAgain(ctx, r, e.Entry, g)
	if err != nil {
		return e, fmt.Errorf("running the decision in log entry %d again: %w", index, err)
	}
	logged, _ := json.Marshal(g.Decision, json.Deterministic(true))
	rerun, err := json.Marshal(again, json.Deterministic(true))
	e.Decided.Again, e.Decided.Same = again.Effect, slices.Equal(logged, rerun)
	return e, err
}

func decideAgain(ctx context.Context, r store.Reader, e audit.Entry, g *grounds) (d policy.Decision, err error) {
	document, err := r.Policy(ctx, e.Policy)
	if err != nil {
		return d, fmt.Errorf("policy %s: %w", e.Policy, err)
	}
	p, err := policy.Restore(document)
	if err != nil {
		return d, err
	}
	capability := p.Capability(e.Capability)
	if p.Hash != e.Policy || capability == nil {
		return d, fmt.Errorf("the stored policy %s was edited", e.Policy)
	}
	input, err := capability.ParseInput(g.Input)
	if err != nil {
		return d, err
	}
	d = capability.Decide(policy.Request{Input: input, User: g.Caller.User, Agent: g.Caller.Agent, Now: g.Now}, g.Facts)
	used := make([]int64, len(d.Charges))
	for i, c := range g.Decision.Charges[:min(len(used), len(g.Decision.Charges))] {
		used[i] = c.Used
	}
	return d.Apply(used), nil
}
