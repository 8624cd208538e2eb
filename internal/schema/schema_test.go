package schema_test

import (
	"math/big"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/proviso/proviso/internal/schema"
)

func TestParse(t *testing.T) {
	for raw, want := range map[string]string{
		`{"b":4200.0,"a":42e2}`:                    `{"a":4200,"b":4200}`,
		`[1844674407370955161,4.500123e6,-0.0]`:    `[1844674407370955161,4500123,0]`,
		`[0.10,1E-2,1e300,0e99999999999,"\u00e9"]`: `[0.1,0.01,1e300,0,"é"]`,
		`{"a":1,"\u0061":2}`:                       `the key "a" is given twice`,
		"\"\xc3\x28\"":                             "not valid JSON at byte 1",
		`"\ud800"`:                                 "not valid JSON",
		`{} {}`:                                    "there is more text",
		`{"a":`:                                    "the JSON ends too early",
		`1e999999999999999999999`:                  "the number",
		strings.Repeat("9", 401):                   "a number is longer",
		strings.Repeat("[", 65):                    "the JSON nests more than 64",
	} {
		value, err := schema.Parse([]byte(raw))
		got := string(schema.Encode(value))
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%.40s: got %s, want %s", raw, got, want)
		}
	}
}

func TestNumbersKeepTheirValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?([eE][+-]?[0-9]{1,2})?`).Draw(t, "number")
		number, err := schema.ParseNumber(text)
		want, _ := new(big.Rat).SetString(text)
		if got, ok := new(big.Rat).SetString(string(number)); err != nil || !ok || got.Cmp(want) != 0 || want.IsInt() != (schema.KindOf(number) == schema.Integer) {
			t.Fatalf("became %s, %v", number, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"a":[1.50,-2e3,"x\n",null,true],"b":{}}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		value, err := schema.Parse(raw)
		if err != nil {
			return
		}
		again, err := schema.Parse(schema.Encode(value))
		if err != nil || !jsontext.Value(raw).IsValid() || string(schema.Encode(again)) != string(schema.Encode(value)) {
			t.Errorf("%s became %s, %v", raw, schema.Encode(value), err)
		}
	})
}

func validate(source, input string) string {
	s, err := schema.CompileInput([]byte(source))
	if err != nil {
		return "schema: " + err.Error()
	}
	value, _ := schema.Parse([]byte(input))
	if err := s.Validate(value); err != nil {
		return err.Error()
	}
	return "ok"
}

func TestObjectsAreClosed(t *testing.T) {
	const (
		plain  = `{"required":["cents"],"properties":{"cents":{"type":"integer","minimum":1},"to":{"type":"string","format":"email"},"list":{"items":{"properties":{"qty":{}}}},"free":{"type":"object","additionalProperties":true}}}`
		joined = `{"allOf":[{"$ref":"#/$defs/a"},{"properties":{"b":{},"own":{"$ref":"#/$defs/a"}}}],"$defs":{"a":{"properties":{"a":{}}}}}`
		either = `{"oneOf":[{"required":["a"],"properties":{"a":{"const":1}}},{"required":["b"],"properties":{"b":{},"c":{}}}]}`
		tree   = `{"properties":{"next":{"$ref":"#"},"name":{}}}`
		banned = `{"properties":{"u":{"additionalProperties":true}},"not":{"$ref":"#/$defs/admin"},"$defs":{"admin":{"required":["u"],"properties":{"u":{"properties":{"role":{"const":"admin"}}}}}}}`
	)
	for _, tc := range [][3]string{
		{plain, `{"cents":4200.0,"free":{"any":{"thing":1}}}`, "ok"},
		{plain, `{"cents":100,"Cents":90000}`, `input has no field "Cents" (did you mean "cents"?)`},
		{plain, `{"cents":"90000"}`, "input.cents must be of type integer, not string"},
		{plain, `{"cents":null}`, "input.cents must be of type integer, not null"},
		{plain, `{"cents":0.5}`, "input.cents must be of type integer, not number"},
		{plain, `{"to":"secret"}`, "input.cents is required; input.to must be a valid email"},
		{plain, `{"cents":1,"list":[{"qyt":1}]}`, `input.list[0] has no field "qyt" (did you mean "qty"?)`},
		{plain, `{"cents":1,"list":[[{"admin":true}]]}`, "input.list[0] must be of type object, not array"},
		{plain, `[]`, "input must be of type object, not array"},
		{joined, `{"a":1,"b":2,"own":{"a":1}}`, "ok"},
		{joined, `{"a":1,"z":2}`, `input has no field "z"`},
		{joined, `{"own":{"b":1}}`, `input.own has no field "b"`},
		{either, `{"b":1,"c":1}`, "ok"},
		{either, `{"a":1,"c":1}`, `input does not take "c" in this form`},
		{either, `{}`, "input fits none of its forms (input.a is required, or input.b is required)"},
		{tree, `{"next":{"next":{"name":1}}}`, "ok"},
		{tree, `{"next":{"next":{"nam":1}}}`, `input.next.next has no field "nam"`},
		{banned, `{"u":{"role":"admin","padding":1}}`, "input is not allowed"},
		{banned, `{"u":{"role":"clerk"}}`, "ok"},
		{``, `{"a":1}`, `input has no field "a"`},
		{`{"$schema":"http://json-schema.org/draft-07/schema#","allOf":[{"properties":{"a":{}}}]}`, `{"b":1}`, `input has no field "b"`},
	} {
		if got := validate(tc[0], tc[1]); !strings.HasPrefix(got, tc[2]) {
			t.Errorf("%s\n got %s\nwant %s", tc[1], got, tc[2])
		}
	}
}

func TestFaultySchemasAreRefused(t *testing.T) {
	for source, want := range map[string]string{
		`{"properties":{"a":{"maxLenght":3}}}`:                `properties.a.maxLenght: unknown schema keyword "maxLenght"; did you mean "maxLength"?`,
		`{"properties":{"a":{"type":"int"}}}`:                 `properties.a.type: unknown type "int"`,
		`{"properties":{"a":"string"}}`:                       "properties.a: expected a schema",
		`{"properties":{"a":{"minimum":"1"}}}`:                "properties.a.minimum: must be of type number",
		`{"properties":{"a":{"pattern":"("}}}`:                "properties.a.pattern: must be a valid regex",
		`{"required":["cent"],"properties":{"cents":{}}}`:     `did you mean "cents"?`,
		`{"properties":{"a":{"$ref":"#/$defs/gone"}}}`:        "is not a schema in this one",
		`{"properties":{"a":{"$ref":"file:///schema.json"}}}`: "is not a schema in this one",
		`{"allOf":[{"$ref":"#"}]}`:                            "defined as itself",
		`{"type":"array"}`:                                    "an input is always an object",
	} {
		if got := validate(source, "{}"); !strings.HasPrefix(got, "schema: ") || !strings.Contains(got, want) {
			t.Errorf("%s: %s", source, got)
		}
	}
}

func TestRecursiveAlternativesCannotStallValidation(t *testing.T) {
	const source = `{"oneOf":[{"properties":{"and":{"const":1},"x":{"$ref":"#"}}},{"properties":{"or":{"const":1},"x":{"$ref":"#"}}}]}`
	if got := validate(source, strings.Repeat(`{"x":`, 60)+"{}"+strings.Repeat("}", 60)); !strings.Contains(got, "steps") {
		t.Error(got)
	}
}

const output = `{"properties":{"id":{"type":"integer"},"name":{"type":"string"},"meta":{"type":"object"},
	"by":{"additionalProperties":{"$ref":"#"}},"kids":{"items":{"$ref":"#"}},"one":{"oneOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}}}`

func TestProject(t *testing.T) {
	s, err := schema.CompileOutput([]byte(output))
	if err != nil {
		t.Fatal(err)
	}
	for raw, want := range map[string]string{
		`{"secret":1,"id":18446744073709551615,"name":null}`:      `{"id":18446744073709551615,"name":null}`,
		`{"kids":[{"secret":1,"kids":[{"id":1.50,"secret":2}]}]}`: `{"kids":[{"kids":[{"id":1.50}]}]}`,
		`{"meta":{"any":[1]},"by":{"k":{"secret":1}}}`:            `{"meta":{"any":[1]},"by":{"k":{}}}`,
		`{"one":{"a":1,"b":2,"secret":3}}`:                        `{"one":{"a":1,"b":2}}`,
		`{"name":{"secret":1},"id":"7","kids":{"secret":1}}`:      `{"name":{},"id":"7","kids":{}}`,
		`[{"secret":1}]`:  `[]`,
		`"{\"secret\":1"`: `""`,
	} {
		if got, err := s.Shape.Project([]byte(raw)); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v", raw, got, err)
		}
	}
}

func FuzzSchema(f *testing.F) {
	f.Add(output, `{"kids":[{"id":1}],"one":{"a":1}}`)
	f.Add(`{"allOf":[{"$ref":"#/$defs/a"}],"not":{"required":["x"]},"$defs":{"a":{"properties":{"a":{"prefixItems":[true]}}}}}`, `{"a":[1]}`)
	f.Fuzz(func(t *testing.T, source, input string) {
		validate(source, input)
		if s, err := schema.CompileOutput([]byte(source)); err == nil {
			if projected, err := s.Shape.Project([]byte(input)); err == nil && !projected.IsValid() {
				t.Errorf("projected to %s", projected)
			}
		}
	})
}

func TestNearest(t *testing.T) {
	for name, want := range map[string]string{"amuont": "amount", "ORDER_ID": "order_id", "di": "id", "customer": "", "x": ""} {
		if got := schema.Nearest(name, []string{"amount", "id", "order_id"}); got != want {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func FuzzParseNumber(f *testing.F) {
	for _, seed := range []string{"4200.0", "-.5e-41", "+007.", "1844674407370955161", "1e400"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		spelled, err := schema.ParseNumber(text)
		if err != nil || spelled == "0" { // whose exponent may be too large for exact arithmetic
			return
		}
		want, _ := new(big.Rat).SetString(text)
		got, _ := new(big.Rat).SetString(string(spelled))
		if _, err := schema.Parse([]byte(spelled)); err != nil || got == nil || want == nil || got.Cmp(want) != 0 {
			t.Errorf("%q is spelled %q, %v", text, spelled, err)
		}
	})
}
