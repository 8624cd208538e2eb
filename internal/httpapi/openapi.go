package httpapi

import (
	"embed"
	"io/fs"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Each file describes one family of routes.
//
//go:embed openapi/*.yaml
var openAPIParts embed.FS

// openAPI merges the parts into one document.
var openAPI = sync.OnceValues(func() (map[string]any, error) {
	document := map[string]any{}
	names, err := fs.Glob(openAPIParts, "openapi/*.yaml")
	for _, name := range names {
		text, err := openAPIParts.ReadFile(name)
		if err != nil {
			return nil, err
		}
		var part map[string]any
		if err := yaml.Unmarshal(text, &part); err != nil {
			return nil, err
		}
		merge(document, part)
	}
	return document, err
})

func merge(into, from map[string]any) {
	for key, value := range from {
		if inner, ok := into[key].(map[string]any); ok {
			merge(inner, value.(map[string]any))
		} else {
			into[key] = value
		}
	}
}
