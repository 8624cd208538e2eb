package wire

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// Limits bound one run. Sizes are in bytes.
type Limits struct {
	CPU      time.Duration
	Time     time.Duration // in all, but for waiting on a person
	Memory   int
	Calls    int
	Source   int
	Transfer int // the inputs and results of all calls together
	Result   int // what is kept of the value
	Logs     int // what is kept; LogFlood times as much ends the run

	// Only Python has processes and files.
	Processes int `json:",omitzero"`
	Tmp       int `json:",omitzero"`
}

// LogFlood is how far past Limits.Logs a script may print. A script that is
// merely chatty should lose lines, not stop between two writes.
const LogFlood = 16

// ForPlan returns the limits of a script that is planned. A plan may have as
// many steps as another script may make calls, and needs room to read for each.
func (l Limits) ForPlan() Limits {
	l.Calls, l.Time = 3*l.Calls, 3*l.Time
	return l
}

// Output is the size of the largest result, line or message that leaves a
// sandbox. Nothing is cut in there, because the content guards must see it whole.
func (l Limits) Output() int { return max(l.Transfer, l.Result, l.Logs) }

// Whole returns a line or a message as it is, or a note if it is too large to leave the sandbox.
func (l Limits) Whole(text string) string {
	if len(text) <= l.Output() {
		return text
	}
	return fmt.Sprintf("… %s left out", Size(len(text)))
}

// Turn is the size of the largest message from a worker. Escaping can make a byte six.
func (l Limits) Turn() int { return 6*(l.Transfer+l.Result+l.Logs) + 100*l.ForPlan().Calls + 1<<16 }

// A Limit names one of a run's limits, as the configuration does.
type Limit string

// The limits that end a run. Stack is the one that cannot be configured.
const (
	CPU      Limit = "cpu"
	Time     Limit = "time"
	Memory   Limit = "memory"
	Calls    Limit = "calls"
	Source   Limit = "source"
	Transfer Limit = "transfer"
	Logs     Limit = "logs"
	Stack    Limit = "stack"

	Processes Limit = "processes"
	Tmp       Limit = "tmp"
)

// An Error is why a run failed, in words that its author can act on.
type Error struct {
	Code    string
	Message string
	Limit   Limit  `json:",omitzero"`
	Line    int    `json:",omitzero"` // in the source as it was sent, from 1
	Action  string `json:",omitzero"` // the action whose error was not caught
}

func (e *Error) Error() string { return e.Message }

// The codes of an Error. A call's error that was not caught keeps its own.
const (
	CodeSyntax   = "syntax_error"
	CodeThrown   = "script_error"
	CodeStalled  = "stalled"
	CodeLimit    = "limit_exceeded"
	CodeMismatch = "replay_mismatch"
	CodeCrashed  = "sandbox_crashed"
)

// Exceeded returns the error of a run that passed a limit.
func (l Limits) Exceeded(limit Limit) *Error {
	detail := map[Limit]string{
		CPU:      fmt.Sprintf("of %v. Look for a loop that never ends or a slow regular expression, or work on less data", l.CPU),
		Time:     fmt.Sprintf("of %v. Split the work over several runs", l.Time),
		Memory:   fmt.Sprintf("of %s. Keep less data at once", Size(l.Memory)),
		Calls:    fmt.Sprintf("of %d. Split the work over several runs", l.Calls),
		Source:   fmt.Sprintf("of %s. Send a shorter script", Size(l.Source)),
		Transfer: fmt.Sprintf("of %s for the inputs and results of its calls, or for its own result. Move less data", Size(l.Transfer)),
		Logs:     fmt.Sprintf("of %s, %d times over. Print less", Size(l.Logs), LogFlood),
		Stack:    "on depth. Look for recursion that never ends, or for code or data nested very deeply",

		Processes: fmt.Sprintf("of %d, threads included. Start fewer", l.Processes),
		Tmp:       fmt.Sprintf("of %s. Keep less in /tmp", Size(l.Tmp)),
	}[limit]
	return &Error{Code: CodeLimit, Limit: limit, Message: fmt.Sprintf("The run passed its %s limit %s.", limit, detail)}
}

// Size writes a number of bytes for people.
func Size(bytes int) string { return humanize.IBytes(uint64(bytes)) }
