package proviso_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/proviso/proviso"

// layers reads the row of each package in the table of docs/architecture.md.
func layers(t *testing.T) map[string]int {
	page, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## Packages")
	section, _, _ = strings.Cut(section, "\n## ")
	rows, named := map[string]int{}, regexp.MustCompile("`(\\w+)`")
	for i, line := range strings.Split(section, "\n") {
		for _, match := range named.FindAllStringSubmatch(line, -1) {
			rows[match[1]] = i
		}
	}
	return rows
}

// listedAs is the name under which a folder is in the table, or "" for one that is no part of the product.
func listedAs(dir string) string {
	switch steps := strings.Split(dir, "/"); {
	case dir == ".":
		return "proviso"
	case dir == "permit":
		return dir
	case steps[0] == "internal" && len(steps) > 1:
		return steps[1]
	}
	return ""
}

func TestImportsPointDownTheLayers(t *testing.T) {
	rows, seen := layers(t), map[string]bool{}
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		from := listedAs(path.Dir(name))
		switch {
		case err == nil && entry.IsDir() && (entry.Name() == "node_modules" || entry.Name() == ".git"):
			return fs.SkipDir
		case err != nil || from == "" || path.Ext(name) != ".go":
			return err
		}
		if seen[from] = true; strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			dir, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			if to := listedAs(path.Clean("." + dir)); ours && to != "" && rows[to] < rows[from] {
				t.Errorf("%s imports %s, which docs/architecture.md has in a layer above it", name, to)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for name := range seen {
		if rows[name] == 0 {
			t.Errorf("docs/architecture.md does not list the package %s", name)
		}
	}
	for name := range rows {
		if !seen[name] {
			t.Errorf("docs/architecture.md lists %s, which is not a package", name)
		}
	}
}
