package catalog

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/proviso/proviso"
)

func entry(name, kind, description, input, output string) *Entry {
	return NewEntry(proviso.Capability{Name: name, Kind: kind, Description: description, Input: []byte(input), Output: []byte(output)})
}

func namesOf(entries []*Entry) (all []string) {
	for _, e := range entries {
		all = append(all, e.Name)
	}
	return all
}

var shop = []*Entry{
	entry("customers.find", "read", "Find a customer by email.", `{"type":"object"}`, ``),
	entry("orders.get", "read", "Read one order.", `{"type":"object","required":["id"],"properties":{"id":{"type":"string"}}}`,
		`{"properties":{"paid":{"type":"integer","description":"cents"},"state":{"enum":["open",null]}},"required":["paid"]}`),
	entry("orders.listRefunds", "read", "List the refunds of an order.", `{}`, ``),
	entry("orders.refund", "write", "Refund an order. Hoàn tiền. 退款", `{}`, ``),
}

func TestSearch(t *testing.T) {
	for query, want := range map[string]string{
		"refunding an order": "orders.refund orders.listRefunds orders.get",
		"show refunds":       "orders.listRefunds orders.refund customers.find orders.get",
		"hoan tien":          "orders.refund",
		"订单退款":               "orders.refund",
		"api.orders.get":     "orders.get",
		"orders.*":           "orders.get orders.listRefunds orders.refund",
		"":                   "customers.find orders.get orders.listRefunds orders.refund",
		"weather":            "",
	} {
		if got := strings.Join(namesOf(Search(shop, query)), " "); got != want {
			t.Errorf("%q: got %s, want %s", query, got, want)
		}
	}
}

func TestSummary(t *testing.T) {
	const want = `declare const api: {
  orders: {
    /** Read one order. */
    get(input: { id: string }): Promise<{ /** cents */ paid: number; state?: "open" | null }>;
  };
};
`
	if got := Summary(shop[1:2]); got != want {
		t.Errorf("got\n%s", got)
	}
}

func hostile() []*Entry {
	var doubling []string
	for i := range 30 {
		doubling = append(doubling, fmt.Sprintf(`"o%d":{"properties":{"a":{"$ref":"#/$defs/o%[2]d"},"b":{"$ref":"#/$defs/o%[2]d"}}},`+
			`"u%[1]d":{"anyOf":[{"$ref":"#/$defs/u%[2]d"},{"$ref":"#/$defs/u%[2]d"}]}`, i, i+1))
	}
	item := func(typ string) string {
		return `{"$ref":"#/$defs/box","$defs":{"box":{"required":["v"],"properties":{"v":{"$ref":"#/$defs/v"}}},"v":{"type":"` + typ + `"}}}`
	}
	return []*Entry{
		entry("a", "read", "*/ declare const leak: 1; /* \u202e\x1b[2J\u2028 */", `true`, `false`),
		entry("a.new", "write", "/", `{"oneOf":[{"required":["x"],"properties":{"x":{"const":"\"\u2028"}}},{"type":"object"}]}`, `{"type":"array"}`),
		entry("a.then", "read", "*", `{"properties":{"":{},"a-b\n":{"description":"**//"},"__proto__":{"enum":[{},1]}},"additionalProperties":true}`, `{"$ref":"#/nowhere"}`),
		entry("__proto__.constructor", "read", "", `not JSON`, `{"type":["object",7,{}],"required":[{}],"properties":[]}`),
		entry("class.délai", "read", "", `{"type":"object","additionalProperties":false}`, `{"enum":[-1.5,true],"nullable":true}`),
		entry("loop.tree", "read", "", `{}`, `{"required":["kids"],"properties":{"kids":{"items":{"$ref":"#"}}}}`),
		entry("loop.bare", "read", "", `{}`, `{"$ref":"#/$defs/string","$defs":{"string":{"anyOf":[{"$ref":"#/$defs/3"},{"type":"null"}]},"3":{"$ref":"#/$defs/string"}}}`),
		entry("loop.doubling", "read", "", `{"$ref":"#/$defs/o0","$defs":{`+strings.Join(doubling, ",")+`}}`, `{"$ref":"#/$defs/u0","$defs":{`+strings.Join(doubling, ",")+`}}`),
		entry("same.text", "read", "", `{}`, item("string")),
		entry("same.number", "read", "", `{}`, item("integer")),
	}
}

func TestHostileSchemasStaySmallAndStayText(t *testing.T) {
	for _, text := range []string{Declarations(hostile()), Summary(hostile())} {
		if len(text) > 12_000 || strings.ContainsAny(text, "\u202e\x1b\u2028") {
			t.Errorf("%d bytes:\n%s", len(text), text)
		}
	}
}

func TestDeclarationsCompile(t *testing.T) {
	const script = `async function main() {
		const paid: number = (await api.orders.get({id: "a"})).paid;
		const text: string = (await api.same.text()).v, count: number = (await api.same.number()).v;
		await api.a.new({x: '"\u2028'});
		(await api.loop.tree()).kids[0].kids;
		// @ts-expect-error: no such field
		await api.orders.get({id: "a", di: "a"});
		// @ts-expect-error: the input is required
		await api.orders.get();
		// @ts-expect-error: a description declares nothing
		leak;
	}`
	all := slices.Concat(shop, hostile())
	compile(t, Declarations(all), script)
	compile(t, Summary(all), script)
}

func compile(t *testing.T, declarations, script string) {
	t.Helper()
	tsc := exec.Command(filepath.Join(nodeModule(t, "typescript"), "..", ".bin", "tsc"), "--strict", "--noEmit", "--target", "es2022", "--lib", "es2022", "api.d.ts", "script.ts")
	tsc.Dir = t.TempDir()
	for name, text := range map[string]string{"api.d.ts": declarations, "script.ts": script} {
		if err := os.WriteFile(filepath.Join(tsc.Dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if out, err := tsc.CombinedOutput(); err != nil {
		t.Errorf("tsc: %v\n%.3000s\n%.6000s", err, out, declarations)
	}
}
