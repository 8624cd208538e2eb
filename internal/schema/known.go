package schema

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// ValidateKnown is [Schema.Validate] for a value in which the strings that are
// unknown stand for anything. It reports only faults that they cannot mend.
func (s *Schema) ValidateKnown(value any, unknown func(string) bool) error {
	if steps := maxSteps; s.branching != nil && !s.branching.affordable(s.branching.root, value, &steps) {
		return s.Validate(value)
	}
	for _, validator := range s.validators {
		fault, found := errors.AsType[*jsonschema.ValidationError](validator.Validate(value))
		if found && certain(fault, value, unknown) {
			return errors.New(strings.Join(s.describe(fault), "; "))
		}
	}
	return nil
}

// certain reports whether a fault stands, and drops those of its causes that may not.
func certain(fault *jsonschema.ValidationError, root any, unknown func(string) bool) bool {
	switch fault.ErrorKind.(type) {
	case *kind.Required, *kind.AdditionalProperties:
		return true
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		fault.Causes = slices.DeleteFunc(fault.Causes, func(cause *jsonschema.ValidationError) bool { return !certain(cause, root, unknown) })
		return len(fault.Causes) > 0
	}
	value, _ := At(root, fault.InstanceLocation)
	return !slices.ContainsFunc(Strings(nil, value), unknown)
}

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
