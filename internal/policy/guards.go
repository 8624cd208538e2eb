package policy

import (
	"cmp"
	"fmt"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/content"
	"github.com/proviso/proviso/internal/schema"
)

const redact = "redact"

type guard struct {
	content.Redactor
	name   string
	source *config.Guard
	called bool // by an expression
}

// guards are in the order of their names.
type guards []*guard

func compileGuards(sources map[string]*config.Guard, at config.Place) (all guards) {
	for _, name := range schema.Keys(sources) {
		source, at := sources[name], at.Key(name)
		d := &content.Detector{Cards: slices.Contains(source.Detect, "cards"), Secrets: slices.Contains(source.Detect, "secrets")}
		for i, pattern := range source.Patterns {
			if err := d.AddPattern(pattern); err != nil {
				at.Key("patterns").Index(i).Errorf("%v; write an RE2 expression, in 'single quotes'", err)
			}
		}
		for i, phrase := range source.Phrases {
			if err := d.AddPhrase(phrase); err != nil {
				at.Key("phrases").Index(i).Errorf("%v; remove it", err)
			}
		}
		all = append(all, &guard{Redactor: content.Redactor{Detector: d, Marker: content.Marker(name)}, name: name, source: source})
	}
	return all
}

// checkUsed refuses a guard that does nothing, which would pass for a protection.
func (all guards) checkUsed(at config.Place) {
	for _, g := range all {
		if g.source.Input == "" && g.source.Result == "" && !g.called {
			at.Key(g.name).Errorf("this guard does nothing; give it input or result, or call detects(%q, x) in a rule", g.name)
		}
	}
}

func (g *guard) covers(c *Capability) bool {
	return len(g.source.Capabilities) == 0 || slices.ContainsFunc(g.source.Capabilities, func(pattern string) bool { return config.Matches(pattern, c.Name) })
}

// A screen is the guards that apply in one place, by what they do.
type screen struct {
	deny, ask, withhold guards
	questions           []Question // of ask
	input, result       content.Redactors
}

func (all guards) screen(applies func(*guard) bool) (s screen) {
	for _, g := range all {
		if !applies(g) {
			continue
		}
		switch g.source.Input {
		case string(Ask):
			s.ask = append(s.ask, g)
		case string(Deny):
			// A denied input is logged, so it is redacted too. The marker then
			// stands for the find, and the decision still runs again the same way.
			s.deny, s.input = append(s.deny, g), slices.Insert(s.input, 0, g.Redactor)
		case redact:
			s.input = append(s.input, g.Redactor)
		}
		switch g.source.Result {
		case string(Deny):
			s.withhold = append(s.withhold, g)
		case redact:
			s.result = append(s.result, g.Redactor)
		}
	}
	return s
}

func (all guards) screenOf(c *Capability) screen {
	s := all.screen(func(g *guard) bool { return g.covers(c) })
	for _, g := range s.ask {
		reason := cmp.Or(g.source.Reason, "The guard "+g.name+" found something in the input, so this needs a person's approval.")
		s.questions = append(s.questions, c.question(g.name, reason, g.source.Approval, g.source))
	}
	return s
}

// denial returns the guard that denies an input, if any does.
func (s *screen) denial(input map[string]any) *guard {
	for _, g := range s.deny {
		if g.Marked(input) || g.Finds(input, s.input) {
			return g
		}
	}
	return nil
}

func (g *guard) deny() Decision {
	reason := cmp.Or(g.source.Reason, "The input holds something that the guard "+g.name+" does not allow. Leave it out.")
	return Decision{Effect: Deny, Reason: reason, Cause: "denied by guard " + g.name}
}

func (s *screen) asks(input map[string]any) (questions []Question) {
	for i, g := range s.ask {
		if g.Finds(input, s.input) {
			questions = append(questions, s.questions[i])
		}
	}
	return questions
}

