package policy

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/proviso/proviso/internal/call"
	"github.com/proviso/proviso/internal/schema"
)

// maxFetches bounds the calls that one request has in flight.
const maxFetches = 8

// Facts holds fetched data by name, cut down to each source's output schema.
// A missing record is absent.
type Facts map[string]jsontext.Value

// Fetch makes a read. It returns ErrMissing if there is no such record; any
// other error means that the source is down. It is called concurrently.
type Fetch func(ctx context.Context, req call.Request) (jsontext.Value, error)

// ErrMissing is a Fetch's answer for a record that does not exist.
var ErrMissing = errors.New("no such record")

// Gather fetches a request's facts. It stops at the first that is missing or
// cannot be asked for, on which Decide will deny. Its only errors are fetch's.
func (c *Capability) Gather(ctx context.Context, req Request, fetch Fetch) (Facts, error) {
	facts := Facts{}
	if !c.fetchesFor(req) {
		return facts, nil
	}
	s, fetched := c.newScope(req, nil), map[string]*jsontext.Value{}
	for i, f := range c.facts {
		value, err := f.gather(ctx, s, fetched, fetch)
		if errors.Is(err, ErrMissing) {
			break
		} else if err != nil {
			return nil, err
		}
		if facts[f.name] = value; i < len(c.facts)-1 {
			s.setFact(f.name, value)
		}
	}
	return facts, nil
}

// fetchesFor reports whether a request has facts, and is not denied before they are fetched.
func (c *Capability) fetchesFor(req Request) bool {
	return len(c.facts) > 0 && c.UsableBy(req.User) && c.screen.denial(req.Input.fields()) == nil
}

// gather returns ErrMissing for a fact that cannot be had, whatever the reason,
// unless its source is down.
func (f *fact) gather(ctx context.Context, s *scope, fetched map[string]*jsontext.Value, fetch Fetch) (jsontext.Value, error) {
	requests, err := f.requests(s)
	if err != nil {
		return nil, ErrMissing
	}
	replies, err := fetchAll(ctx, requests, fetched, fetch)
	if err != nil {
		return nil, err
	}
	if value := f.assemble(replies); value != nil {
		return value, nil
	}
	return nil, ErrMissing
}

// assemble returns the fact's value, or nil if a reply holds no record.
func (f *fact) assemble(replies []*jsontext.Value) jsontext.Value {
	values := make([]any, len(replies))
	for i, reply := range replies {
		value := f.from.project(*reply)
		if value == nil || value.Kind() == 'n' {
			return nil
		}
		if f.each == nil {
			return value
		}
		values[i] = value
	}
	return schema.Encode(values)
}

// fetchAll makes those of the calls that have not been made yet.
func fetchAll(ctx context.Context, requests []call.Request, fetched map[string]*jsontext.Value, fetch Fetch) (replies []*jsontext.Value, err error) {
	var calls []func(context.Context) error
	for _, req := range requests {
		key := req.Key()
		if fetched[key] == nil {
			reply := new(jsontext.Value)
			fetched[key] = reply
			calls = append(calls, func(ctx context.Context) (err error) {
				*reply, err = fetch(ctx, req)
				return err
			})
		}
		replies = append(replies, fetched[key])
	}
	if len(calls) == 1 {
		return replies, calls[0](ctx)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxFetches)
	for _, call := range calls {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return call(ctx)
		})
	}
	return replies, group.Wait()
}

// Read makes a read on the operator's own behalf, as a fact's source is read:
// by its call and output, with no regard to its rules or grants.
func (c *Capability) Read(ctx context.Context, req Request, fetch Fetch) (jsontext.Value, error) {
	request, err := c.render(c.newScope(req, nil))
	if err != nil {
		return nil, err
	}
	reply, err := fetch(ctx, request)
	if err != nil {
		return nil, err
	}
	return c.output.Shape.Project(reply)
}
