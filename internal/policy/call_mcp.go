package policy

import (
	"github.com/proviso/proviso/internal/call"
	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/schema"
)

type toolCall struct {
	request   call.Request // all but the body
	arguments *template    // nil to pass the input on
}

func compileToolCall(source *config.Capability, e *env, at config.Place) *toolCall {
	t := &toolCall{
		request:   call.Request{Method: call.MethodTool, Path: source.Call.Tool},
		arguments: e.templates(source.Call.Arguments, at.Key("arguments")),
	}
	if source.Pinned != nil {
		definition, _ := schema.ParseDocument(source.Pinned) // if it is unreadable, no tool matches its pin
		t.request.Pin = call.Pin(definition)
	}
	if output, err := schema.CompileOutput(source.Output); err == nil && output.Shape != nil {
		t.request.AsText = output.Shape.Kind == schema.String
	}
	return t
}

func (t *toolCall) uses() [][]string { return t.arguments.uses() }

func (t *toolCall) checkInput(map[string]any) error { return nil }

func (t *toolCall) render(s *scope) (req call.Request, err error) {
	arguments := s.input.fields
	if t.arguments != nil {
		arguments, err = t.arguments.object(s)
	}
	req = t.request
	req.Body = string(schema.Encode(arguments))
	return req, err
}