// withheld returns the notice that stands for a value, or "" if it may pass.
func (s *screen) withheld(value any) string {
	for _, g := range s.withhold {
		if g.Finds(value, s.result) {
			return fmt.Sprintf("The guard %s withheld this. The outcome stands.", g.name)
		}
	}
	return ""
}

func (s *screen) json(raw jsontext.Value) jsontext.Value {
	if len(s.withhold)+len(s.result) == 0 || len(raw) == 0 {
		return raw
	}
	value, err := schema.ParseDocument(raw)
	notice := "The guards could not read this, and withheld it. The outcome stands."
	if err == nil {
		notice = s.withheld(value)
	}
	if notice != "" {
		return schema.Encode(map[string]any{"withheld": notice})
	}
	if redacted, changed := s.result.Value(value); changed {
		return schema.Encode(redacted)
	}
	return raw
}

func (s *screen) text(text string) string {
	if notice := s.withheld(text); notice != "" {
		return notice
	}
	return s.result.Text(text)
}

// ScreenText applies the capability's result guards to other text from its
// upstream, such as the body of a refusal.
func (c *Capability) ScreenText(text string) string { return c.screen.text(text) }

// ScreenJSON applies result guards to what an agent's script returns: those
// that cover any capability of the agent's, as the value may come from any.
func (p *Policy) ScreenJSON(agent string, value jsontext.Value) jsontext.Value {
	return p.screenFor(agent).json(value)
}

// ScreenText is ScreenJSON for a line of a script's log, or its error.
func (p *Policy) ScreenText(agent, text string) string { return p.screenFor(agent).text(text) }

// screenFor gives an agent that is no longer configured all the guards.
func (p *Policy) screenFor(agent string) *screen {
	if g, ok := p.agents[agent]; ok {
		return &g.screen
	}
	return new(p.guards.screen(func(*guard) bool { return true }))
}

// named finds a guard for detects(). The built-in detectors need no guard.
func (all guards) named(name string) *guard {
	if i := slices.IndexFunc(all, func(g *guard) bool { return g.name == name }); i >= 0 {
		return all[i]
	}
	if name != "cards" && name != "secrets" {
		return nil
	}
	return &guard{Redactor: content.Redactor{Detector: &content.Detector{Cards: name == "cards", Secrets: name == "secrets"}, Marker: content.Marker(name)}}
}

// extend adds detects(guard, value) to the language. It is also true of the
// guard's marker, since rules see an input after it has been redacted.
func (all guards) extend(base *cel.Env) (*cel.Env, error) {
	detects := func(name, subject ref.Val) ref.Val {
		g := all.named(string(name.(types.String))) // Validate has seen to it
		value, err := toJSON(subject)
		if err != nil {
			return types.WrapErr(err)
		}
		return types.Bool(g.Marked(value) || g.Finds(value, nil))
	}
	return base.Extend(
		cel.Function("detects", cel.Overload("detects_string_dyn", []*cel.Type{cel.StringType, cel.DynType}, cel.BoolType, cel.BinaryBinding(detects))),
		cel.ASTValidators(all),
	)
}

// Name implements cel.ASTValidator.
func (guards) Name() string { return "proviso.guards" }

// Validate implements cel.ASTValidator: a guard's name is checked at load.
func (all guards) Validate(_ *cel.Env, _ cel.ValidatorConfig, tree *ast.AST, issues *cel.Issues) {
	for _, use := range ast.MatchDescendants(ast.NavigateAST(tree), ast.FunctionMatcher("detects")) {
		name, _ := use.AsCall().Args()[0].AsLiteral().(types.String)
		if g := all.named(string(name)); g != nil {
			g.called = true
			continue
		}
		names := []string{"cards", "secrets"}
		for _, g := range all {
			names = append(names, g.name)
		}
		issues.ReportErrorAtID(use.ID(), "detects() takes the name of a guard, in quotes; %s", schema.Suggest(string(name), names))
	}
}
