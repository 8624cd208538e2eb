package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/proviso/proviso/internal/schema"
)

const (
	maxNodes = 5_000_000 // values in all files, with aliases written out
	maxDepth = 200
)

var yamlMessage = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// ParseYAML reads one YAML document, which is nil if the text is empty. It
// refuses a document that nests too deeply or that its aliases would blow up,
// so the tree can be walked without further care.
func ParseYAML(text []byte) (*yaml.Node, *Error) {
	if !utf8.Valid(text) {
		line := firstLine(text, func(row []byte) bool { return !utf8.Valid(row) })
		return nil, &Error{Line: line, Message: "this line is not UTF-8; save the file as UTF-8"}
	}
	var root *yaml.Node
	for dec := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := dec.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, syntaxError(err, text)
		}
		if isNull(document.Content[0]) {
			continue
		}
		if root != nil {
			return nil, &Error{Line: document.Line, Message: "a second document starts here; remove the --- or move the rest to a file of its own"}
		}
		root = document.Content[0]
		if _, err := (sizes{}).measure(root, 0); err != nil {
			return nil, err
		}
	}
}

// firstLine returns the number of the first line that passes the test, or 0.
func firstLine(text []byte, test func([]byte) bool) int {
	return slices.IndexFunc(slices.Collect(bytes.Lines(text)), test) + 1
}

// noBreakSpace matches one where YAML needs a plain space, as after a paste from a web page.
var noBreakSpace = regexp.MustCompile(`^ *(?:-|[\w.-]+:)?\x{A0}`)

func syntaxError(err error, text []byte) *Error {
	if line := firstLine(text, noBreakSpace.Match); line > 0 {
		return &Error{Line: line, Message: "this line has a no-break space (U+00A0); type a plain space in its place"}
	}
	line, message := 1, err.Error()
	if match := yamlMessage.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
		message = message[len(match[0]):]
	}
	return &Error{Line: max(line, 1), Message: "not valid YAML at or after this line: " + message +
		`; indent with spaces, and put a value in 'single quotes' if it starts with a quote, "!" or another sign, or holds ": ", or stands inside [ ] or { } and holds a brace or comma`}
}

// A size is that of a node with its aliases written out. Long text counts as
// many nodes.
type size struct{ nodes, depth int }

type sizes map[*yaml.Node]*size // of anchors; nil while one is being measured

func (s sizes) measure(node *yaml.Node, depth int) (size, *Error) {
	total := size{nodes: 1 + len(node.Value)/64}
	if node.Kind == yaml.AliasNode {
		if s[node.Alias] == nil {
			return total, &Error{Line: node.Line, Message: "this alias is inside the value that it names; use $ref for a recursive schema"}
		}
		total = *s[node.Alias]
	}
	if depth+total.depth > maxDepth {
		return total, &Error{Line: node.Line, Message: fmt.Sprintf("this nests more than %d levels deep; flatten it", maxDepth)}
	}
	for _, item := range node.Content {
		part, err := s.measure(item, depth+1)
		if err != nil {
			return total, err
		}
		total = size{total.nodes + part.nodes, max(total.depth, part.depth+1)}
		if total.nodes > maxNodes {
			return total, &Error{Line: item.Line, Message: fmt.Sprintf("with its aliases written out, the file has more than %d values; use fewer", maxNodes)}
		}
	}
	if node.Anchor != "" {
		s[node] = &total
	}
	return total, nil
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

type entry struct{ key, value *yaml.Node }

// entries lists a mapping, followed by what its merge keys (<<) add.
func entries(node *yaml.Node, fail func(*yaml.Node, string)) []entry {
	list := make([]entry, 0, len(node.Content)/2)
	lines := make(map[string]int, len(node.Content)/2)
	var merged []*yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		key, value := resolve(node.Content[i]), node.Content[i+1]
		switch first, twice := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			fail(key, "a key must be text; if this is meant as a value with braces, put it in quotes")
		case twice:
			fail(key, fmt.Sprintf("the key %s is already given on line %d; keep one", schema.Quote(key.Value), first))
		case key.Tag == "!!merge" && resolve(value).Kind == yaml.SequenceNode:
			merged = resolve(value).Content
		case key.Tag == "!!merge":
			merged = []*yaml.Node{value}
		default:
			list = append(list, entry{key, value})
		}
		lines[key.Value] = key.Line
	}
	for _, other := range merged {
		if resolve(other).Kind != yaml.MappingNode {
			fail(other, "<< merges keys and values; give it an alias of those")
			continue
		}
		for _, e := range entries(resolve(other), fail) {
			if _, given := lines[e.key.Value]; !given {
				lines[e.key.Value] = e.key.Line
				list = append(list, e)
			}
		}
	}
	return list
}

// ToJSON turns a tree from ParseYAML into a parsed JSON value, with exact
// numbers. Each fault is passed to fail.
func ToJSON(node *yaml.Node, fail func(at *yaml.Node, message string)) any {
	switch node = resolve(node); node.Kind {
	case yaml.MappingNode:
		object := make(map[string]any, len(node.Content)/2)
		for _, e := range entries(node, fail) {
			object[e.key.Value] = ToJSON(e.value, fail)
		}
		return object
	case yaml.SequenceNode:
		array := make([]any, len(node.Content))
		for i, item := range node.Content {
			array[i] = ToJSON(item, fail)
		}
		return array
	}
	switch node.ShortTag() {
	case "!!null":
		return nil
	case "!!bool":
		return strings.EqualFold(node.Value, "true")
	case "!!int", "!!float":
		number, err := schema.ParseNumber(strings.ReplaceAll(node.Value, "_", ""))
		if err != nil {
			fail(node, fmt.Sprintf("%v; write it in decimal, or in quotes if it is text", err))
			return nil
		}
		return number
	}
	return node.Value
}
