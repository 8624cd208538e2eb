package console

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/gateway"
)

// maxComment is in characters.
const maxComment = 2000

// A moment is one step of an action's timeline.
type moment struct {
	gateway.Step
	What   string
	Answer sheet
}

func (c *Console) action(v *visit) error { return c.showAction(v, nil) }

// showAction shows an action as it stands, and why the person's decision on it failed if it did.
func (c *Console) showAction(v *visit, failure error) error {
	of, err := c.gateway.Case(v.Context(), v.caller, v.PathValue("id"))
	if err != nil {
		return err
	}
	seen, _ := strconv.ParseInt(v.Form.Get("seen"), 10, 64)
	k := c.newCard(v, of, true, seen)
	k.Comment = v.PostForm.Get("comment")
	timeline := make([]moment, len(of.Steps))
	for i, step := range of.Steps {
		timeline[i] = moment{step, tell(step), newSheet(step.Result, roomInList)}
	}
	page := view{Title: "Action", Section: "activity", Data: struct {
		Card     *card
		Timeline []moment
	}{k, timeline}}
	if of.Status.Open() {
		page.Live = link("/actions/"+of.ID, nil, "seen", v.Form.Get("seen"))
	}
	if of.Status == proviso.Pending {
		page.Section = "inbox"
	}
	if p, ok := errors.AsType[*proviso.Problem](failure); ok && p.Code == "stale_digest" {
		page.Status, page.Alert = http.StatusConflict, "Your decision was not recorded, because this request is no longer what you were shown. Look at it again."
	} else if failure != nil {
		page.Status, page.Alert = c.refusal(v, failure)
	}
	return c.render(v, "action", page)
}

var (
	verdicts = map[proviso.Status][2]string{ // of the first decision, and of a later one
		proviso.Sending: {"Allowed by the rules, and sent", "Checked again on fresh facts, and sent"},
		proviso.Pending: {"Held for a person", "Changed while it waited, and held again"},
		proviso.Denied:  {"Denied", "Checked again on fresh facts, and denied"},
	}
	outcomes = map[proviso.Status]string{proviso.Succeeded: "Succeeded", proviso.Failed: "Failed, and was not applied", proviso.Unknown: "Outcome unknown"}
	sources  = map[string]string{"lookup": ", as its lookup found", "retry": ", as a safe retry found"}
	others   = map[audit.Type]string{
		audit.Drift: "Stopped, because a value had changed", audit.Expiry: "Expired", audit.Withdrawal: "Withdrawn", audit.Retry: "Sent again, under the same key",
		audit.Conflict: "A late reply says that it was applied after all",
	}
)

// tell says in a line what a step was.
func tell(s gateway.Step) string {
	switch {
	case s.Type == audit.Decision && s.Previous == 0 && len(s.Approvers) > 0:
		return "Checked on fresh facts, and sent under a plan approved by " + strings.Join(s.Approvers, ", ")
	case s.Type == audit.Decision:
		return verdicts[s.Status][min(s.Previous, 1)]
	case s.Type == audit.Approval:
		return "Approved by " + s.Person
	case s.Type == audit.Rejection:
		return "Rejected by " + s.Person
	case s.Type == audit.Outcome && s.Person != "":
		return "Resolved as " + string(s.Status) + " by " + s.Person
	case s.Type == audit.Outcome:
		return outcomes[s.Status] + sources[s.Source]
	case others[s.Type] != "":
		return others[s.Type]
	}
	return statusWord(proviso.Status(strings.ReplaceAll(string(s.Type), "_", " ")))
}

func (c *Console) approve(v *visit) error {
	return c.act(v, func(ctx context.Context, id, comment string) (*proviso.Action, error) {
		return c.gateway.Approve(ctx, v.caller, id, v.PostForm.Get("digest"), comment)
	})
}

func (c *Console) reject(v *visit) error {
	return c.act(v, func(ctx context.Context, id, comment string) (*proviso.Action, error) {
		return c.gateway.Reject(ctx, v.caller, id, v.PostForm.Get("digest"), comment)
	})
}

func (c *Console) resolve(v *visit) error {
	return c.act(v, func(ctx context.Context, id, comment string) (*proviso.Action, error) {
		return c.gateway.Resolve(ctx, v.caller, id, proviso.Status(v.PostForm.Get("outcome")), comment)
	})
}

func (c *Console) lookUp(v *visit) error {
	return c.act(v, func(ctx context.Context, id, _ string) (*proviso.Action, error) {
		return nil, c.gateway.LookUp(ctx, v.caller, id)
	})
}

// act passes a person's word to the gateway, and shows what came of it: in the
// queue that they came from or, if that needs explaining, on the action's page.
func (c *Console) act(v *visit, do func(ctx context.Context, id, comment string) (*proviso.Action, error)) error {
	id, comment := v.PathValue("id"), strings.TrimSpace(v.PostForm.Get("comment"))
	if utf8.RuneCountInString(comment) > maxComment {
		return c.showAction(v, invalid("A comment may have at most %d characters. Nothing was done.", maxComment))
	}
	action, err := do(v.Context(), id, comment)
	switch back := v.PostForm.Get("back"); {
	case err != nil:
		return c.showAction(v, err)
	case back != "/" && back != "/unknown", action != nil && action.Status == proviso.Denied:
		return v.redirect("/actions/" + id)
	default:
		return v.redirect(link(back, nil, "done", id))
	}
}
