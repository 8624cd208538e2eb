package schema

import (
	"strconv"
	"strings"
)

const (
	maxQuoted = 80 // characters of someone else's text repeated in a message
	maxListed = 12 // names offered when none is close
)

// Nearest returns the candidate that name is most likely a slip for, or "" if
// none is close.
func Nearest(name string, candidates []string) string {
	typed := []rune(strings.ToLower(name))
	best, least := "", min(len(typed)/3+1, 4)+1
	for _, candidate := range candidates {
		known := []rune(strings.ToLower(candidate))
		if max(len(known)-len(typed), len(typed)-len(known)) > least {
			continue
		}
		d := distance(typed, known)
		if d < len(known) && (d < least || d == least && candidate < best) {
			best, least = candidate, d
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps between a and b.
func distance(a, b []rune) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range b {
			change := old[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}

// Suggest ends a message about an unknown name: with the nearest candidate, or
// else with the choices.
func Suggest(name string, candidates []string) string {
	if nearest := Nearest(name, candidates); nearest != "" {
		return "did you mean " + Quote(nearest) + "?"
	}
	if len(candidates) == 0 {
		return "none is defined here"
	}
	quoted := make([]string, min(len(candidates), maxListed))
	for i := range quoted {
		quoted[i] = Quote(candidates[i])
	}
	if len(candidates) > maxListed {
		quoted = append(quoted, "...")
	}
	return "use one of " + strings.Join(quoted, ", ")
}

// Quote makes someone else's text fit for a message: short, and with no
// control characters.
func Quote(text string) string {
	count := 0
	for i := range text {
		if count++; count > maxQuoted {
			return strconv.Quote(text[:i] + "...")
		}
	}
	return strconv.Quote(text)
}
