package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"

	"github.com/proviso/proviso/internal/config"
)

// inManual calls check with the first group of each match in the README and docs.
func inManual(t *testing.T, pattern string, check func(page, match string)) {
	pages, _ := filepath.Glob("../../docs/*.md")
	matches := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
			check(page, match[1])
			matches++
		}
	}
	if matches < 10 {
		t.Errorf("only %d places match %s", matches, pattern)
	}
}

func TestTheManualNamesRealCommandsAndFlags(t *testing.T) {
	inManual(t, "(?m)(?:^|`|\\$\\()proviso ([a-z][^`#|)\n]*)", func(page, line string) {
		cmd, rest, err := newRoot().Find(strings.Fields(line))
		if err != nil || cmd.HasSubCommands() && len(rest) > 0 {
			t.Errorf("%s: there is no command in %q", page, line)
			return
		}
		for _, word := range rest {
			if name, ok := strings.CutPrefix(strings.Trim(word, "[]"), "--"); ok && name != "" && name != "help" {
				if name, _, _ = strings.Cut(name, "="); cmd.Flag(name) == nil {
					t.Errorf("%s: %s has no --%s", page, cmd.CommandPath(), name)
				}
			}
		}
	})
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	inManual(t, `\]\(([\w./-]+)(?:#[\w-]+)?\)`, func(page, target string) {
		if _, err := os.Stat(filepath.Join(filepath.Dir(page), target)); err != nil {
			t.Errorf("%s: %v", page, err)
		}
	})
}

// The manual's YAML is fragments, so what they leave out is no fault. Each must
// parse, and one of a configuration or a capability must have no unknown key.
func TestTheManualsConfigurationsHaveRealKeys(t *testing.T) {
	var schema struct {
		Properties map[string]any `json:"properties"`
	}
	if err := json.Unmarshal(config.JSONSchema(), &schema); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "proviso.yaml")
	inManual(t, "(?s)```yaml\n(.*?)```", func(page, text string) {
		var parsed any
		if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
			t.Errorf("%s: %v in\n%s", page, err, text)
			return
		}
		fragment, ok := parsed.(map[string]any)
		if !ok {
			fragment = map[string]any{"rules": parsed}
		}
		if fragment["tests"] != nil { // a file of policy tests
			return
		}
		for key := range fragment {
			if schema.Properties[key] == nil {
				fragment = map[string]any{"capabilities": map[string]any{"a.b": fragment}}
				break
			}
		}
		fragment["version"] = 1
		whole, _ := yaml.Marshal(fragment)
		if err := os.WriteFile(file, whole, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := config.Load(file, 0); err != nil && strings.Contains(err.Error(), "unknown key") {
			t.Errorf("%s: %v in\n%s", page, err, text)
		}
	})
}
