// Package catalog tells a script's author what its api holds: it ranks
// capabilities for a task, and declares them in TypeScript or Python.
package catalog

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/unicode/norm"

	"github.com/proviso/proviso"
)

const (
	maxQueryTerms = 32
	maxIndexed    = 2000 // bytes of a description; what follows is seldom about what it does

	// How much a word counts in a capability's name or first sentence, and in the rest.
	titleWeight, detailWeight = 2.0, 0.6
	synonymWeight             = 0.6
	saturation                = 1.2 // BM25's k1
)

// An Entry is a capability made ready for searching. It never changes.
type Entry struct {
	proviso.Capability
	weights map[string]float64
	titles  [2][]string // the terms of its name and of its first sentence
}

var sentenceEnd = regexp.MustCompile(`\n|[.!?]\s`)

// NewEntry indexes a capability.
func NewEntry(c proviso.Capability) *Entry {
	e := &Entry{Capability: c, weights: map[string]float64{}}
	summary, detail := strings.TrimSpace(c.Description[:min(len(c.Description), maxIndexed)]), ""
	if end := sentenceEnd.FindStringIndex(summary); end != nil {
		summary, detail = summary[:end[0]], summary[end[1]:]
	}
	e.titles = [2][]string{terms(c.Name), terms(summary)}
	for _, term := range slices.Concat(e.titles[:]...) {
		e.weights[term] += titleWeight
	}
	for _, term := range terms(detail) {
		e.weights[term] += detailWeight
	}
	return e
}

// Search returns the entries that have anything to do with a task, best first.
// An exact name gives that entry alone, and a family such as "orders.*", or no
// words at all, its members in the order given.
func Search(entries []*Entry, query string) []*Entry {
	name := strings.TrimPrefix(strings.TrimSpace(query), "api.")
	if i := slices.IndexFunc(entries, func(e *Entry) bool { return e.Name == name }); i >= 0 {
		return entries[i : i+1]
	}
	if family, ok := strings.CutSuffix(name, "*"); ok || name == "" {
		return slices.DeleteFunc(slices.Clone(entries), func(e *Entry) bool { return !strings.HasPrefix(e.Name, family) })
	}
	wanted := terms(idioms.Replace(" " + query[:min(len(query), maxIndexed)] + " "))
	wanted = wanted[:min(len(wanted), maxQueryTerms)]
	scores := score(entries, wanted)
	found := slices.DeleteFunc(slices.Clone(entries), func(e *Entry) bool { return scores[e] == 0 })
	slices.SortStableFunc(found, func(a, b *Entry) int { return cmp.Compare(scores[b], scores[a]) })
	return found
}

// score is BM25, but for length: in its place, an entry gains by how much of
// its titles the task accounts for, so that "list issues" comes before "list
// issue events". Rarity is counted among these entries alone, so the order
// says nothing of capabilities that the caller may not see.
func score(entries []*Entry, wanted []string) map[*Entry]float64 {
	scores, asked := map[*Entry]float64{}, map[string]bool{}
	strengths := make([]float64, len(entries))
	for _, term := range wanted {
		asked[term] = true
		for _, other := range synonyms[term] {
			asked[other] = true
		}
		holders := 0.0
		for i, e := range entries {
			strengths[i] = e.strength(term)
			holders += min(1, 2*strengths[i])
		}
		rarity := math.Log(1 + (float64(len(entries))-holders+0.5)/(holders+0.5))
		for i, e := range entries {
			scores[e] += rarity * strengths[i]
		}
	}
	for _, e := range entries {
		fit := 1.0
		for _, title := range e.titles {
			for _, term := range title {
				if asked[term] {
					fit += 1 / float64(len(title))
				}
			}
		}
		scores[e] *= fit
	}
	return scores
}

// strength is how much an entry is about a term, from 0 to below 1.
func (e *Entry) strength(term string) float64 {
	saturate := func(weight float64) float64 { return weight / (weight + saturation) }
	best := saturate(e.weights[term])
	for _, other := range synonyms[term] {
		best = max(best, synonymWeight*saturate(e.weights[other]))
	}
	return best
}

// word splits names too: listForOrg and list_for_org are three words. Scripts
// that have no spaces are taken a character at a time.
var word = regexp.MustCompile(`[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\p{Lu}*[\p{Ll}\p{N}]+|[\p{Lu}\p{N}]+|\pL+`)

// terms returns the distinct stems of a text, without accents or filler words.
func terms(text string) (stems []string) {
	text = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(text))
	for _, w := range word.FindAllString(text, -1) {
		if w = strings.ToLower(w); !english.IsStopWord(w) {
			if stem := english.Stem(w, true); !slices.Contains(stems, stem) {
				stems = append(stems, stem)
			}
		}
	}
	return stems
}

// idioms are the phrases whose words, taken one by one, point elsewhere. The
// spaces keep "assigned in" from being one.
var idioms = strings.NewReplacer(" set up ", " create ", " turn on ", " enable ", " turn off ", " disable ",
	" logged in ", " authenticated user ", " signed in ", " authenticated user ")

// synonyms holds the everyday words for what APIs commonly do.
var synonyms = func() map[string][]string {
	all := map[string][]string{}
	for _, group := range []string{
		"get read fetch retrieve show view see find look list",
		"search find query lookup",
		"create add new make open post write publish put leave",
		"update edit change modify set rename patch",
		"delete remove erase drop destroy",
		"cancel stop abort", "start run trigger launch", "enable activate", "disable deactivate",
		"send email notify", "latest last recent newest",
		"repo repository", "org organization organisation", "config configuration settings",
	} {
		stems := terms(group)
		for _, stem := range stems {
			all[stem] = append(all[stem], stems...)
		}
	}
	return all
}()
