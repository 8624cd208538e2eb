package schema

import "strconv"

// At returns the part of a parsed value at a path of keys and indexes.
func At(value any, path []string) (part any, found bool) {
	for _, step := range path {
		switch parent := value.(type) {
		case map[string]any:
			value, found = parent[step]
		case []any:
			i, err := strconv.Atoi(step)
			if found = err == nil && i >= 0 && i < len(parent); found {
				value = parent[i]
			}
		default:
			found = false
		}
		if !found {
			return nil, false
		}
	}
	return value, true
}

// Strings appends every string value inside a parsed value.
func Strings(to []string, value any) []string {
	switch value := value.(type) {
	case string:
		return append(to, value)
	case []any:
		for _, item := range value {
			to = Strings(to, item)
		}
	case map[string]any:
		for _, item := range value {
			to = Strings(to, item)
		}
	}
	return to
}
