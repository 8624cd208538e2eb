package schema

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// maxShapes bounds the distinct combinations of parts in one schema.
const maxShapes = 100_000

// Kind is a set of JSON types, null aside.
type Kind uint8

// The kinds. Any is that of a schema which names no type.
const (
	Object Kind = 1 << iota
	Array
	String
	Integer
	Float // JSON Schema's "number"
	Boolean
	Any Kind = 0
)

var kinds = map[any]Kind{"object": Object, "array": Array, "string": String, "integer": Integer, "number": Float, "boolean": Boolean}

// A Shape is what a schema says of a value's structure, with references
// followed and alternatives merged. Shapes may form cycles. A nil Shape is any
// value.
type Shape struct {
	Kind       Kind
	Properties map[string]*Shape // nil if it lists none
	Required   map[string]bool   // under every alternative
	Open       bool              // it admits properties that it does not list
	Rest       *Shape            // of those
	Items      *Shape

	// These are known only of a plain value that one schema describes.
	Enum   []any
	Bounds map[string]any // minimum and its like, by keyword
}

// Field returns the shape of a property, listed or not.
func (s *Shape) Field(name string) *Shape {
	if s == nil {
		return nil
	}
	if field, ok := s.Properties[name]; ok {
		return field
	}
	return s.Rest
}

// Item returns the shape of an array's items.
func (s *Shape) Item() *Shape {
	if s == nil {
		return nil
	}
	return s.Items
}

// Admits reports whether a value of the kind fits the shape.
func (s *Shape) Admits(kind Kind) bool {
	return s == nil || s.Kind == Any || s.Kind&kind != 0 || kind == Integer && s.Kind&Float != 0
}

type shaper struct {
	*graph
	output bool
	done   map[string]*Shape
}

func (g *graph) shape(output bool) (*Shape, error) {
	b := shaper{g, output, map[string]*Shape{}}
	shape := b.build([]*vertex{g.root})
	if len(b.done) > maxShapes {
		return nil, &Error{Message: fmt.Sprintf("the alternatives of this schema combine in more than %d ways; simplify it", maxShapes)}
	}
	return shape, nil
}

// build merges all that the vertices say of one value.
func (b *shaper) build(start []*vertex) *Shape {
	if len(start) == 0 || len(b.done) > maxShapes {
		return nil
	}
	if len(start) == 1 && start[0].isBareReference() && start[0].node["type"] == nil && start[0].node["items"] == nil {
		return b.build([]*vertex{start[0].target})
	}
	parts := flatten(start...)
	var key []byte
	for _, v := range parts {
		key = binary.AppendUvarint(key, uint64(v.id))
	}
	if shape, ok := b.done[string(key)]; ok {
		return shape
	}
	shape := &Shape{}
	b.done[string(key)] = shape
	if len(start) == 1 {
		shape.Required = map[string]bool{}
		b.required(start[0], shape.Required, map[*vertex]bool{})
	}
	b.fill(shape, parts)
	if values, _ := parts[0].node["enum"].([]any); len(parts) == 1 && shape.Kind&(Object|Array) == 0 {
		shape.Bounds = bounds(parts[0].node)
		if !slices.ContainsFunc(values, func(value any) bool { return KindOf(value)&(Object|Array) != 0 }) {
			shape.Enum = values
		}
	}
	return shape
}

func bounds(n node) (found map[string]any) {
	for _, keyword := range []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"} {
		if n[keyword] != nil {
			if found == nil {
				found = map[string]any{}
			}
			found[keyword] = n[keyword]
		}
	}
	return found
}

func (b *shaper) fill(shape *Shape, parts []*vertex) {
	var rest, items []*vertex
	fields := map[string][]*vertex{}
	listed := false
	for _, v := range parts {
		shape.Kind |= kindOf(v.node)
		properties, ok := v.node["properties"].(node)
		listed = listed || ok
		for name, sub := range properties {
			if sub != false {
				fields[name] = b.collect(fields[name], sub)
			}
		}
		for _, sub := range otherProperties(v.node) {
			shape.Open = true
			rest = b.collect(rest, sub)
		}
		prefix, _ := v.node["prefixItems"].([]any)
		items = b.collect(b.collect(items, prefix...), v.node["items"])
	}
	if shape.Kind&Float != 0 {
		shape.Kind &^= Integer
	}
	if b.output {
		// An output that lists properties shows only those, and one that lists none shows all.
		shape.Open = len(fields) == 0 && (!listed || shape.Open)
	}
	if listed && (len(fields) > 0 || !shape.Open) {
		shape.Properties = make(map[string]*Shape, len(fields))
		for name, subs := range fields {
			shape.Properties[name] = b.build(subs)
		}
	}
	if shape.Open {
		shape.Rest = b.build(rest)
	}
	shape.Items = b.build(items)
}

func (g *graph) collect(list []*vertex, subs ...any) []*vertex {
	for _, sub := range subs {
		if v := g.of(sub); v != nil {
			list = append(list, v)
		}
	}
	return list
}

// otherProperties returns the schemas that admit unlisted properties.
func otherProperties(n node) (subs []any) {
	for _, name := range []string{"additionalProperties", "unevaluatedProperties"} {
		if sub := n[name]; sub != nil && sub != false {
			subs = append(subs, sub)
		}
	}
	patterns, _ := n["patternProperties"].(node)
	for _, sub := range patterns {
		subs = append(subs, sub)
	}
	return subs
}

func (g *graph) required(v *vertex, into map[string]bool, seen map[*vertex]bool) {
	if v == nil || seen[v] {
		return
	}
	seen[v] = true
	names, _ := v.node["required"].([]any)
	for _, name := range names {
		into[fmt.Sprint(name)] = true
	}
	all, _ := v.node["allOf"].([]any)
	for _, part := range append(g.collect(nil, all...), v.target) {
		g.required(part, into, seen)
	}
}

// kindOf reads a schema's types, or infers them from its other keywords.
func kindOf(n node) (kind Kind) {
	for _, name := range typesOf(n) {
		kind |= kinds[name]
	}
	switch {
	case n["type"] != nil:
		return kind
	case describesObject(n):
		return Object
	case n["items"] != nil:
		return Array
	}
	values, _ := n["enum"].([]any)
	for _, value := range values {
		kind |= KindOf(value)
	}
	return kind | KindOf(n["const"])
}

// KindOf returns the kind of a parsed value; Any for null.
func KindOf(value any) Kind {
	switch value := value.(type) {
	case node:
		return Object
	case []any:
		return Array
	case string:
		return String
	case bool:
		return Boolean
	case Number:
		if strings.Contains(string(value), ".") || strings.Contains(string(value), "e-") {
			return Float
		}
		return Integer
	}
	return Any
}
