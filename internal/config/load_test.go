package config_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/proviso/proviso/internal/config"
)

func refunds(t testing.TB) string {
	text, err := os.ReadFile("../../examples/refunds/proviso.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// loadFiles writes names and texts in turn, and loads the first.
func loadFiles(t *testing.T, use config.Use, files ...string) (*config.Config, error) {
	dir := filepath.Join(t.TempDir(), "odd [name]")
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(files[i+1]), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return config.Load(filepath.Join(dir, files[0]), use)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Setenv("SHOP_URL", "http://127.0.0.1:1")
	t.Setenv("SHOP_TOKEN", "a: ${B} #c")
	clean, err := loadFiles(t, config.UseAll, "p.yaml", refunds(t))
	if err != nil {
		t.Fatal(err)
	}
	if clean.Upstreams["shop"].HTTP.Headers["Authorization"] != "Bearer a: ${B} #c" || clean.Data != filepath.Join(clean.Dir, "data") ||
		clean.Listen != "127.0.0.1:8700" || clean.Capabilities["orders.refund"].Limits[0].Within != 30*24*time.Hour {
		t.Errorf("loaded %+v", clean)
	}
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(refunds(t), "\n", "\r\n"), "BOM": "\ufeff" + refunds(t), "markers": "---\n" + refunds(t) + "\n---\n",
		"UTF-16": "\xff\xfe" + strings.Join(strings.Split(refunds(t), ""), "\x00") + "\x00",
	} {
		if got, err := loadFiles(t, config.UseAll, "p.yaml", text); err != nil || !reflect.DeepEqual(got.Capabilities, clean.Capabilities) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestEachFaultHasItsLineAndAFix(t *testing.T) {
	const deny = `deny: input.cents > 20000`
	for _, tc := range [][3]string{
		{"    roles: [customer]", "    role: [customer]", `:29: capabilities.orders.get.role: unknown key; did you mean "roles"?`},
		{"    roles: [customer]", "    roles:", ":29: capabilities.orders.get.roles: the key has no value"},
		{"    roles: [customer]", "    roles: []", ":29: capabilities.orders.get.roles: the list is empty"},
		{"    roles: [customer]", "    roles: customer", ":29: capabilities.orders.get.roles: expected a list"},
		{"    kind: read", "    knid: read", `:28: capabilities.orders.get.knid: unknown key; did you mean "kind"?`},
		{"    kind: read\n", "", "capabilities.orders.get.kind: this key is required"},
		{"mode: auto", "mode: auot", `:53: capabilities.orders.refund.mode: "auot" is not a choice here; did you mean "auto"?`},
		{"mode: auto", "mode: auto\n    mode: off", `:54: capabilities.orders.refund: the key "mode" is already given on line 53`},
		{"within: 30d", "within: 30", ":92: capabilities.orders.refund.limits[0].within: expected a duration"},
		{"upstream: shop", "upstream: shpo", `:43: capabilities.orders.get.call.upstream: there is no upstream "shpo"; did you mean "shop"?`},
		{"[orders.get, ", "[order.get, ", `:23: agents.support-bot.can[0]: no capability matches "order.get"; did you mean "orders.get"?`},
		{"name: ceiling", "name: delivered", `:82: capabilities.orders.refund.rules[3].name: the name "delivered" is used twice`},
		{deny, deny + "\n        allow: true", ":82: capabilities.orders.refund.rules[3]: a rule has exactly one of"},
		{deny, deny + "\n        by: [manager]", ":84: capabilities.orders.refund.rules[3].by: nobody is asked here"},
		{deny, "deny: ! has(user.id)", `:83: capabilities.orders.refund.rules[3].deny: YAML reads a leading "!" as a tag`},
		{deny, "deny: !a || b", `if it starts with a quote, "!"`},
		{deny, "deny:\n          &x ! ok", `YAML reads a leading "!" as a tag`},
		{"{order_id: input.order_id}", "{é: a, order_id: ! ok}", `YAML reads a leading "!" as a tag`},
		{deny, `deny: "a" == input.reason`, "not valid YAML"},
		{"# A support", "# \xe9", ":1: this line is not UTF-8"},
		{"name: shop", "name:\u00a0shop", ":3: this line has a no-break space"},
		{"version: 1", "version: 2", ":2: version: this release reads version 1"},
		{"people:", "---\npeople:", ":15: a second document starts here"},
		{"people:", "x: &x [*x]\npeople:", ":15: this alias is inside the value that it names"},
		{"${SHOP_URL}", "${SHOP URL}", ":10: upstreams.shop.http.url: expected ${NAME}"},
		{"${SHOP_URL}", "https://user:hunter2@example.com", ":10: upstreams.shop.http.url: a base URL has no user"},
		{"method: GET,", "method: GET, headers: {proviso-permit: 'input.order_id'},", "this header is already set"},
	} {
		_, err := loadFiles(t, 0, "p.yaml", strings.Replace(refunds(t), tc[0], tc[1], 1))
		if faults := (config.Errors{}); !errors.As(err, &faults) || len(faults) != 1 || !strings.Contains(err.Error(), tc[2]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q\n got %v\nwant %s", tc[1], err, tc[2])
		}
	}
	_, err := loadFiles(t, 0, "p.yaml", strings.NewReplacer("upstream: shop", "upstream: x", "people:", "peple:").Replace(refunds(t)))
	if faults := (config.Errors{}); !errors.As(err, &faults) || len(faults) != 3 || faults[0].Line != 15 {
		t.Errorf("three faults at once: %v", err)
	}
}

func TestAnUnsetVariableMattersOnlyWhereUsed(t *testing.T) {
	const text = "version: 1\nname: ${UNSET_0}\ndatabase: ${UNSET_1}\nsigning_key: $${x}${UNSET_2:-y}\nupstreams: {a: {http: {url: '${UNSET_3}', timeout: '${UNSET_4}'}}}"
	for use, want := range map[config.Use]int{0: 0, config.UseKey: 0, config.UseStore: 1, config.UseAll: 3} {
		c, err := loadFiles(t, use, "p.yaml", text)
		if got := strings.Count(fmt.Sprint(err), "does not set UNSET_"); got != want || want == 0 && (err != nil || c.SigningKey != "${x}y" || c.Name != "${UNSET_0}") {
			t.Errorf("use %d: %+v, %v", use, c, err)
		}
	}
}

func TestIncludes(t *testing.T) {
	const main = "version: 1\ninclude: [parts/*.yaml, none/*.yaml]\npeople: {ann: &clerk {roles: [clerk]}, bea: {<<: *clerk}}"
	c, err := loadFiles(t, 0, "p.yaml", main, "parts/a.yaml", "data: here\npeople: {cy: }\ninclude: [../p.yaml]", "parts/empty.yaml", "")
	if err != nil || len(c.People) != 3 || c.People["bea"].Roles[0] != "clerk" || c.Data != filepath.Join(c.Dir, "parts", "here") {
		t.Fatalf("%+v, %v", c, err)
	}
	for part, want := range map[string]string{
		"\npeople: {ann: {roles: [admin]}}": "a.yaml:2: people.ann: this is already given at ",
		"\n\nagents: {bot: {can: [x]}}":     "a.yaml:3: agents.bot.can[0]: no capability matches",
		"include: [gone.yaml]":              "a.yaml:1: include[0]: open ",
	} {
		if _, err := loadFiles(t, 0, "p.yaml", main, "parts/a.yaml", part); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"1d12h": 36 * time.Hour, "0.5d": 12 * time.Hour, "90s": 90 * time.Second, "0s": 0, "-1h": 0, "1d-1h": 0, "1d5": 0, "999999d": 0, "": 0} {
		if got, err := config.ParseDuration(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
}

func TestEditorSchemaAgreesWithTheLoader(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(config.JSONSchema()))
	compiler := jsonschema.NewCompiler()
	if err := errors.Join(err, compiler.AddResource("proviso:///config", document)); err != nil {
		t.Fatal(err)
	}
	validator := compiler.MustCompile("proviso:///config")
	for text, valid := range map[string]bool{
		refunds(t): true,
		strings.Replace(refunds(t), "{same: [order_id, cents], within: 10m}", "false", 1): true,
		strings.Replace(refunds(t), "limits:", "limit:", 1):                               false,
	} {
		tree, _ := config.ParseYAML([]byte(text))
		fault := validator.Validate(config.ToJSON(tree, func(*yaml.Node, string) {}))
		if _, err := config.Parse("p.yaml", []byte(text), 0); (fault == nil) != valid || (err == nil) != valid {
			t.Errorf("schema: %v; loader: %v", fault, err)
		}
	}
	if bytes.Contains(config.JSONSchema(), []byte(`"description": ""`)) {
		t.Error("a key has no doc tag")
	}
}
