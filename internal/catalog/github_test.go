package catalog

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/proviso/proviso/internal/importer"
	"github.com/proviso/proviso/internal/schema"
)

// nodeModule returns the folder of an npm package for tests, or skips the test.
func nodeModule(t *testing.T, name string) string {
	t.Helper()
	dir := filepath.Join(os.Getenv("PROVISO_TEST_NODE_MODULES"), name)
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("needs npm %s: set PROVISO_TEST_NODE_MODULES to the node_modules that holds it", name)
	}
	return dir
}

func TestGitHub(t *testing.T) {
	path := filepath.Join(nodeModule(t, "@octokit/openapi"), "generated", "api.github.com.json")
	spec, err := importer.OpenAPI(t.Context(), path, importer.OpenAPIOptions{Upstream: "github"})
	if err != nil {
		t.Fatal(err)
	}
	var entries []*Entry
	for _, c := range spec.Capabilities {
		description, _ := c.Keys["description"].(string)
		entries = append(entries, entry(githubName(c.Name), "write", description, string(schema.Encode(c.Keys["input"])), string(schema.Encode(c.Keys["output"]))))
	}

	if len(entries) < 1000 {
		t.Fatalf("only %d operations", len(entries))
	}
	wantFound(t, entries, "testdata/github-tasks.tsv", 18)
	wantFound(t, entries, "testdata/github-tasks-unseen.tsv", 15)
	const script = `api.github.issues.create({owner: "a", repo: "b", title: "c"}).then(issue => issue.number)`
	compile(t, Declarations(entries), script)
	compile(t, Summary(entries), script)
}

func githubName(operation string) string {
	return "github." + strings.NewReplacer("/", ".", "-", "_").Replace(operation)
}

func wantFound(t *testing.T, entries []*Entry, file string, least int) {
	tasks, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	found, longest := 0, 0
	for line := range strings.Lines(string(tasks)) {
		if task, want, ok := strings.Cut(strings.TrimSpace(line), "\t"); ok {
			ranked := namesOf(Search(entries, task))
			if rank := slices.Index(ranked, githubName(want)); rank >= 0 && rank < 5 {
				found++
			} else {
				t.Logf("%q: %s is at place %d, after %v", task, want, rank+1, ranked[:min(5, len(ranked))])
			}
			longest = max(longest, len(Answer(entries, task, 5)))
		}
	}
	if t.Logf("%d of 20 in the first five, among %d; the longest answer has %d bytes", found, len(entries), longest); found < least || longest > 12_000 {
		t.Fail()
	}
}
