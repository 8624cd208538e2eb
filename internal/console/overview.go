package console

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proviso/proviso/internal/audit"
	"github.com/proviso/proviso/internal/gateway"
	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/schema"
	"github.com/proviso/proviso/internal/store"
	"github.com/proviso/proviso/internal/tally"
)

const (
	topRules  = 8
	topTotals = 3
)

// An overview is made of counters alone, so its cost does not grow with the actions.
type overview struct {
	Spans    []tally.Span
	Span     tally.Span
	Chart    chart
	Rules    []bar
	Waits    []bar
	Approved int64
	MeanWait time.Duration
	Limits   []spending
	// Checkpoint is the last one, or Damage says why it does not verify.
	Checkpoint audit.Latest
	Damage     string
	// Behind is how many log entries are not counted yet, if that is more than a moment's worth.
	Behind   int64
	Channels []channel
}

// A bar is one row of a horizontal chart.
type bar struct {
	Label, Note, Class, Width string
	Total                     int64
}

// spending is one limit: what was charged to it in the span, and its fullest totals now.
type spending struct {
	Name, Spent string
	Meters      []meter
}

type channel struct {
	Name string
	store.Outbox
}

func (c *Console) overview(v *visit) error {
	ctx, o := v.Context(), overview{Spans: tally.Spans, Span: tally.Spans[1]}
	if i := slices.IndexFunc(o.Spans, func(s tally.Span) bool { return s.Name == v.Form.Get("span") }); i >= 0 {
		o.Span = o.Spans[i]
	}
	from := o.Span.From(c.store.Now())
	counts, err := c.store.Counts(ctx, o.Span.Grain, from)
	if err != nil {
		return err
	}
	totals := map[string]map[string]int64{tally.Verdict: {}, tally.Rule: {}, tally.Spent: {}, tally.Wait: {}, tally.Waited: {}}
	for _, n := range counts {
		if of := totals[n.Kind]; of != nil {
			of[n.Name] += n.Total
		}
	}
	o.Chart, o.Rules = newChart(o.Span, from, counts), ruleBars(totals[tally.Rule])
	o.Waits, o.Approved = waitBars(totals[tally.Wait])
	o.MeanWait = time.Duration(totals[tally.Waited][""]/max(o.Approved, 1)) * time.Second
	if o.Limits, err = c.spending(ctx, totals[tally.Spent]); err != nil {
		return err
	}
	if err := c.health(ctx, &o); err != nil {
		return err
	}
	return c.render(v, "overview", view{Title: "Overview", Section: "overview", Data: o, Live: link("/overview", nil, "span", o.Span.Name)})
}

func ruleBars(fired map[string]int64) (bars []bar) {
	names := slices.SortedFunc(maps.Keys(fired), func(a, b string) int { return cmp.Or(cmp.Compare(fired[b], fired[a]), cmp.Compare(a, b)) })
	for _, name := range names[:min(len(names), topRules)] {
		effect, rest, _ := strings.Cut(name, "\t")
		capability, rule, _ := strings.Cut(rest, "\t")
		bars = append(bars, bar{Label: rule, Note: effect + " · " + capability, Class: effect, Total: fired[name], Width: percent(fired[name], fired[names[0]])})
	}
	return bars
}

func waitBars(approved map[string]int64) (bars []bar, total int64) {
	for _, n := range approved {
		total += n
	}
	for place := range len(tally.Waits) + 1 {
		label := "longer"
		if place < len(tally.Waits) {
			label = "under " + span(tally.Waits[place])
		}
		n := approved[strconv.Itoa(place)]
		bars = append(bars, bar{Label: label, Total: n, Width: percent(n, total)})
	}
	return bars, total
}

// spending reads the watched totals afresh, since their windows have moved on.
func (c *Console) spending(ctx context.Context, spent map[string]int64) (limits []spending, err error) {
	charges := map[string][]policy.Charge{}
	for _, capability := range c.config.Load().Capabilities {
		for _, limit := range capability.Limits {
			charges[limit.Name] = nil
		}
	}
	watched, err := c.store.WatchedTotals(ctx)
	if err != nil {
		return nil, err
	}
	for _, w := range watched {
		step, err := gateway.ReadStep(ctx, c.store.Reader, w.Decision)
		if err != nil {
			return nil, err
		}
		for _, charge := range cmp.Or(step.Decision, &policy.Decision{}).Charges {
			if _, configured := charges[w.Limit]; configured && charge.Limit == w.Limit {
				if charge.Used, err = c.store.Used(w.Key, charge.Within); err != nil {
					return nil, err
				}
				charge.Amount = 0
				charges[w.Limit] = append(charges[w.Limit], charge)
			}
		}
	}
	full := func(c policy.Charge) float64 { return float64(c.Used) / float64(max(c.Max, 1)) }
	for _, name := range schema.Keys(charges) {
		currency, totals := c.currency(name), charges[name]
		slices.SortStableFunc(totals, func(a, b policy.Charge) int { return cmp.Compare(full(b), full(a)) })
		limit := spending{Name: name, Spent: quantity(spent[name], currency)}
		for _, total := range totals[:min(len(totals), topTotals)] {
			limit.Meters = append(limit.Meters, newMeter(total, currency))
		}
		limits = append(limits, limit)
	}
	return limits, nil
}

// health adds how the log, the tally and the outbox stand.
func (c *Console) health(ctx context.Context, o *overview) (err error) {
	if o.Checkpoint, err = audit.ReadLatest(ctx, c.store.Reader); err != nil {
		o.Damage = err.Error()
	}
	tallied, err := c.store.Tallied(ctx)
	if err != nil {
		return err
	}
	if behind := c.store.LogSize() - tallied; behind > 20_000 {
		o.Behind = behind
	}
	for _, name := range schema.Keys(c.config.Load().Notifications) {
		outbox, err := c.store.Outbox(ctx, name)
		if err != nil {
			return err
		}
		o.Channels = append(o.Channels, channel{name, outbox})
	}
	return nil
}
