package console

import (
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso/internal/policy"
)

// A summary repeats the input where they share a whole text of at least
// shortestEcho characters, or longEcho characters of a longer one. Less turns up by chance.
const shortestEcho, longEcho = 4, 16

// A phrase is part of a summary. It is the agent's if it repeats the input.
type phrase struct {
	Text   string
	Agents bool
}

// attribute finds the agent's words in a summary: those that repeat a text of
// the input which no fact confirms. It sees through what making a summary does
// to a text, such as cutting it short or blanking its control characters.
func attribute(summary string, input jsontext.Value, facts policy.Facts) (phrases []phrase) {
	confirmed := map[string]bool{}
	leaves(together(facts), func(f field) bool { confirmed[f.Value] = true; return true })
	letters, folded := []rune(summary), fold(summary)
	places := map[string][]int{} // of every stretch that could be an echo
	for at := range folded {
		for end := at + shortestEcho; end <= min(at+longEcho, len(folded)); end++ {
			stretch := string(folded[at:end])
			places[stretch] = append(places[stretch], at)
		}
	}
	agents := make([]bool, len(letters))
	leaves(input, func(f field) bool {
		if !f.text || confirmed[f.Value] {
			return true
		}
		text := fold(strings.TrimSpace(f.Value))
		for n := min(len(text), longEcho); len(text) >= max(n, 1); text = text[1:] {
			stretch := string(text[:n])
			for _, at := range places[stretch] {
				copy(agents[at:], slices.Repeat([]bool{true}, n))
			}
			delete(places, stretch)
		}
		return true
	})
	for from, to := 0, 1; to <= len(letters); to++ {
		if to == len(letters) || agents[to] != agents[from] {
			phrases, from = append(phrases, phrase{string(letters[from:to]), agents[from]}), to
		}
	}
	return phrases
}

func fold(text string) []rune {
	return []rune(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return unicode.ToLower(r)
	}, text))
}
