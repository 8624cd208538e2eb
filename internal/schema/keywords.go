package schema

import (
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// node is one schema object. Schemas that are just true or false have no node.
type node = map[string]any

// A role says what a keyword's subschemas describe.
type role int

const (
	plain      role = iota // it has no subschemas
	member                 // a property or an item of the value
	branch                 // the value itself
	condition              // a test, which closing would turn around
	definition             // nothing, until referred to
)

type keyword struct {
	role  role
	named bool // it holds a map of schemas
}

var keywords = func() map[string]keyword {
	all := map[string]keyword{
		"properties": {member, true}, "patternProperties": {member, true},
		"dependentSchemas": {branch, true},
		"$defs":            {definition, true}, "definitions": {definition, true},
	}
	for role, names := range map[role]string{
		member:    "additionalProperties unevaluatedProperties items prefixItems unevaluatedItems",
		branch:    "allOf anyOf oneOf then else",
		condition: "not if contains propertyNames",
		plain: `$schema $ref $comment type enum const format pattern required dependentRequired
			minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength
			minItems maxItems uniqueItems minContains maxContains minProperties maxProperties
			title description default examples deprecated readOnly writeOnly contentEncoding contentMediaType`,
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = keyword{role: role}
		}
	}
	return all
}()

// IsKeyword reports whether a schema may use the keyword. Extensions, which
// start with "x-", are accepted too and mean nothing.
func IsKeyword(name string) bool {
	_, ok := keywords[name]
	return ok
}

// Rewrite replaces each direct subschema of a schema object with what visit
// returns for it. Key is the name or index under the keyword, if it has one.
func Rewrite(n map[string]any, visit func(keyword, key string, sub any) any) {
	for _, name := range Keys(n) {
		kw := keywords[name]
		if kw.role == plain {
			continue
		}
		list, isList := n[name].([]any)
		switch named, isMap := n[name].(node); {
		case kw.named && isMap:
			for _, key := range Keys(named) {
				named[key] = visit(name, key, named[key])
			}
		case isList:
			for i := range list {
				list[i] = visit(name, strconv.Itoa(i), list[i])
			}
		default:
			n[name] = visit(name, "", n[name])
		}
	}
}

// Resolve follows a reference such as "#/$defs/order" from the root of a
// parsed document.
func Resolve(root any, ref string) (any, bool) {
	pointer, local := strings.CutPrefix(ref, "#")
	pointer, err := url.PathUnescape(pointer)
	if !local || err != nil || pointer != "" && pointer[0] != '/' {
		return nil, false
	}
	steps := strings.Split(pointer, "/")[1:]
	for i, step := range steps {
		steps[i] = strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
	}
	return At(root, steps)
}

// identity tells schema objects apart, since maps cannot be compared.
func identity(n node) uintptr { return reflect.ValueOf(n).Pointer() }

// typesOf lists the names under "type".
func typesOf(n node) []any {
	switch t := n["type"].(type) {
	case nil:
		return nil
	case []any:
		return t
	default:
		return []any{t}
	}
}

func hasType(n node, name string) bool { return slices.Contains(typesOf(n), any(name)) }
