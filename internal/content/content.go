// Package content finds card numbers, secrets, and an operator's own patterns
// and phrases in text. It catches accidents: whoever means to hide a value can
// encode it.
package content

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A span is a range of bytes.
type span struct{ start, end int }

// A Detector looks for any number of things. The zero value finds nothing.
// Once set up, it is safe for concurrent use.
type Detector struct {
	Cards, Secrets bool

	patterns []*regexp.Regexp
	phrases  []string // folded
}

// AddPattern adds an RE2 expression, to be matched against normalised text.
func (d *Detector) AddPattern(pattern string) error {
	compiled, err := regexp.Compile(norm.NFC.String(pattern))
	if err != nil {
		return err
	}
	if compiled.MatchString("") {
		return errors.New("it matches empty text, and so everything")
	}
	d.patterns = append(d.patterns, compiled)
	return nil
}

// AddPhrase adds whole words, to be found in any case and spacing.
func (d *Detector) AddPhrase(phrase string) error {
	folded := strings.TrimSpace(normalise(phrase, true).text)
	if folded == "" {
		return errors.New("it is empty")
	}
	d.phrases = append(d.phrases, folded)
	return nil
}

// find returns what it finds as ranges of text, in order and apart.
func (d *Detector) find(text string) []span {
	var spans []span
	if d.Cards || d.Secrets || d.patterns != nil {
		v := normalise(text, false)
		if d.Cards {
			spans = findCards(spans, v.text)
		}
		if d.Secrets {
			spans = findSecrets(spans, v.text)
		}
		for _, pattern := range d.patterns {
			for _, match := range pattern.FindAllStringIndex(v.text, -1) {
				if match[0] < match[1] {
					spans = append(spans, span{match[0], match[1]})
				}
			}
		}
		v.restore(spans)
	}
	if d.phrases != nil {
		v := normalise(text, true)
		spans = append(spans, v.restore(findPhrases(d.phrases, v.text))...)
	}
	return join(spans)
}

func join(spans []span) (joined []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, s := range spans {
		if last := len(joined) - 1; last >= 0 && s.start <= joined[last].end {
			joined[last].end = max(joined[last].end, s.end)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

func findPhrases(phrases []string, text string) (spans []span) {
	for _, phrase := range phrases {
		for from := 0; ; {
			i := strings.Index(text[from:], phrase)
			if i < 0 {
				break
			}
			s := span{from + i, from + i + len(phrase)}
			if from = s.start + 1; !insideWord(text, s.start) && !insideWord(text, s.end) {
				spans, from = append(spans, s), s.end
			}
		}
	}
	return spans
}

// insideWord reports whether a word runs across the offset.
func insideWord(text string, offset int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:offset])
	after, _ := utf8.DecodeRuneInString(text[offset:])
	return inWord(before) && inWord(after)
}

// inWord leaves out the scripts that put no spaces between words.
func inWord(r rune) bool {
	return unicode.IsDigit(r) || unicode.In(r, unicode.Latin, unicode.Greek, unicode.Cyrillic)
}
