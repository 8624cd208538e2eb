package policy

import (
	"slices"

	"github.com/proviso/proviso/internal/call"
	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/schema"
)

const defaultReadRows = 1000

type sqlCall struct {
	request   call.Request // all but the body
	arguments *template
	fromInput []string // the parameters that no expression gives
}

func compileSQLCall(source *config.Capability, e *env, at config.Place) *sqlCall {
	q := &sqlCall{
		request:   call.Request{Method: call.MethodSQL, Path: source.Call.SQL, OneRow: source.Call.OneRow},
		arguments: e.templates(source.Call.Arguments, at.Key("arguments")),
	}
	write := source.Kind != "read"
	switch {
	case source.Call.OneRow:
		q.request.MaxRows = 1
	case source.Call.MaxRows != nil:
		q.request.MaxRows = *source.Call.MaxRows
	case write:
		at.Key("max_rows").Errorf("a write says how many rows it may change; add one_row: true, or max_rows")
	default:
		q.request.MaxRows = defaultReadRows
	}
	statement, err := call.ParseStatement(source.Call.SQL)
	switch {
	case err != nil:
		at.Key("sql").Errorf("%v", err)
	case statement.Changes && !write:
		at.Key("sql").Errorf("this statement changes rows; say kind: write")
	case !statement.Changes && write:
		at.Key("sql").Errorf("a write is an INSERT, UPDATE, DELETE or MERGE, as only their rows can be counted")
	default:
		q.bind(statement.Parameters, source.Call.Arguments, e.vars["input"], at)
	}
	return q
}

// bind finds a value for each parameter, and a parameter for each expression.
func (q *sqlCall) bind(parameters []string, arguments map[string]config.Template, input *schema.Shape, at config.Place) {
	for _, name := range parameters {
		if _, given := arguments[name]; given {
			continue
		}
		if _, listed := input.Properties[name]; !listed {
			known := slices.Concat(schema.Keys(input.Properties), schema.Keys(arguments))
			at.Key("sql").Errorf(":%s is neither an input field nor under arguments; %s", name, schema.Suggest(name, known))
		}
		q.fromInput = append(q.fromInput, name)
	}
	for _, name := range schema.Keys(arguments) {
		if !slices.Contains(parameters, name) {
			at.Key("arguments").Key(name).Errorf("the statement has no such parameter; %s", schema.Suggest(name, parameters))
		}
	}
}

func (q *sqlCall) uses() [][]string { return q.arguments.uses() }

func (q *sqlCall) checkInput(map[string]any) error { return nil }

func (q *sqlCall) render(s *scope) (call.Request, error) {
	arguments, err := q.arguments.object(s)
	if err != nil {
		return call.Request{}, err
	}
	for _, name := range q.fromInput {
		arguments[name] = s.input.fields[name]
	}
	req := q.request
	req.Body = string(schema.Encode(arguments))
	return req, nil
}
