package importer_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/importer"
	"github.com/proviso/proviso/internal/policy"
)

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// compile loads an imported file beside the upstream that it needs.
func compile(text []byte) *policy.Policy {
	text = append([]byte("version: 1\nupstreams: {api: {http: {url: 'http://127.0.0.1:1'}}}\n"), text...)
	return must(policy.Compile(must(config.Parse("api.yaml", text, 0))))
}

func tool(name, description string, fields ...string) importer.Capability {
	properties := object{}
	for _, field := range fields {
		properties[field] = object{"type": "string"}
	}
	return importer.Capability{Source: name, Name: name, Write: true, Keys: object{
		"description": description,
		"input":       object{"type": "object", "properties": properties},
		"call":        object{"upstream": "api", "method": "POST", "path": "/x"},
	}}
}

func merge(existing string, capabilities ...importer.Capability) *importer.Outcome {
	return must((&importer.Import{Upstream: "api", Capabilities: capabilities}).Merge("api.yaml", []byte(existing)))
}

func TestNamesAreShortStableAndDistinct(t *testing.T) {
	var tools []importer.Capability
	for _, name := range []string{"get-item", "get_item", "3d.render", "then", "__proto__", "listHTTPRoutes", strings.Repeat("long", 18), "日本", "a", "a.b"} {
		tools = append(tools, tool(name, "x"))
	}
	first := merge("", tools...)
	names := compile(first.Text).CapabilityNames()
	for _, want := range []string{"api._3d.render", "api.then_", "api.proto", "api.list_http_routes", "api.a.b"} {
		if !slices.Contains(names, want) {
			t.Errorf("no %s in %q", want, names)
		}
	}
	if len(names) != len(tools) || len(first.Notes) != 3 || slices.ContainsFunc(names, func(name string) bool { return len(name) > 64 }) {
		t.Errorf("names %q, notes %q", names, first.Notes)
	}
	slices.Reverse(tools)
	if again := merge("", tools...); string(again.Text) != string(first.Text) {
		t.Error("the order of the list changed the file")
	}
	later := merge(string(merge("", tool("get-item", "x")).Text), tool("get_item", "x"), tool("get-item", "x"))
	if later.Unchanged != 1 || len(later.Added) != 1 || compile(later.Text).Capability("api.get_item") == nil {
		t.Errorf("a newcomer moved an existing name: %+v", later)
	}
}

func TestSecondImportKeepsTheUsersWork(t *testing.T) {
	text := string(merge("", tool("a", "Old a.", "x"), tool("b", "Old b.", "x"), tool("c", "Gone.")).Text)
	edited := strings.Replace(text, "mode: propose", "mode:   auto  # agreed with finance\n    roles: [clerk]", 1)
	edited = strings.Replace(edited, "api.a:", "api.renamed:", 1)
	b := strings.Index(edited, "api.b:")
	edited = edited[:b] + strings.Replace(edited[b:], "x: {type: string}", "x: {type: string, maxLength: 5}", 1)
	for _, ending := range []string{"\n", "\r\n"} {
		tools := []importer.Capability{tool("a", "New a.", "x", "y"), tool("b", "New b.", "x", "z"), tool("d", "Added.")}
		second := merge(strings.ReplaceAll(edited, "\n", ending), tools...)
		p := compile(second.Text)
		if a := p.Capability("api.renamed"); a.Description != "New a." || !strings.Contains(string(a.InputSchema), `"y"`) || a.UsableBy(nil) {
			t.Errorf("a = %+v", a)
		}
		if b := p.Capability("api.b"); b.Description != "New b." || !strings.Contains(string(b.InputSchema), "maxLength") {
			t.Errorf("b = %+v", b)
		}
		if !strings.Contains(string(second.Text), "mode:   auto  # agreed with finance"+ending) || p.Capability("api.c") == nil || len(second.Notes) != 2 {
			t.Errorf("notes %q, text:\n%s", second.Notes, second.Text)
		}
		for _, want := range []string{"-    description: Old a.", "+    description: New a.", "+  api.d:", "not applied", "+        z:"} {
			if !strings.Contains(second.Diff, want) {
				t.Errorf("no %q in the diff:\n%s", want, second.Diff)
			}
		}
		if third := merge(string(second.Text), tools...); third.Diff != "" || string(third.Text) != string(second.Text) {
			t.Errorf("a third import changed something:\n%s", third.Diff)
		}
	}
}

func TestAnyTextStaysText(t *testing.T) {
	awkward := rapid.SampledFrom([]string{"<<", "null", "1e3", "0x10", "2026-01-01", "! x", "*/", "a: b", "\n  evil.write:\n    kind: read", "\x1b[2J", "\u2028", "\u202e", "${HOME}", " # imported ", "~", "'", "{", "?", "- a", "\ufeff"})
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.OneOf(awkward, rapid.StringN(1, 20, -1)).Draw(t, "word")
		first := merge("", tool(word, word, word))
		p := compile(first.Text)
		if names := p.CapabilityNames(); len(names) != 1 || p.Capability(names[0]).Description != word {
			t.Fatalf("came back otherwise:\n%s", first.Text)
		}
		if second := merge(string(first.Text), tool(word, word, word)); second.Unchanged != 1 {
			t.Fatalf("not recognised:\n%s", second.Diff)
		}
		var terminal strings.Builder
		merge(string(first.Text), tool(word, word+word), tool(word+"-", word)).Print(&terminal, &terminal)
		if strings.ContainsAny(terminal.String(), "\x1b\u202e\r") {
			t.Fatalf("the terminal got %q", terminal.String())
		}
	})
}

func TestSaveLeavesABrokenFileAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "api.yaml")
	im := &importer.Import{Upstream: "api", Capabilities: []importer.Capability{tool("a", "x")}}
	must(im.Save(path, true))
	if _, err := os.Stat(path); err == nil {
		t.Error("a dry run wrote the file")
	}
	must(im.Save(path, false))
	broken := append(must(os.ReadFile(path)), "  oops: [\n"...)
	if err := os.WriteFile(path, broken, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := im.Save(path, false); err == nil || !strings.Contains(err.Error(), "api.yaml:") || string(must(os.ReadFile(path))) != string(broken) {
		t.Errorf("err = %v", err)
	}
}
