package schema

import "slices"

// close makes every object that wanted picks refuse the properties that it
// does not list, unless it says otherwise itself.
//
// The parts of an allOf, anyOf or oneOf cannot be closed one by one, as each
// would refuse the others' properties. They are closed together, by
// unevaluatedProperties on the schema that joins them.
func (g *graph) close(wanted func(node) bool) {
	g.markShared()
	for _, v := range g.vertices {
		if v.tested || v.shared && v.role != member || saysOpenness(v.node) {
			continue
		}
		if v.isBareReference() && !v.target.shared && !v.target.tested {
			continue // its target is closed in its own right
		}
		if !slices.ContainsFunc(flatten(v), func(part *vertex) bool { return wanted(part.node) }) {
			continue
		}
		if len(v.branches) == 0 {
			v.node["additionalProperties"] = false
		} else {
			v.node["unevaluatedProperties"] = false
		}
	}
}

// implyTypes takes a schema with properties for an object, and one with items
// for an array. JSON Schema would let any other value through unchecked.
func (g *graph) implyTypes() {
	for _, v := range g.vertices {
		switch {
		case v.node["type"] != nil || v.tested || v.role == branch || len(v.branches) > 0:
		case listsProperties(v.node):
			v.node["type"] = "object"
		case v.node["items"] != nil:
			v.node["type"] = "array"
		}
	}
}

// markShared finds the definitions that serve as a part of something larger.
func (g *graph) markShared() {
	for _, v := range g.vertices {
		if v.target == nil || v.role != branch && !v.tested && v.isBareReference() {
			continue
		}
		for t := v.target; t != nil && !t.shared; t = t.target {
			t.shared = true
		}
	}
}

func (v *vertex) isBareReference() bool {
	return v.target != nil && len(v.branches) == 1 && !listsProperties(v.node)
}

func saysOpenness(n node) bool {
	return n["additionalProperties"] != nil || n["unevaluatedProperties"] != nil
}

func listsProperties(n node) bool { return n["properties"] != nil }

func describesObject(n node) bool {
	return hasType(n, "object") || listsProperties(n) || n["patternProperties"] != nil
}
