package policy

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/proviso/proviso/internal/schema"
)

// A place is where a value sits, below one of the variables.
type place struct {
	parent *place
	key    string
}

func (p *place) steps() []string {
	if p == nil {
		return nil
	}
	return append(p.parent.steps(), p.key)
}

func (p *place) String() string { return schema.Path("", p.steps()) }

// An object is a JSON object as expressions see it. Unlike CEL's own maps, it
// treats null as absent, turns a value of the wrong type into an error, lists
// its keys in order, and notes what was read.
type object struct {
	place
	scope  *scope
	fields map[string]any
	shape  *schema.Shape
	nested map[string]ref.Val // lists and objects, converted once
	whole  traits.Mapper
	keys   traits.Lister
}

var _ traits.Mapper = (*object)(nil)

// convert gives a parsed value the CEL type that its schema promises.
func (s *scope) convert(value any, shape *schema.Shape, at place) ref.Val {
	if value != nil && !shape.Admits(schema.KindOf(value)) {
		return faultAt(at, "does not have the type that its schema gives")
	}
	switch value := value.(type) {
	case map[string]any:
		s.note(at, "object")
		return &object{place: at, scope: s, fields: value, shape: shape}
	case []any:
		return s.convertList(value, shape, at)
	}
	s.note(at, []any{value})
	switch value := value.(type) {
	case string:
		return types.String(value)
	case bool:
		return types.Bool(value)
	case schema.Number:
		return convertNumber(value, shape, at)
	}
	if shape != nil && shape.Kind != schema.Any {
		return faultAt(at, "is null")
	}
	return types.NullValue
}

func faultAt(at place, what string) ref.Val { return types.NewErr("%s %s", at.String(), what) }

// convertList fails as a whole if one item does, since "in" would pass over it.
func (s *scope) convertList(list []any, shape *schema.Shape, at place) ref.Val {
	s.note(at, len(list))
	items := make([]ref.Val, len(list))
	for i, item := range list {
		if items[i] = s.convert(item, shape.Item(), place{&at, strconv.Itoa(i)}); types.IsError(items[i]) {
			return items[i]
		}
	}
	return types.NewRefValList(types.DefaultTypeAdapter, items)
}

func convertNumber(number schema.Number, shape *schema.Shape, at place) ref.Val {
	whole := schema.KindOf(number) == schema.Integer
	if whole && (shape == nil || shape.Kind&schema.Float == 0) {
		n, err := number.Int64()
		if err != nil {
			return faultAt(at, "does not fit a 64-bit integer")
		}
		return types.Int(n)
	}
	f, err := number.Float64()
	if err != nil || whole && len(number) > 15 && !schema.FitsDouble(number) {
		return faultAt(at, "does not fit a double")
	}
	return types.Double(f)
}

func (o *object) Find(key ref.Val) (ref.Val, bool) {
	name, ok := key.(types.String)
	if !ok {
		return types.NewErr("the keys of %s are strings", o.String()), false
	}
	return o.field(string(name))
}

func (o *object) field(name string) (ref.Val, bool) {
	if known, ok := o.nested[name]; ok {
		return known, true
	}
	at, value := place{&o.place, name}, o.fields[name]
	if value == nil {
		o.scope.missed = at
		o.scope.note(at, nil)
		return nil, false
	}
	converted := o.scope.convert(value, o.shape.Field(name), at)
	switch value.(type) {
	case map[string]any, []any:
		if o.nested == nil {
			o.nested = map[string]ref.Val{}
		}
		o.nested[name] = converted
	}
	return converted, true
}

func (o *object) Get(key ref.Val) ref.Val {
	if value, _ := o.Find(key); value != nil {
		return value
	}
	return types.NewErr("%s%v", noSuchKey, key)
}

func (o *object) Contains(key ref.Val) ref.Val {
	value, found := o.Find(key)
	if value != nil && types.IsError(value) {
		return value
	}
	return types.Bool(found)
}

func (o *object) names() traits.Lister {
	if o.keys == nil {
		var names []string
		for _, name := range schema.Keys(o.fields) {
			if o.fields[name] != nil {
				names = append(names, name)
			}
		}
		o.scope.note(place{&o.place, "\x00keys"}, names)
		o.keys = types.NewStringList(types.DefaultTypeAdapter, names)
	}
	return o.keys
}

func (o *object) Iterator() traits.Iterator { return o.names().Iterator() }
func (o *object) Size() ref.Val             { return o.names().Size() }
func (o *object) Type() ref.Type            { return types.MapType }

// plain returns all of the object as an ordinary CEL map.
func (o *object) plain() traits.Mapper {
	if o.whole == nil {
		all := map[ref.Val]ref.Val{}
		for it := o.Iterator(); it.HasNext() == types.True; {
			key := it.Next()
			all[key] = o.Get(key)
		}
		o.whole = types.NewRefValMap(types.DefaultTypeAdapter, all)
	}
	return o.whole
}

// Equal is an error if a field on either side is: CEL's own maps would take
// such a field for equal.
func (o *object) Equal(other ref.Val) ref.Val {
	theirs, ok := other.(traits.Mapper)
	if !ok || o.Size() != theirs.Size() {
		return types.False
	}
	for it := o.Iterator(); it.HasNext() == types.True; {
		key := it.Next()
		their, found := theirs.Find(key)
		if !found {
			return types.False
		}
		if types.IsError(their) {
			return their
		}
		if same := o.Get(key).Equal(their); same != types.True {
			return same
		}
	}
	return types.True
}

func (o *object) Value() any                                  { return o.plain().Value() }
func (o *object) ConvertToNative(t reflect.Type) (any, error) { return o.plain().ConvertToNative(t) }
func (o *object) ConvertToType(t ref.Type) ref.Val            { return o.plain().ConvertToType(t) }

// omitted stands for an optional value that is not there.
type omitted struct{}

// toJSON turns the result of an expression into a parsed JSON value.
func toJSON(value ref.Val) (any, error) {
	switch value := value.(type) {
	case *types.Err:
		return nil, value
	case types.Null:
		return nil, nil
	case types.String, types.Bool:
		return value.Value(), nil
	case types.Int, types.Uint, types.Double:
		return schema.ParseNumber(fmt.Sprint(value.Value()))
	case types.Timestamp:
		return value.UTC().Format(time.RFC3339Nano), nil
	case *types.Optional:
		if !value.HasValue() {
			return omitted{}, nil
		}
		return toJSON(value.GetValue())
	case *object:
		value.scope.note(place{&value.place, "\x00all"}, value.fields)
		return value.fields, nil
	case traits.Mapper:
		return mapToJSON(value)
	case traits.Lister:
		return listToJSON(value)
	}
	return nil, fmt.Errorf("a %s cannot be sent; convert it with string()", value.Type().TypeName())
}

func mapToJSON(m traits.Mapper) (any, error) {
	fields := map[string]any{}
	for it := m.Iterator(); it.HasNext() == types.True; {
		key, ok := it.Next().(types.String)
		if !ok {
			return nil, errors.New("only a map with string keys can be sent")
		}
		value, err := toJSON(m.Get(key))
		if err != nil {
			return nil, err
		}
		if value != (omitted{}) {
			fields[string(key)] = value
		}
	}
	return fields, nil
}

func listToJSON(l traits.Lister) (any, error) {
	items := []any{}
	for it := l.Iterator(); it.HasNext() == types.True; {
		value, err := toJSON(it.Next())
		if err != nil {
			return nil, err
		}
		if value != (omitted{}) {
			items = append(items, value)
		}
	}
	return items, nil
}
