package schema

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A Schema is a compiled JSON Schema, safe for concurrent use.
type Schema struct {
	JSON  jsontext.Value // closed and self-contained, as published
	Shape *Shape

	validators []*jsonschema.Schema
	branching  *graph // set if validation can visit a value more than once
}

// CompileInput compiles the schema of a capability's input. With no schema,
// the input is an empty object. Faults are of type *Error.
func CompileInput(raw jsontext.Value) (*Schema, error) {
	if len(raw) == 0 {
		raw = jsontext.Value(`{"properties":{}}`)
	}
	g, err := read(raw)
	if err != nil {
		return nil, err
	}
	if g.root.node["type"] == nil {
		g.root.node["type"] = "object"
	}
	if g.root.node["type"] != "object" {
		return nil, &Error{[]string{"type"}, "an input is always an object; write type: object and put this value under properties"}
	}
	s := &Schema{}
	if slices.ContainsFunc(g.vertices, func(v *vertex) bool { return v.tested && v.target != nil }) {
		// Closing a definition that "not" refers to would make the test refuse less.
		open, _ := ParseDocument(Encode(g.root.node))
		if err := s.addValidator(open); err != nil {
			return nil, err
		}
	}
	g.implyTypes()
	g.close(describesObject)
	if err := s.addValidator(g.root.node); err != nil {
		return nil, err
	}
	if err := g.checkRequired(); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(g.vertices, func(v *vertex) bool { return v.target != nil }) {
		s.branching = g
	}
	s.JSON = Encode(g.root.node)
	s.Shape, err = g.shape(false)
	return s, err
}

// CompileOutput compiles the schema of a capability's result. It types and
// projects, and validates nothing: an odd reply does not undo a write.
func CompileOutput(raw jsontext.Value) (*Schema, error) {
	if len(raw) == 0 {
		return &Schema{}, nil
	}
	g, err := read(raw)
	if err != nil {
		return nil, err
	}
	g.close(listsProperties)
	shape, err := g.shape(true)
	return &Schema{JSON: Encode(g.root.node), Shape: shape}, err
}

func read(raw jsontext.Value) (*graph, error) {
	value, err := ParseDocument(raw)
	if err != nil {
		return nil, &Error{Message: err.Error()}
	}
	root, ok := value.(node)
	if !ok {
		return nil, &Error{Message: "expected a schema, such as {type: object, properties: {id: {type: string}}}"}
	}
	return newGraph(root)
}

func (s *Schema) addValidator(document any) error {
	const location = "proviso:///input"
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.AssertFormat()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(location, document); err != nil {
		return &Error{Message: err.Error()}
	}
	validator, err := compiler.Compile(location)
	var invalid *jsonschema.SchemaValidationError
	var fault *jsonschema.ValidationError
	if errors.As(err, &invalid) && errors.As(invalid.Err, &fault) {
		for len(fault.Causes) > 0 {
			fault = fault.Causes[0]
		}
		return &Error{fault.InstanceLocation, explain(fault)}
	}
	if err != nil {
		return &Error{Message: err.Error()}
	}
	s.validators = append(s.validators, validator)
	return nil
}

// checkRequired refuses a closed object that requires what it does not list,
// which no input could satisfy.
func (g *graph) checkRequired() error {
	for _, v := range g.vertices {
		if v.node["additionalProperties"] != false || v.node["patternProperties"] != nil {
			continue
		}
		properties, _ := v.node["properties"].(node)
		required, _ := v.node["required"].([]any)
		for _, item := range required {
			if name := fmt.Sprint(item); properties[name] == nil {
				return &Error{v.at("required"), fmt.Sprintf("%s is not among the properties; %s", Quote(name), Suggest(name, Keys(properties)))}
			}
		}
	}
	return nil
}
