package sandbox

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso/internal/sandbox/wire"
	"github.com/proviso/proviso/internal/sandbox/worker"
)

// A pythonTurn is a turn as a sandbox sends it. Any script can write to the
// pipe, so it has no list or map, which would take far more memory than its text.
type pythonTurn struct {
	Call   *wire.Call
	Logs   string // whole lines
	Wake   int64
	Done   bool
	Result string
	Error  *Error
}

func (t *pythonTurn) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	type fields pythonTurn
	return json.UnmarshalDecode(dec, (*fields)(t), json.RejectUnknownMembers(true))
}

var (
	// Limits label a metric, so a script may not invent one.
	reportedLimits = []wire.Limit{"", wire.Memory, wire.Stack, wire.Processes, wire.Tmp, wire.Logs, wire.Transfer}
	shortWord      = regexp.MustCompile(`^\w{0,64}$`)
)

// turn words a limit and shortens a result, so that both are the same as TypeScript's.
func (t *pythonTurn) turn(limits Limits) (wire.Turn, error) {
	e := t.Error
	if len(t.Logs) > 2*limits.Logs ||
		e != nil && (!slices.Contains(reportedLimits, e.Limit) || !shortWord.MatchString(e.Code) || !shortWord.MatchString(e.Action) || e.Line < 0) {
		return wire.Turn{}, &Error{Code: wire.CodeCrashed, Message: "The sandbox sent what its protocol does not allow."}
	}
	turn := wire.Turn{Wake: t.Wake, Done: t.Done, Result: t.Result, Error: e}
	if t.Call != nil {
		turn.Calls = []wire.Call{*t.Call}
	}
	for line := range strings.Lines(t.Logs) {
		turn.Logs = append(turn.Logs, strings.TrimSuffix(line, "\n"))
	}
	if e != nil && e.Limit != "" {
		turn.Error = limits.Exceeded(e.Limit)
		turn.Error.Line = e.Line
	}
	if len(t.Result) > limits.Result && jsontext.Value(t.Result).IsValid() {
		turn.Result = worker.Shorten(t.Result, limits.Result)
	}
	return turn, nil
}
