package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/proviso/proviso/internal/schema"
)

// A decoder fills structs from one file.
type decoder struct {
	*loader
	file, dir string
	bangs     map[int][]rune // the lines that hold a "!", by number
}

// fail reports a fault at a node, and marks the key as not filled.
func (d *decoder) fail(node *yaml.Node, at Place, format string, args ...any) {
	if r := at.report; !at.Full() {
		r.errors = append(r.errors, &Error{d.file, node.Line, at.path(), fmt.Sprintf(format, args...)})
		d.skip(at)
	}
}

// skip marks a key as not filled, so that checks say nothing more of it.
func (d *decoder) skip(at Place) { at.report.unread = append(at.report.unread, at.path()) }

func (d *decoder) failer(at Place) func(*yaml.Node, string) {
	return func(node *yaml.Node, message string) { d.fail(node, at, "%s", message) }
}

var jsonType = reflect.TypeFor[jsontext.Value]()

func (d *decoder) decode(node *yaml.Node, into reflect.Value, at Place, opts options) {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	node = resolve(node)
	if !d.admit(node, at) {
		return
	}
	switch kind := into.Kind(); {
	case isNull(node) && kind != reflect.Struct && kind != reflect.Map:
		d.fail(node, at, "the key has no value; give one, or remove the key")
	case into.Type() == jsonType:
		if d.admitAll(node, at) {
			into.SetBytes(schema.Encode(ToJSON(node, d.failer(at))))
		}
	case kind == reflect.Struct:
		d.decodeStruct(node, into, at, opts)
	case kind == reflect.Map:
		d.decodeMap(node, into, at, opts)
	case kind == reflect.Slice:
		d.decodeList(node, into, at, opts)
	case node.Kind != yaml.ScalarNode:
		d.fail(node, at, "expected a single value; if it starts with [ or {, put it in quotes")
	default:
		d.decodeScalar(node, into, at, opts)
	}
}

// admit counts a node and refuses a tag. YAML takes the "!" of deny: !ok for
// one and, given a space after it, drops it without a trace, which would turn
// the rule around.
func (d *decoder) admit(node *yaml.Node, at Place) bool {
	if d.nodes++; d.nodes > maxNodes {
		if d.nodes == maxNodes+1 {
			d.fail(node, at, "the files have more than %d values in all; include fewer", maxNodes)
		}
		return false
	}
	if node.Style&yaml.TaggedStyle != 0 || node.Kind == yaml.ScalarNode && d.startsWithBang(node) {
		d.fail(node, at, `YAML reads a leading "!" as a tag; put the whole value in 'single quotes'`)
		return false
	}
	return true
}

func (d *decoder) startsWithBang(node *yaml.Node) bool {
	line := d.bangs[node.Line]
	if len(line) < node.Column {
		return false
	}
	rest := string(line[node.Column-1 : min(len(line), node.Column+len(node.Anchor)+80)])
	if node.Anchor != "" {
		rest = strings.TrimSpace(strings.TrimPrefix(rest, "&"+node.Anchor))
	}
	return strings.HasPrefix(rest, "!")
}

// lineBreaks knows all that the YAML parser counts as one.
var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")

func linesWithBangs(text []byte) map[int][]rune {
	lines := map[int][]rune{}
	for i, line := range strings.Split(lineBreaks.Replace(string(text)), "\n") {
		if strings.Contains(line, "!") {
			lines[i+1] = []rune(line)
		}
	}
	return lines
}

func (d *decoder) admitAll(node *yaml.Node, at Place) bool {
	return !slices.ContainsFunc(node.Content, func(item *yaml.Node) bool {
		return !d.admit(resolve(item), at) || !d.admitAll(resolve(item), at)
	})
}

func (d *decoder) mapping(node *yaml.Node, at Place) ([]entry, bool) {
	if node.Kind != yaml.MappingNode && !isNull(node) {
		d.fail(node, at, "expected keys and values, each written as key: value")
		return nil, false
	}
	return entries(node, d.failer(at)), true
}

func (d *decoder) decodeStruct(node *yaml.Node, into reflect.Value, at Place, opts options) {
	layout := layoutOf(into.Type())
	if layout.whenFalse != nil && node.ShortTag() == "!!bool" && strings.EqualFold(node.Value, "false") {
		into.FieldByIndex(layout.whenFalse).SetBool(true)
		return
	}
	list, ok := d.mapping(node, at)
	given := make(map[string]bool, len(list))
	for _, e := range list {
		name := e.key.Value
		f, known := layout.fields[name]
		if !known {
			// The key that was probably meant is not also reported as missing.
			known := schema.Keys(layout.fields)
			meant := schema.Nearest(name, known)
			given[meant] = true
			d.fail(e.key, at.Key(name), "unknown key; %s", schema.Suggest(name, known))
			d.skip(at.Key(meant))
			continue
		}
		given[name] = true
		target := into.FieldByIndex(f.index)
		if at.parent != nil || name == "version" || name == "include" || target.Kind() == reflect.Map || d.first(e.key, at.Key(name)) {
			d.decode(e.value, target, at.Key(name), f.inherit(opts))
		}
	}
	for _, name := range layout.required {
		if ok && !given[name] {
			d.fail(node, at.Key(name), "this key is required; add it. %s", layout.fields[name].doc)
		}
	}
}

// first reports whether no other file has given this setting or entry.
func (d *decoder) first(key *yaml.Node, at Place) bool {
	id := strings.Join(at.path(), "\x00")
	if where, taken := d.given[id]; taken {
		d.fail(key, at, "this is already given at %s; keep one", where)
		return false
	}
	d.given[id] = fmt.Sprintf("%s:%d", d.file, key.Line)
	return true
}

func (d *decoder) decodeMap(node *yaml.Node, into reflect.Value, at Place, opts options) {
	list, _ := d.mapping(node, at)
	if into.IsNil() {
		into.Set(reflect.MakeMapWithSize(into.Type(), len(list)))
	}
	section := at.parent.parent == nil // several files may add to it
	for _, e := range list {
		if at := at.Key(e.key.Value); !section || d.first(e.key, at) {
			value := reflect.New(into.Type().Elem()).Elem()
			d.decode(e.value, value, at, opts)
			into.SetMapIndex(reflect.ValueOf(e.key.Value), value)
		}
	}
}

func (d *decoder) decodeList(node *yaml.Node, into reflect.Value, at Place, opts options) {
	if node.Kind != yaml.SequenceNode {
		d.fail(node, at, `expected a list; write [a, b], or start each item's line with "- "`)
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		d.decode(item, into.Index(i), at.Index(i), opts)
	}
}
