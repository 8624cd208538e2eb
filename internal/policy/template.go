package policy

import (
	"fmt"
	"slices"

	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/schema"
)

// A template builds JSON from expressions. At most one of its fields is set;
// with none it gives null.
type template struct {
	expr   *expr
	fields map[string]*template
	items  []*template
}

// template compiles one value. It returns nil if the key was left out.
func (e *env) template(source config.Template, at config.Place) *template {
	if source == nil {
		return nil
	}
	value, err := schema.ParseDocument(source)
	if err != nil {
		at.Errorf("%v", err)
	}
	return e.templateOf(value, at)
}

// templates compiles a map as one object. It returns nil if the key was left out.
func (e *env) templates(sources map[string]config.Template, at config.Place) *template {
	if sources == nil {
		return nil
	}
	t := &template{fields: make(map[string]*template, len(sources))}
	for _, name := range schema.Keys(sources) {
		t.fields[name] = e.template(sources[name], at.Key(name))
	}
	return t
}

func (e *env) templateOf(value any, at config.Place) *template {
	t := &template{}
	switch value := value.(type) {
	case nil:
	case map[string]any:
		t.fields = make(map[string]*template, len(value))
		for _, name := range schema.Keys(value) {
			t.fields[name] = e.templateOf(value[name], at.Key(name))
		}
	case []any:
		t.items = make([]*template, len(value))
		for i, item := range value {
			t.items[i] = e.templateOf(item, at.Index(i))
		}
	default:
		if value == "" {
			at.Errorf(`the expression is empty; write '""' for empty text`)
		}
		t.expr = e.compile(config.Expr(fmt.Sprint(value)), at)
	}
	return t
}

// uses lists what all of the template's expressions read, as expr.uses does.
func (t *template) uses() (uses [][]string) {
	if t == nil {
		return nil
	}
	if t.expr != nil {
		return t.expr.uses
	}
	for _, name := range schema.Keys(t.fields) {
		uses = append(uses, t.fields[name].uses()...)
	}
	for _, item := range t.items {
		uses = append(uses, item.uses()...)
	}
	return uses
}

// object renders a template made by env.templates. A nil one is empty.
func (t *template) object(s *scope) (map[string]any, error) {
	fields := map[string]any{}
	if t == nil {
		return fields, nil
	}
	for _, name := range schema.Keys(t.fields) {
		value, err := t.fields[name].render(s)
		if err != nil {
			return nil, err
		}
		if value != (omitted{}) {
			fields[name] = value
		}
	}
	return fields, nil
}

// render gives a parsed JSON value, or omitted.
func (t *template) render(s *scope) (any, error) {
	switch {
	case t.expr != nil:
		return t.expr.json(s)
	case t.fields != nil:
		return t.object(s)
	case t.items == nil:
		return nil, nil
	}
	items := make([]any, len(t.items))
	for i, item := range t.items {
		var err error
		if items[i], err = item.render(s); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(items, func(item any) bool { return item == omitted{} }), nil
}

// json evaluates an expression for sending. A plain path passes its value on
// digit for digit, and one to an input field that was not given is omitted.
func (x *expr) json(s *scope) (any, error) {
	if x.path != nil && x.path[0] == "input" {
		return pick(s.input.fields, x.path[1:]), nil
	}
	value, err := x.eval(s)
	if err != nil {
		return nil, err
	}
	converted, err := toJSON(value)
	if err != nil || len(x.path) < 2 {
		return converted, err
	}
	return pick(s.lookUp(x.path[0]).(*object).fields, x.path[1:]), nil
}

func pick(value any, path []string) any {
	if part, given := schema.At(value, path); given {
		return part
	}
	return omitted{}
}
