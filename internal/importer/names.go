package importer

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
)

// maxName is the longest tool name that model providers accept.
const maxName = 64

var (
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z]{2})`)
	notWord   = regexp.MustCompile(`[^a-z0-9]+`)
	// JavaScript gives these a meaning on any object: "then" would make api a promise.
	magicNames = []string{"then", "constructor", "prototype"}
)

// snake spells any text as an identifier, or as nothing: getItem, get-item
// and "Get item" are all get_item.
func snake(text string) string {
	text = strings.ToLower(wordStart.ReplaceAllString(text, "${1}${3}_${2}${4}"))
	text = strings.Trim(notWord.ReplaceAllString(text, "_"), "_")
	if text != "" && text[0] <= '9' {
		return "_" + text
	}
	return text
}

func fingerprint(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:4])
}

// naturalName depends on nothing but the capability itself.
func naturalName(upstream string, c Capability) string {
	parts := []string{snake(upstream)}
	if parts[0] == "" {
		parts[0] = "upstream"
	}
	for part := range strings.FieldsFuncSeq(c.Name, func(r rune) bool { return r == '/' || r == '.' }) {
		if part = snake(part); part != "" {
			parts = append(parts, part)
		}
	}
	if len(parts) == 1 {
		return marked(parts[0]+".call", c.Source)
	}
	for i, part := range parts {
		if slices.Contains(magicNames, part) {
			parts[i] += "_"
		}
	}
	name := strings.Join(parts, ".")
	if len(name) > maxName {
		return marked(name, c.Source)
	}
	return name
}

// marked ends a name in a hash of its source, cutting it to fit.
func marked(name, source string) string {
	suffix := "_" + fingerprint([]byte(source))
	return strings.TrimRight(name[:min(len(name), maxName-len(suffix))], "._") + suffix
}

// A namespace counts the claims on each name: as a tool, whose dots are
// underscores, and as a family, which cannot also be a function.
type namespace struct {
	tools    map[string]int
	families map[string]bool
	existing map[string]bool
}

func toolName(name string) string { return strings.ReplaceAll(name, ".", "_") }

func familiesOf(name string) (families []string) {
	for i, r := range name {
		if r == '.' {
			families = append(families, name[:i])
		}
	}
	return families
}

func (n namespace) claim(name string) {
	n.tools[toolName(name)]++
	for _, family := range familiesOf(name) {
		n.families[family] = true
	}
}

// assignNames names new capabilities. Where names collide every newcomer is
// marked, so that no name depends on the order of the upstream's list.
func assignNames(upstream string, fresh []Capability, existing []string) (names []string, notes []Note) {
	n := namespace{map[string]int{}, map[string]bool{}, map[string]bool{}}
	for _, name := range existing {
		n.claim(name)
		n.existing[name] = true
	}
	for _, c := range fresh {
		names = append(names, naturalName(upstream, c))
		n.claim(names[len(names)-1])
	}
	for i, name := range names {
		families := familiesOf(name)
		if slices.ContainsFunc(families[min(1, len(families)):], func(family string) bool { return n.existing[family] }) {
			names[i] = marked(families[0]+"."+toolName(name[len(families[0])+1:]), fresh[i].Source)
		} else if n.tools[toolName(name)] > 1 || n.families[name] {
			names[i] = marked(name, fresh[i].Source)
		} else {
			continue
		}
		notes = append(notes, Note{fresh[i].Source, name + " collides with another name, so this is " + names[i]})
	}
	return names, notes
}
