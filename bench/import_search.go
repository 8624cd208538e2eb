package main

import (
	_ "embed"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/catalog"
	"github.com/proviso/proviso/internal/importer"
)

//go:embed import_tasks.tsv
var searchTasks string

// tunedTasks is how many tasks, from the first, the ranking may be tuned on.
const tunedTasks = 20

type searchScore struct {
	Found        int      `json:"in_first_five_of_20"`
	HeldBack     int      `json:"held_back_in_first_five_of_20"`
	Missed       []string `json:"missed"`
	Declarations int      `json:"declarations_kib"`
}

func scoreSearch(spec *importer.Spec, out string) (score searchScore, err error) {
	text, err := githubConfig(spec.Capabilities, "https://api.github.com")
	if err != nil {
		return score, err
	}
	_, p, err := loadGitHub(text)
	if err != nil {
		return score, err
	}
	var entries []*catalog.Entry
	for _, c := range p.Granted("bot") {
		kind := map[bool]string{false: "read", true: "write"}[c.Write]
		entries = append(entries, catalog.NewEntry(proviso.Capability{Name: c.Name, Description: c.Description, Kind: kind, Input: []byte(c.InputSchema), Output: []byte(c.OutputSchema)}))
	}
	tasks := slices.DeleteFunc(strings.Split(strings.TrimSpace(searchTasks), "\n"), func(line string) bool { return line[0] == '#' })
	for i, line := range tasks {
		task, answers, _ := strings.Cut(line, "\t")
		switch found := findsAnswer(entries, task, answers); {
		case found && i < tunedTasks:
			score.Found++
		case found:
			score.HeldBack++
		case i < tunedTasks: // the others stay unnamed, so that nobody tunes for them
			score.Missed = append(score.Missed, task)
		}
	}
	declarations := catalog.Declarations(entries)
	if score.Declarations = len(declarations) >> 10; out == "" {
		return score, nil
	}
	return score, errors.Join(os.MkdirAll(out, 0o755),
		os.WriteFile(filepath.Join(out, "proviso.yaml"), text, 0o644),
		os.WriteFile(filepath.Join(out, "github.d.ts"), []byte(declarations), 0o644))
}

func findsAnswer(entries []*catalog.Entry, task, operations string) bool {
	names := strings.Fields(strings.NewReplacer("/", ".", "-", "_").Replace(operations))
	ranked := catalog.Search(entries, task)
	return slices.ContainsFunc(ranked[:min(5, len(ranked))], func(e *catalog.Entry) bool {
		return slices.Contains(names, strings.TrimPrefix(e.Name, "github."))
	})
}
