package catalog

import (
	"fmt"
	"slices"
	"strings"
)

// maxNames is how many further capabilities, or families, an answer names.
const maxNames = 12

// Answer is what a model gets for a search: declarations of the best limit
// entries and the names of the next few or, if nothing matches, what there is.
func Answer(entries []*Entry, query string, limit int) string {
	return answer(entries, query, limit, "//", Summary)
}

// answer is Answer in the language that has this comment mark and these declarations.
func answer(entries []*Entry, query string, limit int, mark string, declare func([]*Entry) string) string {
	if len(entries) == 0 {
		return mark + " You may use no capability.\n"
	}
	found := Search(entries, query)
	if len(found) == 0 {
		return mark + " Nothing matches. Try other words, or a family: " + families(entries) + "\n"
	}
	shown := min(limit, len(found))
	answer := declare(found[:shown])
	if rest := found[shown:]; len(rest) > 0 && strings.Trim(query, " *") == "" {
		answer += fmt.Sprintf("%s %d more, in %s\n", mark, len(rest), families(rest))
	} else if len(rest) > 0 {
		var names []string
		for _, e := range rest {
			names = append(names, e.Name)
		}
		answer += mark + " Next best: " + some(names, maxNames) + "\n"
	}
	return answer
}

func families(entries []*Entry) string {
	var names []string
	for _, e := range entries {
		name, _, dotted := strings.Cut(e.Name, ".")
		if dotted {
			name += ".*"
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return some(slices.Compact(names), 5*maxNames)
}

func some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
