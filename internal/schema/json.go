// Package schema reads JSON strictly and gives JSON Schemas their three jobs:
// validating input, typing expressions, and cutting results down to what an
// agent may see.
//
// A parsed value is nil, a bool, a string, a Number, a []any or a
// map[string]any.
package schema

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how deeply an agent's input may nest.
const MaxDepth = 64

// maxDocumentDepth is the same limit for schemas and upstream replies, which
// spend several levels where an input spends one.
const maxDocumentDepth = 512

// Number is a JSON number kept as text, so that no digit is lost.
type Number = stdjson.Number

// Parse reads an agent's JSON. It refuses duplicate keys, invalid UTF-8 and
// anything after the value, and spells each number in one way: 4200.0 and
// 42e2 are both 4200.
func Parse(raw []byte) (any, error) { return parse(raw, MaxDepth) }

// ParseDocument is Parse with room for the nesting of schemas and replies.
func ParseDocument(raw []byte) (any, error) { return parse(raw, maxDocumentDepth) }

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

func parse(raw []byte, limit int) (any, error) {
	dec := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(dec)
	dec.Reset(bytes.NewBuffer(raw))
	value, err := readValue(dec, limit)
	if err != nil {
		return nil, syntaxError(err, dec)
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, &SyntaxError{int(dec.InputOffset()), "there is more text after the JSON value; send exactly one"}
	}
	return value, nil
}

func readValue(dec *jsontext.Decoder, limit int) (any, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	if dec.StackDepth() > limit {
		return nil, fmt.Errorf("the JSON nests more than %d levels deep; flatten it", limit)
	}
	switch token.Kind() {
	case '{':
		return readObject(dec, limit)
	case '[':
		return readArray(dec, limit)
	case '"':
		return token.String(), nil
	case '0':
		return ParseNumber(token.String())
	case 't', 'f':
		return token.Bool(), nil
	}
	return nil, nil
}

func readObject(dec *jsontext.Decoder, limit int) (any, error) {
	object := map[string]any{}
	for {
		token, err := dec.ReadToken()
		if err != nil || token.Kind() == '}' {
			return object, err
		}
		name := token.String()
		if object[name], err = readValue(dec, limit); err != nil {
			return nil, err
		}
	}
}

func readArray(dec *jsontext.Decoder, limit int) (any, error) {
	array := []any{}
	for dec.PeekKind() != ']' {
		item, err := readValue(dec, limit)
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	_, err := dec.ReadToken()
	return array, err
}

// SyntaxError is why some text could not be parsed.
type SyntaxError struct {
	Offset  int // in bytes
	Message string
}

func (e *SyntaxError) Error() string { return e.Message }

func syntaxError(err error, dec *jsontext.Decoder) error {
	fault := &SyntaxError{int(dec.InputOffset()), err.Error()}
	var syntax *jsontext.SyntacticError
	if errors.As(err, &syntax) {
		fault = &SyntaxError{int(syntax.ByteOffset), fmt.Sprintf("not valid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)}
	}
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		fault.Message = "the JSON ends too early; it must be one complete value"
	case errors.Is(err, jsontext.ErrDuplicateName):
		fault.Message = fmt.Sprintf("the key %s is given twice; give it once", Quote(syntax.JSONPointer.LastToken()))
	}
	return fault
}

// Encode writes a parsed value in its canonical form: sorted keys, no spaces.
// Other Go values may appear in it, and are marshalled as usual; one that JSON
// cannot hold becomes null.
func Encode(value any) jsontext.Value { return appendValue(make([]byte, 0, 128), value) }

func appendValue(out []byte, value any) []byte {
	switch value := value.(type) {
	case string:
		out, _ = jsontext.AppendQuote(out, value) // invalid UTF-8 becomes U+FFFD
		return out
	case Number:
		return append(out, value...)
	case []any:
		out = append(out, '[')
		for _, item := range value {
			out = appendValue(appendComma(out), item)
		}
		return append(out, ']')
	case map[string]any:
		out = append(out, '{')
		for _, name := range Keys(value) {
			out = append(appendValue(appendComma(out), name), ':')
			out = appendValue(out, value[name])
		}
		return append(out, '}')
	}
	encoded, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return append(out, "null"...)
	}
	return append(out, encoded...)
}

// appendComma separates the next member from the one before it, if any.
func appendComma(out []byte) []byte {
	if last := out[len(out)-1]; last == '[' || last == '{' {
		return out
	}
	return append(out, ',')
}

// Keys returns a map's keys in order.
func Keys[V any](m map[string]V) []string {
	keys := slices.AppendSeq(make([]string, 0, len(m)), maps.Keys(m))
	slices.Sort(keys)
	return keys
}
