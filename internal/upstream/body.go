package upstream

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso/internal/schema"
)

const (
	// MaxReply is the size of the largest reply that is read.
	MaxReply = 4 << 20
	// maxDepth is how deeply a reply may nest and still be taken as JSON.
	maxDepth = 200
)

// asJSON carries any reply as JSON, losing nothing: JSON as it is, an empty
// reply as null, other text as a string, and bytes with their media type.
func asJSON(data []byte, mediaType string) jsontext.Value {
	if len(data) == 0 {
		return jsontext.Value("null")
	}
	if value := jsontext.Value(bytes.TrimPrefix(data, []byte("\ufeff"))); isJSON(value) && value.Compact() == nil {
		return value
	}
	if kind, _, _ := strings.Cut(mediaType, "/"); !utf8.Valid(data) || kind == "image" || kind == "audio" || kind == "video" {
		return asBytes(data, mediaType)
	}
	return schema.Encode(string(data))
}

// asBytes is the one form that bytes take in a result.
func asBytes(data []byte, mediaType string) jsontext.Value {
	return schema.Encode(struct {
		MediaType string `json:"media_type"`
		Base64    []byte `json:"base64"`
	}{cmp.Or(mediaType, "application/octet-stream"), data})
}

func isJSON(data []byte) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	for decoder.StackDepth() <= maxDepth {
		if _, err := decoder.ReadToken(); err != nil {
			_, values := decoder.StackIndex(0)
			return errors.Is(err, io.EOF) && values == 1
		}
	}
	return false
}
