package policy

import (
	"strconv"
	"sync"

	"cel.dev/cel-go/common/types"

	"github.com/proviso/proviso/internal/schema"
)

// A typeSystem shows schemas to CEL's checker as struct types, so that a
// misspelt field is an error at load. At run time the values are maps.
type typeSystem struct {
	types.Provider

	mu      sync.Mutex
	structs map[*schema.Shape]*types.Type
	byName  map[string]structType
	unknown map[string]structType // where each unknown field was last looked for
}

type structType struct {
	path  string // at which it was first met
	shape *schema.Shape
}

func newTypeSystem(base types.Provider) *typeSystem {
	return &typeSystem{Provider: base, structs: map[*schema.Shape]*types.Type{}, byName: map[string]structType{}, unknown: map[string]structType{}}
}

var scalarTypes = map[schema.Kind]*types.Type{
	schema.String: types.StringType, schema.Integer: types.IntType, schema.Float: types.DoubleType, schema.Boolean: types.BoolType,
}

// instant is the shape of now, the one variable that is not JSON.
var instant = &schema.Shape{}

// maxTypeDepth ends a list or a map that holds itself.
const maxTypeDepth = 8

func (t *typeSystem) typeOf(shape *schema.Shape, path string) *types.Type {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.build(shape, path, 0)
}

func (t *typeSystem) build(shape *schema.Shape, path string, depth int) *types.Type {
	switch {
	case shape == nil || depth > maxTypeDepth:
		return types.DynType
	case shape == instant:
		return types.TimestampType
	case scalarTypes[shape.Kind] != nil:
		return scalarTypes[shape.Kind]
	case shape.Kind == schema.Array:
		return types.NewListType(t.build(shape.Items, path+"[]", depth+1))
	case shape.Kind != schema.Object:
		return types.DynType
	case shape.Properties == nil && shape.Open:
		return types.NewMapType(types.StringType, t.build(shape.Rest, path+"[]", depth+1))
	}
	if t.structs[shape] == nil {
		// The brackets keep the checker from reading input.x as the name of a type.
		name := "object(" + path + ")"
		if _, taken := t.byName[name]; taken {
			name += strconv.Itoa(len(t.byName))
		}
		t.structs[shape], t.byName[name] = types.NewObjectType(name), structType{path, shape}
	}
	return t.structs[shape]
}

func (t *typeSystem) FindStructType(name string) (*types.Type, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s, ok := t.byName[name]; ok {
		return types.NewTypeTypeWithParam(t.structs[s.shape]), true
	}
	return t.Provider.FindStructType(name)
}

func (t *typeSystem) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s, ok := t.byName[name]
	if !ok {
		return t.Provider.FindStructFieldType(name, field)
	}
	if _, listed := s.shape.Properties[field]; !listed && !s.shape.Open {
		t.unknown[field] = s
		return nil, false
	}
	return &types.FieldType{Type: t.build(s.shape.Field(field), s.path+"."+field, 0)}, true
}

// elementOf returns the shape of the items of a list type.
func (t *typeSystem) elementOf(list *types.Type) *schema.Shape {
	if list.Kind() != types.ListKind {
		return nil
	}
	element := list.Parameters()[0]
	for kind, scalar := range scalarTypes {
		if scalar.IsExactType(element) {
			return &schema.Shape{Kind: kind}
		}
	}
	return t.byName[element.TypeName()].shape
}
