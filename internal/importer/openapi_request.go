package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/proviso/proviso/internal/call"
	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/schema"
)

const maxParameters = 1000

// A request gathers an operation's parameters and body into one input, and
// the call that takes them apart again.
type request struct {
	*specReader
	operation
	properties object // of the input, in the spec's own dialect
	required   []any
	call       object
	query      object
	headers    object
	styles     object
	formFields []string
	segments   map[string]string // what stands for each {name} of the path
}

func (r *specReader) request(o operation) (input, httpCall object, err error) {
	q := request{specReader: r, operation: o, properties: object{}, query: object{}, headers: object{}, styles: object{}, segments: map[string]string{}}
	q.call = object{"upstream": r.Upstream, "method": o.method}
	// The body goes first, so that its fields keep their names.
	if err := q.addBody(); err != nil {
		return nil, nil, err
	}
	if err := q.addParameters(); err != nil {
		return nil, nil, err
	}
	if err := q.finishCall(); err != nil {
		return nil, nil, err
	}
	input, notes, err := Input(object{"type": "object", "properties": q.properties, "required": q.required}, r.resolve)
	if err != nil {
		return nil, nil, err
	}
	for _, note := range notes {
		r.Notes = append(r.Notes, Note{o.source(), note})
	}
	return input, q.call, nil
}

// A parameterKey tells an operation's parameters apart.
type parameterKey struct{ in, name string }

func keyOf(parameter object) parameterKey {
	key := parameterKey{text(parameter["in"]), text(parameter["name"])}
	if key.in == "header" {
		key.name = strings.ToLower(key.name)
	}
	return key
}

var pathParameter = regexp.MustCompile(`\{([^{}]+)\}`)

// parameters lists the operation's own, then those that it inherits.
func (r *specReader) parameters(o operation) (all []object, err error) {
	own, _ := o.node["parameters"].([]any)
	inherited, _ := o.item["parameters"].([]any)
	listed := slices.Concat(own, inherited)
	for _, match := range pathParameter.FindAllStringSubmatch(o.path, -1) { // specs forget to list these
		listed = append(listed, object{"in": "path", "name": match[1], "type": "string", "schema": object{"type": "string"}})
	}
	if len(listed) > maxParameters {
		return nil, fmt.Errorf("it has more than %d parameters", maxParameters)
	}
	seen := map[parameterKey]bool{}
	for _, item := range listed {
		parameter, err := r.resolve.follow(item)
		if err != nil {
			return nil, err
		}
		if key := keyOf(parameter); !seen[key] {
			seen[key], all = true, append(all, parameter)
		}
	}
	return all, nil
}

// notForAgents are the headers that the upstream's own settings give.
var notForAgents = []string{"accept", "accept-encoding", "authorization", "cookie", "idempotency-key", "proxy-authorization"}

func (q *request) addParameters() error {
	parameters, err := q.parameters(q.operation)
	// In this order, a name that is used twice goes to the path before the query.
	rank := func(p object) uint { return uint(slices.Index([]any{"path", "query"}, any(text(p["in"])))) }
	slices.SortStableFunc(parameters, func(a, b object) int { return cmp.Compare(rank(a), rank(b)) })
	for _, p := range parameters {
		switch key := keyOf(p); {
		case key.name == "":
			return errors.New("a parameter has no name")
		case q.secrets[key], key.in == "cookie" && p["required"] != true:
		case key.in == "header" && (slices.Contains(notForAgents, key.name) || config.ReservedHeader(key.name)):
		case key.in == "path" && !strings.Contains(q.path, "{"+key.name+"}"):
		default:
			if err := q.addParameter(p); err != nil {
				return fmt.Errorf("its parameter %s %w", schema.Quote(text(p["name"])), err)
			}
		}
	}
	return err
}

