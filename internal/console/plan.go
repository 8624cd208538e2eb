package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/identity"
	"github.com/proviso/proviso/internal/problem"
)

// stepsPage is how many steps a page shows, and shownLimits how many limit totals.
const stepsPage, shownLimits = 100, 8

// A stepFilter is one way to narrow a plan's steps to those that need a look.
type stepFilter struct {
	Name, Label string
	keeps       func(proviso.PlanStep) bool

	Count   int
	Link    string
	Current bool
}

var stepFilters = []stepFilter{
	{Label: "All steps", keeps: func(proviso.PlanStep) bool { return true }},
	{Name: "denied", Label: "Denied", keeps: func(s proviso.PlanStep) bool { return s.Effect == proviso.StepDenied }},
	{Name: "asks", Label: "Asked", keeps: func(s proviso.PlanStep) bool { return s.Effect == proviso.StepAsks }},
	{Name: "unusual", Label: "Stand out", keeps: func(s proviso.PlanStep) bool { return s.Review.Unusual != "" }},
	{Name: "deferred", Label: "Decided later", keeps: func(s proviso.PlanStep) bool { return s.Effect == proviso.StepDeferred }},
	{Name: "final", Label: "Cannot be undone", keeps: func(s proviso.PlanStep) bool { return !s.Review.Reversible }},
}

// A stepRow is a step as a plan's page shows it.
type stepRow struct{ proviso.PlanStep }

// Headline marks all that repeats the input, since a step comes without its facts.
func (s stepRow) Headline() []phrase {
	return attribute(cmp.Or(s.Review.Summary, s.Capability), jsontext.Value(s.Input), nil)
}

// A planSheet is a plan with one page of its steps.
type planSheet struct {
	*proviso.Plan
	Filters     []stepFilter
	Shown       []stepRow
	Later       string
	Fullest     []proviso.LimitTotal
	OtherLimits int
}

func newPlanSheet(v *visit, path string, p *proviso.Plan) planSheet {
	sheet := planSheet{Plan: p, Fullest: p.Limits[:min(len(p.Limits), shownLimits)], OtherLimits: max(len(p.Limits)-shownLimits, 0)}
	chosen := p.Steps
	for _, f := range stepFilters {
		kept := slices.DeleteFunc(slices.Clone(p.Steps), func(s proviso.PlanStep) bool { return !f.keeps(s) })
		if f.Count, f.Link, f.Current = len(kept), link(path, nil, "only", f.Name), f.Name == v.Form.Get("only"); f.Current {
			chosen = kept
		}
		if f.Count > 0 {
			sheet.Filters = append(sheet.Filters, f)
		}
	}
	shown, next := pageOf(v, chosen, stepsPage)
	for _, step := range shown {
		sheet.Shown = append(sheet.Shown, stepRow{step})
	}
	if next != "" {
		sheet.Later = link(path, nil, "only", v.Form.Get("only"), "skip", next)
	}
	return sheet
}

func (c *Console) plan(v *visit) error { return c.showPlan(v, nil) }

// showPlan shows a plan as it stands, and why the person's decision on it failed if it did.
func (c *Console) showPlan(v *visit, failure error) error {
	run, err := c.runs.Run(v.Context(), v.caller, v.PathValue("id"), 0)
	if err != nil {
		return err
	} else if run.Plan == nil {
		return problem.New(http.StatusNotFound, "unknown_run", "This run has no plan, or its plan was erased from the log.")
	}
	path, waiting := "/runs/"+run.ID+"/plan", !run.Plan.ExpiresAt.IsZero()
	page := view{Title: "Plan", Section: "activity", Data: struct {
		*proviso.Run
		Sheet             planSheet
		Waiting, Approved bool
	}{run, newPlanSheet(v, path, run.Plan), waiting, slices.Contains(run.Plan.Approvers, v.caller.Person.ID)}}
	if waiting { // never live: the steps on the page are those of the digest in its form
		page.Section = "inbox"
	} else if !run.Ended() {
		page.Live = link(path, nil, "only", v.Form.Get("only"), "skip", v.Form.Get("skip"))
	}
	if failure != nil {
		page.Status, page.Alert = c.refusal(v, failure)
	}
	return c.render(v, "plan", page)
}

// decisionOf returns the digest and comment of a form.
func decisionOf(v *visit) (digest, comment string, err error) {
	digest, comment = v.PostForm.Get("digest"), strings.TrimSpace(v.PostForm.Get("comment"))
	if digest == "" || utf8.RuneCountInString(comment) > maxComment {
		err = invalid("The form needs its digest, and a comment may have at most %d characters. Nothing was done.", maxComment)
	}
	return digest, comment, err
}

func (c *Console) decidePlan(decide func(ctx context.Context, person *identity.Caller, id, digest, comment string) (*proviso.Run, error)) handler {
	return func(v *visit) error {
		digest, comment, err := decisionOf(v)
		if err == nil {
			_, err = decide(v.Context(), v.caller, v.PathValue("id"), digest, comment)
		}
		if err != nil {
			return c.showPlan(v, err)
		}
		return v.redirect("/runs/" + v.PathValue("id") + "/plan")
	}
}
