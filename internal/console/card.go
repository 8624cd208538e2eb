package console

import (
	"cmp"
	"slices"
	"time"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/gateway"
	"github.com/proviso/proviso/internal/policy"
)

// The room, in bytes of HTML, for an action's input and again for its facts.
const (
	roomInList = 3000
	roomAlone  = 40_000
)

// A card is an action laid out for a person to judge.
type card struct {
	*gateway.Case
	Session *session
	// Alone is true on the action's own page.
	Alone bool

	Headline       []phrase
	Written, Known sheet
	Meters         []meter
	// Asked is the decision that the person is shown, and Renewed is true if an
	// earlier one was shown before it.
	Asked   int64
	Renewed bool
	Changes []change
	Changed int
	// Needed is the most approvals that any ask wants.
	Needed int
	// Approved is true if this person is among the approvers.
	Approved bool
	// Trouble is why the outcome is unknown, and CanLookUp whether a read could tell it.
	Trouble   string
	CanLookUp bool
	// Comment is what the person had typed, if their decision did not go through.
	Comment string
}

// A meter is one total against its limit.
type meter struct {
	Name, Per string
	Within    time.Duration
	// Left is what the limit leaves before this action, and Excess how far this action goes past it.
	Left, Excess, Used, Max string
	// UsedWidth and AfterWidth are the bar's lengths without and with this action.
	UsedWidth, AfterWidth string
	High                  bool
}

func newMeter(c policy.Charge, currency string) meter {
	after := c.Used + c.Amount
	m := meter{
		Name: c.Limit, Per: c.Per, Within: c.Within, High: float64(after) >= 0.8*float64(c.Max),
		Left: quantity(max(c.Max-c.Used, 0), currency), Used: quantity(c.Used, currency), Max: quantity(c.Max, currency),
		UsedWidth: percent(c.Used, c.Max), AfterWidth: percent(after, c.Max),
	}
	if c.Amount > 0 && after > c.Max {
		m.Excess = quantity(after-c.Max, currency)
	}
	return m
}

// newCard lays a case out. Changes are told since the decision seen, or else
// since the one before the present.
func (c *Console) newCard(v *visit, of *gateway.Case, alone bool, seen int64) *card {
	room, longest, mostChanges := roomInList, 200, 5
	if alone {
		room, longest, mostChanges = roomAlone, 4000, 100
	}
	now := c.gateway.Setup().Policy
	capability := now.Capability(of.Capability)
	k := &card{
		Case: of, Session: v.session, Alone: alone, Asked: of.Decision,
		Written: newSheet(of.Input, room), Known: factSheet(of.Facts, of.Capability, now, room),
		Headline:  attribute(clip(longest, cmp.Or(of.Summary, of.Capability)), of.Input, of.Facts),
		Approved:  slices.Contains(of.Approvers, v.caller.Person.ID),
		CanLookUp: capability != nil && capability.HasLookup() && !of.Erased,
	}
	for _, charge := range of.Charges {
		k.Meters = append(k.Meters, newMeter(charge, capability.Currency(charge.Limit)))
	}
	for _, ask := range of.Asks {
		k.Needed = max(k.Needed, ask.Approvals)
	}
	var earlier *gateway.Step
	for i, step := range of.Steps {
		if step.Decision != nil && step.Index < of.Decision && (earlier == nil || earlier.Index != seen) {
			earlier = &of.Steps[i]
		}
		if step.Type == audit.Outcome && step.Status == proviso.Unknown {
			k.Trouble = cmp.Or(step.Cause, step.Reason)
		}
	}
	if earlier != nil && (of.Status == proviso.Pending || of.Status == proviso.Denied) {
		k.Renewed = true
		k.Changes, k.Changed = changes(earlier.Facts, of.Facts, mostChanges)
	}
	return k
}
