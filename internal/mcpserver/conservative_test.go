package mcpserver

import "testing"

func TestConservativeSchemas(t *testing.T) {
	const plain = `{"additionalProperties":false,"properties":{"id":{"maximum":18446744073709551615,"oneOf":[{"const":1}]}},"type":"object"}`
	for full, want := range map[string]string{
		plain: plain,
		`{"properties":{"any":true,"list":{"type":"array"},"no":false}}`: `{"properties":{"any":{},"list":{"items":{},"type":"array"},"no":{"not":{}}}}`,
		`{"oneOf":[{"properties":{"k":{"const":1},"a":{}},"required":["a"]},{"$ref":"#/$defs/b"},{"$ref":"#"}],"unevaluatedProperties":false,` +
			`"$defs":{"b":{"properties":{"k":{"const":2},"a":{}}}}}`: `{"$defs":{"b":{"properties":{"a":{},"k":{"const":2}}}},"$schema":"https://json-schema.org/draft/2020-12/schema","properties":{"a":{},"k":{"anyOf":[{"const":1},{"const":2}]}}}`,
		`{"allOf":[{"properties":{"a":{},"b":{"$ref":"#/allOf/0/properties/a"}}}]}`: `{"properties":{"a":{},"b":{}}}`,
	} {
		if got := string(conservative([]byte(full))); got != want {
			t.Errorf("%s\ngave %s\nwant %s", full, got, want)
		}
	}
}
