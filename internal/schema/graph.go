package schema

import (
	"fmt"
	"slices"
	"strings"
)

// Error is a fault in a schema.
type Error struct {
	Path    []string // keys from the schema's root to the fault
	Message string
}

func (e *Error) Error() string {
	if len(e.Path) == 0 {
		return e.Message
	}
	return strings.Join(e.Path, ".") + ": " + e.Message
}

// A vertex is a schema object with its references resolved.
type vertex struct {
	node     node
	id       int
	path     []string
	role     role      // of the keyword that holds it
	tested   bool      // it lies somewhere under a condition
	target   *vertex   // of its $ref
	branches []*vertex // whatever else describes the same value, target included
	tests    []*vertex // under "not" and "if"
	shared   bool      // it is one of several parts of some value's description
}

// A graph is a whole schema.
type graph struct {
	root     *vertex
	vertices []*vertex
	byNode   map[uintptr]*vertex
}

func newGraph(root node) (*graph, error) {
	g := &graph{byNode: map[uintptr]*vertex{}}
	var err error
	if g.root, err = g.add(root, nil, member, false); err != nil {
		return nil, err
	}
	for _, v := range g.vertices {
		if err := g.link(v); err != nil {
			return nil, err
		}
	}
	state := make([]visit, len(g.vertices))
	for _, v := range g.vertices {
		if v.loops(state) {
			return nil, &Error{v.path, "this schema is defined as itself; refer back only from inside a property or an item"}
		}
	}
	return g, nil
}

// of returns the vertex of a subschema, or nil for true, false and nothing.
func (g *graph) of(sub any) *vertex {
	n, _ := sub.(node)
	return g.byNode[identity(n)]
}

func (g *graph) add(n node, path []string, r role, tested bool) (*vertex, error) {
	v := &vertex{node: n, id: len(g.vertices), path: path, role: r, tested: tested, shared: r == branch}
	g.vertices = append(g.vertices, v)
	g.byNode[identity(n)] = v
	err := v.checkKeywords()
	Rewrite(n, func(name, key string, sub any) any {
		if _, isBool := sub.(bool); isBool || err != nil {
			return sub
		}
		at := v.at(name)
		if key != "" {
			at = append(at, key)
		}
		child, ok := sub.(node)
		if !ok {
			err = &Error{at, "expected a schema, such as {type: string}"}
			return sub
		}
		role := keywords[name].role
		var added *vertex
		added, err = g.add(child, at, role, tested || role == condition)
		if role == branch {
			v.branches = append(v.branches, added)
		} else if name == "not" || name == "if" {
			v.tests = append(v.tests, added)
		}
		return sub
	})
	return v, err
}

func (v *vertex) at(key string) []string { return append(slices.Clip(v.path), key) }

var typeNames = []string{"array", "boolean", "integer", "null", "number", "object", "string"}

// checkKeywords refuses what JSON Schema would ignore: a misspelt "maximum"
// would otherwise be no maximum at all.
func (v *vertex) checkKeywords() error {
	for _, name := range Keys(v.node) {
		if IsKeyword(name) || strings.HasPrefix(name, "x-") {
			continue
		}
		fix := `remove it, or move it under "properties" if it is a field`
		if nearest := Nearest(name, Keys(keywords)); name == "nullable" {
			fix = `write type: [string, "null"] or the like`
		} else if nearest != "" {
			fix = "did you mean " + Quote(nearest) + "?"
		}
		return &Error{v.at(name), fmt.Sprintf("unknown schema keyword %s; %s", Quote(name), fix)}
	}
	for _, t := range typesOf(v.node) {
		if t == nil {
			return &Error{v.at("type"), `write "null" in quotes`}
		}
		if name := fmt.Sprint(t); !slices.Contains(typeNames, name) {
			return &Error{v.at("type"), fmt.Sprintf("unknown type %s; %s", Quote(name), Suggest(name, typeNames))}
		}
	}
	// Every schema is read as draft 2020-12: older ones lack the keyword that closes.
	delete(v.node, "$schema")
	return nil
}

func (g *graph) link(v *vertex) error {
	ref, ok := v.node["$ref"]
	if !ok {
		return nil
	}
	text, _ := ref.(string)
	target, _ := Resolve(g.root.node, text)
	if _, isBool := target.(bool); isBool {
		return nil
	}
	if v.target = g.of(target); v.target == nil {
		return &Error{v.at("$ref"), fmt.Sprintf(`%s is not a schema in this one; define it under $defs and write "#/$defs/NAME"`, Quote(text))}
	}
	v.branches = append(v.branches, v.target)
	return nil
}

type visit uint8

const (
	unseen visit = iota
	entered
	left
)

func (v *vertex) loops(state []visit) bool {
	if state[v.id] != unseen {
		return state[v.id] == entered
	}
	state[v.id] = entered
	for _, next := range slices.Concat(v.branches, v.tests) {
		if next.loops(state) {
			return true
		}
	}
	state[v.id] = left
	return false
}

// flatten returns the vertices and all their branches, each once, in order.
func flatten(start ...*vertex) []*vertex {
	if len(start) == 1 && len(start[0].branches) == 0 {
		return start
	}
	var all []*vertex
	seen := map[*vertex]bool{}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		if v := queue[0]; !seen[v] {
			seen[v] = true
			all = append(all, v)
			queue = append(queue, v.branches...)
		}
	}
	slices.SortFunc(all, func(a, b *vertex) int { return a.id - b.id })
	return all
}
