package config

import (
	"reflect"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type object = map[string]any

// JSONSchema describes the file, so that editors can complete and check it.
func JSONSchema() []byte {
	root := describe(reflect.TypeFor[Config](), options{})
	root["$schema"] = "http://json-schema.org/draft-07/schema#"
	root["title"] = "Proviso configuration"
	text, _ := json.Marshal(root, json.Deterministic(true), jsontext.WithIndent("  ")) // only maps, lists and text
	return append(text, '\n')
}

func describe(t reflect.Type, opts options) object {
	switch t {
	case jsonType:
		return object{}
	case reflect.TypeFor[Expr]():
		return object{"type": []string{"string", "number", "boolean"}}
	case reflect.TypeFor[time.Duration]():
		return orVariable(object{"type": "string", "pattern": `^([0-9.]+(ns|us|µs|ms|s|m|h|d))+$`}, opts)
	case reflect.TypeFor[Bytes]():
		return object{"type": []string{"string", "integer"}}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem(), opts)
	case reflect.Struct:
		return describeStruct(layoutOf(t), opts)
	case reflect.Map:
		return object{"type": []string{"object", "null"}, "additionalProperties": describe(t.Elem(), opts)}
	case reflect.Slice:
		return object{"type": "array", "items": describe(t.Elem(), opts)}
	case reflect.Bool:
		return orVariable(object{"type": "boolean"}, opts)
	case reflect.Float64:
		return orVariable(object{"type": "number"}, opts)
	case reflect.String:
		if opts.enum != nil {
			return orVariable(object{"enum": opts.enum}, opts)
		}
		return object{"type": "string"}
	}
	return orVariable(object{"type": "integer"}, opts)
}

func describeStruct(l *layout, opts options) object {
	properties := object{}
	for name, f := range l.fields {
		property := describe(f.typ, f.inherit(opts))
		property["description"] = f.doc
		properties[name] = property
	}
	described := object{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
	if l.required != nil {
		described["type"], described["required"] = "object", l.required
	}
	if l.whenFalse != nil {
		return object{"anyOf": []any{described, object{"const": false}}}
	}
	return described
}

func orVariable(described object, opts options) object {
	if opts.env == 0 {
		return described
	}
	return object{"anyOf": []any{described, object{"type": "string", "pattern": `\$\{`}}}
}