func (q *request) addParameter(p object) error {
	name, in, source := text(p["name"]), text(p["in"]), p["schema"]
	content, _ := p["content"].(object)
	mediaType, encoding := chooseMedia(content)
	if media, ok := content[mediaType].(object); ok {
		source = media["schema"]
	}
	kind := q.kindOf(source)
	field := q.addField(in, name, source, text(p["description"]), p["required"] == true || in == "path")
	switch {
	case in == "query":
		q.query[name] = "input." + field
		style, err := formStyle(p, kind)
		if encoding == "json" {
			style = call.JSON
		}
		if slices.Contains(q.formFields, name) && text(q.styles[name]) != string(style) {
			return errors.New("is written in one way in the query and in another in the body")
		}
		q.setStyle(name, style)
		return err
	case in != "path" && in != "header":
		return fmt.Errorf("is sent in %s, which is not supported", schema.Quote(in))
	case encoding == "json":
		return fmt.Errorf("is JSON in a %s, which is not supported", in)
	case in == "path":
		return q.addSegment(p, field, kind)
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("is not the name of a header")
	case kind == "object" && p["explode"] == true, kind != "" && cmp.Or(text(p["style"]), "simple") != "simple":
		return errors.New("is a header in a style that is not supported")
	}
	q.headers[name] = "input." + field
	return nil
}

var fieldName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// addField adds an input field under a name that expressions can spell, and
// that no other field has: id in the path becomes path_id if the body has one.
func (q *request) addField(in, name string, source any, description string, required bool) string {
	if !fieldName.MatchString(name) {
		name = cmp.Or(snake(name), "value")
	}
	for q.properties[name] != nil {
		name = snake(in) + "_" + name
	}
	node, _ := source.(object)
	if target, err := q.resolve.follow(node); err == nil && target["readOnly"] == true {
		node = target
	}
	field := object{}
	maps.Copy(field, node)
	delete(field, "readOnly") // it speaks of bodies; an id is often both that and a parameter
	if description != "" {
		field["description"] = description
	}
	if q.properties[name] = field; required {
		q.required = append(q.required, name)
	}
	return name
}

// kindOf returns "object" or "array" if a schema allows one, and else "".
func (q *request) kindOf(source any) string {
	types := mergeReply([]any{source}, q.resolve).types
	for _, kind := range []string{"object", "array"} {
		if slices.Contains(types, kind) {
			return kind
		}
	}
	return ""
}

func (q *request) setStyle(name string, style call.Style) {
	if style != "" {
		q.styles[name] = string(style)
	}
}

// formStyle reads style and explode, of a query parameter or a form's field.
func formStyle(p object, kind string) (call.Style, error) {
	style := cmp.Or(text(p["style"]), "form")
	explode := p["explode"] == true || p["explode"] == nil && style == "form"
	delimited, known := map[string]call.Style{"form": call.Comma, "spaceDelimited": call.Space, "pipeDelimited": call.Pipe}[style]
	switch {
	case kind == "":
		return "", nil
	case style == "deepObject":
		return call.Deep, nil
	case !known:
		return "", fmt.Errorf("has the style %s, which is not supported there", schema.Quote(style))
	case !explode:
		return delimited, nil
	case kind == "object":
		return call.Flat, nil
	}
	return "", nil
}

func (q *request) addSegment(p object, field, kind string) error {
	name, style := text(p["name"]), cmp.Or(text(p["style"]), "simple")
	prefix, known := map[string]string{"simple": "", "label": ".", "matrix": ";" + url.PathEscape(name) + "="}[style]
	if !known && kind != "" || p["explode"] == true && (kind == "object" || kind == "array" && style != "simple") {
		return fmt.Errorf("is a list or an object in the path, exploded or in the style %s, which is not supported", schema.Quote(style))
	}
	q.segments[name] = prefix + "{" + field + "}"
	return nil
}

var pathPart = regexp.MustCompile(`\{[^{}]+\}|[^!-~]+`)

func (q *request) finishCall() error {
	path := pathPart.ReplaceAllStringFunc(q.path, func(part string) string {
		if part[0] == '{' {
			return q.segments[part[1:len(part)-1]]
		}
		return url.PathEscape(part)
	})
	if _, err := call.ParsePath(path); err != nil {
		return fmt.Errorf("its path cannot be used: %w", err)
	}
	q.call["path"] = path
	// With no body, the other fields go in the query anyway, under their own names.
	implied := !takesBody(q.method) && q.call["body"] == nil
	for name, expr := range q.query {
		implied = implied && expr == "input."+name
	}
	for key, value := range map[string]object{"query": q.query, "headers": q.headers, "styles": q.styles} {
		if len(value) > 0 && (key != "query" || !implied) {
			q.call[key] = value
		}
	}
	return nil
}
