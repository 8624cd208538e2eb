package tally

import "time"

// The kinds of counter, and what each is named by.
const (
	// Verdict counts first decisions, by the status that they gave.
	Verdict = "verdict"
	// Rule counts the rules that fired in them, by effect, capability and name, with tabs between.
	Rule = "rule"
	// Spent sums what released actions charged, by limit.
	Spent = "spent"
	// Wait counts approved actions, by their place in [Waits].
	Wait = "wait"
	// Waited sums their waits in seconds. It has no name.
	Waited = "waited"
)

// Waits part the times to approval: place i holds those below Waits[i], and one
// more holds the rest. Stored counters depend on them.
var Waits = []time.Duration{time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 8 * time.Hour}

// A Span is a stretch of time up to now, counted in equal periods.
type Span struct {
	Name    string
	Grain   time.Duration
	Periods int
}

// Spans are those for which counters are kept.
var Spans = []Span{{"hour", time.Minute, 60}, {"day", time.Hour, 24}, {"month", 24 * time.Hour, 30}}

// From is when the span's first period begins.
func (s Span) From(now time.Time) time.Time {
	return now.Truncate(s.Grain).Add(-time.Duration(s.Periods-1) * s.Grain)
}
