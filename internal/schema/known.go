package schema

import (
	"errors"
	"slices"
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
