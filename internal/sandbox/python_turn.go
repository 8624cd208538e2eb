package sandbox

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso/internal/sandbox/wire"
)

// A pythonTurn is a turn as a sandbox sends it. Any script can write to the
// pipe, so it has no list or map, which would take far more memory than its text.
type pythonTurn struct {
	Call   *wire.Call
	Logs   string // lines, each ending in endOfLine
	Lost   int
	Wake   int64
	Done   bool
	Result string
	Error  *Error
}

// endOfLine is no newline, since guards must see what one print gave as a whole, such as a PEM key.
const endOfLine = "\x1e"

func (t *pythonTurn) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	type fields pythonTurn
	return json.UnmarshalDecode(dec, (*fields)(t), json.RejectUnknownMembers(true))
}

var (
	// Limits label a metric, so a script may not invent one.
	reportedLimits = []wire.Limit{"", wire.Memory, wire.Stack, wire.Processes, wire.Tmp, wire.Logs, wire.Transfer}
	shortWord      = regexp.MustCompile(`^\w{0,64}$`)
)

// turn words a limit, so that it is the same as TypeScript's.
func (t *pythonTurn) turn(limits Limits) (wire.Turn, error) {
	e := t.Error
	if strings.Count(t.Logs, endOfLine) > limits.Logs ||
		e != nil && (!slices.Contains(reportedLimits, e.Limit) || !shortWord.MatchString(e.Code) || !shortWord.MatchString(e.Action) || e.Line < 0) {
		return wire.Turn{}, &Error{Code: wire.CodeCrashed, Message: "The sandbox sent what its protocol does not allow."}
	}
	turn := wire.Turn{Lost: t.Lost, Wake: t.Wake, Done: t.Done, Result: t.Result, Error: e}
	if t.Call != nil {
		turn.Calls = []wire.Call{*t.Call}
	}
	lines := strings.Split(t.Logs, endOfLine)
	turn.Logs = lines[:len(lines)-1]
	if e != nil && e.Limit != "" {
		turn.Error = limits.Exceeded(e.Limit)
		turn.Error.Line = e.Line
	}
	return turn, nil
}
