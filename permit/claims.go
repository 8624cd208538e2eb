package permit

import (
	"context"
	"time"

	"github.com/proviso/proviso/internal/jws"
)

// A Write is what a permit and a receipt both say of an action.
type Write struct {
	// Gateway and Upstream are the names in the gateway's configuration.
	Gateway, Upstream string
	// Action is the action's id, the same in every retry.
	Action string
	// User is empty if the agent acted for nobody.
	Agent, User string
	Capability  string
	Resource    string
	// Amount is in minor units, and nil if the capability has none.
	Amount *int64
	// Policy is the hash of the policy that decided.
	Policy    string
	Approvers []string
	IssuedAt  time.Time
}

func newWrite(c jws.Write) Write {
	return Write{
		Gateway: c.Gateway, Upstream: c.Upstream, Action: c.Action, Agent: c.Agent, User: c.User,
		Capability: c.Capability, Resource: c.Resource, Amount: c.Amount, Policy: c.Policy,
		Approvers: c.Approvers, IssuedAt: time.Unix(c.IssuedAt, 0),
	}
}

// A Permit is the gateway's leave for one request.
type Permit struct {
	Write
	ExpiresAt time.Time
	// Retry reports that this action was let through before, under another
	// permit. The handler must not apply it twice.
	Retry bool
}

// A Receipt is the gateway's statement of how a write ended.
type Receipt struct {
	Write
	// Outcome is the action's status, such as "succeeded" or "failed".
	Outcome string
	// ResultHash is the base64url SHA-256 of the action's result.
	ResultHash string
	// LogIndex and LogHash name the entry that records the outcome.
	LogIndex int64
	LogHash  string
}

// VerifyReceipt checks that token is a receipt of the named gateway. A receipt
// never expires, and outlives its key. The error is an [*Error].
func VerifyReceipt(ctx context.Context, keys *Keys, gateway, token string) (*Receipt, error) {
	var c jws.Receipt
	key, refusal := keys.open(ctx, token, jws.TypeReceipt, &c)
	switch {
	case refusal != nil:
		return nil, refusal
	case c.Gateway != gateway:
		return nil, refuse("wrong_gateway", "the receipt is from another gateway")
	case c.Action == "" || c.Outcome == "" || c.IssuedAt == 0:
		return nil, refuse("malformed", `a receipt needs "jti", "iat" and "outcome"`)
	case key.EndedBy(time.Unix(c.IssuedAt-1, 0)): // both times are whole seconds, so a tie may have come first
		return nil, refuse("ended_key", "the receipt is dated after its key was revoked or expired")
	}
	return &Receipt{Write: newWrite(c.Write), Outcome: c.Outcome, ResultHash: c.ResultHash, LogIndex: c.LogIndex, LogHash: c.LogHash}, nil
}
