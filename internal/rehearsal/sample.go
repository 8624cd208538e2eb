package rehearsal

import (
	"strings"

	"github.com/proviso/proviso/internal/policy"
	"github.com/proviso/proviso/internal/schema"
)

// samples lists requests for a capability: those of the cases, the ones that are
// allowed first, and then one made up. There are none if no agent may call it.
func (s Subject) samples(name string, cases []Case) []step {
	agents := s.agentsWith(name)
	if len(agents) == 0 {
		return nil
	}
	var allowed, others []step
	for _, c := range cases {
		for _, st := range c.steps {
			if st.person == nil && st.Call == name && st.Expect == "allow" {
				allowed = append(allowed, st)
			} else if st.person == nil && st.Call == name {
				others = append(others, st)
			}
		}
	}
	c := s.Policy.Capability(name)
	root, _ := schema.ParseDocument(c.InputSchema) // it has been compiled
	madeUp := request{
		capability: c, input: schema.Encode(sample(root, root, 8)),
		agent: policy.Agent{ID: agents[0], Proof: "signature"}, user: &policy.User{ID: "drill", Roles: s.Config.Capabilities[name].Roles},
	}
	return append(append(allowed, others...), step{request: madeUp, now: defaultNow})
}

// sample makes up a small value that a plain schema accepts. The caller checks it.
func sample(root, node any, depth int) any {
	n, _ := node.(map[string]any)
	if depth == 0 {
		return nil
	}
	if ref, ok := n["$ref"].(string); ok {
		target, _ := schema.Resolve(root, ref)
		return sample(root, target, depth-1)
	}
	for _, key := range []string{"const", "enum", "examples", "default", "minimum"} {
		if list, _ := n[key].([]any); len(list) > 0 && (key == "enum" || key == "examples") {
			return list[0]
		} else if n[key] != nil {
			return n[key]
		}
	}
	switch n["type"] {
	case "string":
		length, _ := n["minLength"].(schema.Number)
		least, _ := length.Int64()
		return strings.Repeat("x", int(min(max(least, 1), 1024)))
	case "integer", "number":
		return schema.Number("1")
	case "boolean":
		return false
	case "array":
		return []any{sample(root, n["items"], depth-1)}
	}
	object := map[string]any{}
	properties, _ := n["properties"].(map[string]any)
	required, _ := n["required"].([]any)
	for _, name := range required {
		if name, ok := name.(string); ok {
			object[name] = sample(root, properties[name], depth/2)
		}
	}
	return object
}
