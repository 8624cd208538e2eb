package schema

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// Project cuts a reply down to the properties that the shape lists, at every
// level, and leaves the rest of its text as it is, digits included.
//
// A value of a type that the shape does not expect could hide anything, so it
// is emptied. It keeps its type, so that a rule which reads it fails instead
// of taking it for absent.
func (s *Shape) Project(raw jsontext.Value) (jsontext.Value, error) {
	dec := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(dec)
	dec.Reset(bytes.NewBuffer(raw))
	return s.project(make([]byte, 0, min(len(raw), 1024)), dec)
}

func (s *Shape) project(out []byte, dec *jsontext.Decoder) ([]byte, error) {
	switch kind := dec.PeekKind(); {
	case s == nil:
	case kind == '{' && s.Admits(Object):
		return s.projectObject(out, dec)
	case kind == '[' && s.Admits(Array):
		return s.projectArray(out, dec)
	case kind == '{':
		return append(out, "{}"...), dec.SkipValue()
	case kind == '[':
		return append(out, "[]"...), dec.SkipValue()
	case kind == '"' && !s.Admits(String) && s.Admits(Object|Array):
		return append(out, `""`...), dec.SkipValue()
	}
	value, err := dec.ReadValue()
	return append(out, value...), err
}

func (s *Shape) projectObject(out []byte, dec *jsontext.Decoder) ([]byte, error) {
	_, err := dec.ReadToken()
	out = append(out, '{')
	for err == nil {
		var token jsontext.Token
		if token, err = dec.ReadToken(); err != nil || token.Kind() == '}' {
			break
		}
		name := token.String()
		if _, listed := s.Properties[name]; listed || s.Open {
			out = append(appendValue(appendComma(out), name), ':')
			out, err = s.Field(name).project(out, dec)
		} else {
			err = dec.SkipValue()
		}
	}
	return append(out, '}'), err
}

func (s *Shape) projectArray(out []byte, dec *jsontext.Decoder) ([]byte, error) {
	_, err := dec.ReadToken()
	out = append(out, '[')
	for err == nil && dec.PeekKind() != ']' {
		out, err = s.Items.project(appendComma(out), dec)
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return append(out, ']'), err
}
