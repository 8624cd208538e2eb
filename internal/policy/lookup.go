package policy

import (
	"context"
	"errors"
	"fmt"

	"cel.dev/cel-go/common/types"

	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/schema"
)

type lookup struct {
	read
	found *expr
}

func (k *compiler) compileLookup(source *config.Lookup, e *env, at config.Place) *lookup {
	e = e.with("action", idShape)
	l := &lookup{read: k.compileRead(source.From, source.With, e, at)}
	if l.from != nil {
		l.found = e.with("result", l.from.output.Shape).compile(source.Found, at.Key("found"), types.BoolKind)
	}
	return l
}

// HasLookup reports whether Lookup can settle an unknown outcome.
func (c *Capability) HasLookup() bool { return c.lookup != nil }

// Lookup asks the upstream whether an action happened, given the request and
// facts that it was decided on. An error means that it is still not known.
func (c *Capability) Lookup(ctx context.Context, req Request, facts Facts, actionID string, fetch Fetch) (found bool, err error) {
	if c.lookup == nil {
		return false, fmt.Errorf("%s has no lookup", c.Name)
	}
	v := c.newVerdict(req, facts)
	v.derive()
	s := v.scope
	s.action = s.variable("action", map[string]any{"id": actionID}, idShape)
	request, err := c.lookup.request(s)
	if err != nil {
		return false, fmt.Errorf("lookup: %w", err)
	}
	reply, err := fetch(ctx, request)
	if errors.Is(err, ErrMissing) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	result, err := schema.ParseDocument(c.lookup.from.project(reply))
	if err != nil {
		return false, fmt.Errorf("lookup: the reply cannot be read: %w", err)
	}
	s.result = s.convert(result, c.lookup.from.output.Shape, place{key: "result"})
	answer, err := evalAs[types.Bool](c.lookup.found, s)
	if err != nil {
		return false, fmt.Errorf("lookup: found: %w", err)
	}
	return bool(answer), nil
}
