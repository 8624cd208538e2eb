package importer

import (
	"errors"
	"fmt"
	"mime"
	"slices"
	"strconv"
	"strings"

	"github.com/proviso/proviso/internal/call"
	"github.com/proviso/proviso/internal/schema"
)

const formType = "application/x-www-form-urlencoded"

func takesBody(method string) bool { return method == "POST" || method == "PUT" || method == "PATCH" }

// chooseMedia picks the media type that Proviso handles best, and its
// encoding, which is "" if it handles none.
func chooseMedia(content object) (mediaType, encoding string) {
	for _, choice := range []struct{ prefix, suffix, encoding string }{
		{"application/json", "application/json", "json"}, {"", "json", "json"}, {formType, "", "form"},
		{"*/*", "", "json"}, {"text/plain", "", "text"}, {"text/", "", "text"}, {"", "xml", "text"},
	} {
		for _, name := range schema.Keys(content) {
			base, _, _ := mime.ParseMediaType(name)
			if strings.HasPrefix(base, choice.prefix) && strings.HasSuffix(base, choice.suffix) && !strings.HasSuffix(base, "ndjson") {
				return name, choice.encoding
			}
		}
	}
	return "", ""
}

func (q *request) addBody() error {
	body, err := q.resolve.follow(q.node["requestBody"])
	content, _ := body["content"].(object)
	if err != nil || len(content) == 0 {
		return err
	}
	required := body["required"] == true
	if q.method == "GET" || q.method == "HEAD" {
		if required {
			return errors.New("it needs a body, which a " + q.method + " cannot have")
		}
		return nil
	}
	mediaType, encoding := chooseMedia(content)
	media, _ := content[mediaType].(object)
	node, err := q.resolve.follow(media["schema"])
	if err != nil {
		return err
	}
	if encoding == "" || node["format"] == "binary" || encoding == "text" && q.kindOf(node) != "" {
		return fmt.Errorf("its body is %s; only JSON, forms and plain text can be sent", schema.Quote(strings.Join(schema.Keys(content), ", ")))
	}
	q.setEncoding(mediaType, encoding)
	if encoding == "text" {
		node = object{"type": "string", "description": node["description"], "maxLength": node["maxLength"]}
	}
	if flat := (flatBody{properties: object{}}); q.flatten(node, &flat) && (len(flat.properties) > 0 || flat.closed) {
		q.spread(flat, required)
	} else {
		q.call["body"] = "input." + q.addField("body", "body", node, text(body["description"]), required)
	}
	if encoding == "form" {
		return q.addFormStyles(media)
	}
	return nil
}

func (q *request) setEncoding(mediaType, encoding string) {
	if encoding != "json" {
		q.call["encoding"] = encoding
	}
	base, _, _ := mime.ParseMediaType(mediaType)
	if !strings.Contains(base, "*") && !slices.Contains([]string{"application/json", formType, "text/plain"}, base) {
		q.call["content_type"] = base
	}
}

// A flatBody is a body whose fields can be the input's own.
type flatBody struct {
	properties object
	required   []any
	closed     bool
	parts      int
}

// constraints are the keywords that speak of a body as a whole, and would be
// wrong beside the parameters.
var constraints = strings.Fields(`anyOf oneOf not if enum const items patternProperties propertyNames
	dependentRequired dependentSchemas minProperties maxProperties`)

func (q *request) flatten(source any, flat *flatBody) bool {
	node, err := q.resolve.follow(source)
	rest, _ := node["additionalProperties"].(object)
	types := slices.DeleteFunc(texts(node["type"]), func(name string) bool { return name == "object" || name == "null" })
	if flat.parts++; err != nil || flat.parts > maxReferenceHop || len(rest)+len(types) > 0 ||
		slices.ContainsFunc(constraints, func(key string) bool { return node[key] != nil }) {
		return false
	}
	node = (&converter{resolve: q.resolve}).keywords(node)
	properties, _ := node["properties"].(object)
	for name, sub := range properties {
		if earlier := flat.properties[name]; earlier != nil {
			sub = object{"allOf": []any{earlier, sub}}
		}
		flat.properties[name] = sub
	}
	required, _ := node["required"].([]any)
	flat.required, flat.closed = append(flat.required, required...), flat.closed || node["additionalProperties"] == false
	parts, _ := node["allOf"].([]any)
	return !slices.ContainsFunc(parts, func(part any) bool { return !q.flatten(part, flat) })
}

// spread makes the body's fields the input's.
func (q *request) spread(flat flatBody, required bool) {
	q.properties = flat.properties
	for _, name := range texts(flat.required) {
		if q.properties[name] == nil && flat.parts == 1 {
			q.properties[name] = object{}
		}
		if q.properties[name] != nil && !slices.Contains(q.required, any(name)) {
			q.required = append(q.required, name)
		}
	}
	if takesBody(q.method) && (len(q.properties) > 0 || !required) || len(q.properties) == 0 && !required {
		return // what no parameter takes goes in the body anyway
	}
	fields := object{}
	for name := range q.properties {
		if fields[name] = "input." + name; !fieldName.MatchString(name) {
			fields[name] = "dyn(input)[?" + strconv.Quote(name) + "]"
		}
	}
	q.call["body"] = fields
}

// addFormStyles follows the spec where it speaks. Where it does not, nested
// values go in brackets, which is what servers that take them expect.
func (q *request) addFormStyles(media object) error {
	fields := mergeReply([]any{media["schema"]}, q.resolve).fields
	encodings, _ := media["encoding"].(object)
	q.formFields = schema.Keys(fields)
	_, whole := q.call["body"].(string)
	for _, name := range q.formFields {
		encoding, _ := encodings[name].(object)
		switch {
		case !whole && q.properties[name] == nil:
		case encoding["style"] != nil || encoding["explode"] != nil:
			style, err := formStyle(encoding, q.kindOf(object{"anyOf": fields[name]}))
			if err != nil {
				return fmt.Errorf("its field %s %w", schema.Quote(name), err)
			}
			q.setStyle(name, style)
		case strings.HasSuffix(text(encoding["contentType"]), "json"):
			q.setStyle(name, call.JSON)
		}
	}
	return nil
}
