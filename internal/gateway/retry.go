package gateway

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/internal/problem"
	"github.com/proviso/proviso/internal/store"
)

// MaxIdempotencyKey is the length of the longest idempotency key.
const MaxIdempotencyKey = 255

// retry holds the two ways to recognise a request that was made before: its
// idempotency key, and the capability's duplicate rule.
type retry struct {
	key, request []byte // nil without a key
	duplicate    store.DuplicateQuery
	within       time.Duration
	run          string
}

func (w *work) newRetry(ctx context.Context, req Request) (retry, error) {
	r, agent, user := retry{run: req.Run}, w.caller.Agent.ID, w.caller.UserID()
	if len(req.IdempotencyKey) > MaxIdempotencyKey {
		return r, problem.New(http.StatusBadRequest, "invalid_request", "idempotency_key may have at most %d bytes.", MaxIdempotencyKey)
	}
	if req.IdempotencyKey != "" {
		r.key, r.request = store.Key(agent, user, req.IdempotencyKey), store.Key(req.Capability, string(w.input.JSON))
	}
	if w.undoes != "" {
		r.duplicate = onlyUndo(w.undoes)
		return r, nil
	}
	rule, ok := w.capability.Duplicates(w.input)
	if !ok {
		return r, nil
	}
	if user != "" {
		agent = "" // one act for one user, whichever agent asks
	}
	r.within = rule.Within
	r.duplicate = store.DuplicateQuery{Key: store.Key(agent, user, req.Capability, string(rule.Same)), Lapses: rule.Lapses, Run: req.Run}
	if req.RepeatOf == "" {
		return r, nil
	}
	// Only what came after the named action can then match, so the retry of a
	// repeat is still a duplicate.
	earlier, err := findAction(ctx, w.g.store.Reader, req.RepeatOf)
	if errors.Is(err, errNoSuchAction) || err == nil && !bytes.Equal(earlier.Duplicate, r.duplicate.Key) {
		return r, problem.New(http.StatusBadRequest, "invalid_repeat",
			"repeat_of must be the id of the earlier action that this request duplicates. Leave it out for a new request.")
	} else if err != nil {
		return r, err
	}
	r.duplicate.After = earlier.Seq
	return r, nil
}

// earlier returns the action that answers this request, or nil, and whether it
// was found by its key.
func (r retry) earlier(ctx context.Context, from store.Reader, now time.Time) (a *store.Action, claimed bool, err error) {
	if r.key != nil {
		switch claim, err := from.Claim(ctx, r.key); {
		case errors.Is(err, store.ErrNotFound):
		case err != nil:
			return nil, false, err
		case len(claim.Request) > 0 && !bytes.Equal(claim.Request, r.request): // erasure empties it
			return nil, false, problem.New(http.StatusConflict, "idempotency_key_reused",
				"This idempotency key was used for a different request, action %s. Use a new key for a new request.", claim.Action)
		default:
			a, err = from.Action(ctx, claim.Action)
			return a, true, err
		}
	}
	if r.duplicate.Key == nil {
		return nil, false, nil
	}
	if r.within > 0 {
		r.duplicate.Since = now.Add(-r.within)
	}
	a, err = from.Duplicate(ctx, r.duplicate)
	return a, false, err
}

// claim binds the request's key to the action that answers it, for good: also
// to a duplicate, or the key would pay again once the window had passed.
func (r retry) claim(tx *store.Tx, a *action) error {
	if r.key == nil {
		return nil
	}
	return tx.AddClaim(r.key, r.request, &a.Action, r.run)
}

// recall is step 3. It takes the store's lock only if there seems to be a match.
func (w *work) recall(ctx context.Context) (a *action, err error) {
	ctx, span := w.g.tracer.Start(ctx, "recall")
	defer span.End()
	if seen, _, err := w.retry.earlier(ctx, w.g.store.Reader, w.g.store.Now()); seen == nil || err != nil {
		return nil, err
	}
	err = w.g.store.Write(ctx, func(tx *store.Tx) (err error) {
		a, err = w.replay(ctx, tx)
		return err
	})
	if a != nil && (err == nil || errors.Is(err, store.ErrUncertain)) {
		w.caller.Spent()
	}
	return a, err
}

// replay checks the caller's credentials, and then returns the earlier action
// that answers the request, or changes nothing and returns nil.
func (w *work) replay(ctx context.Context, tx *store.Tx) (*action, error) {
	if err := w.caller.Check(ctx, tx.Reader); err != nil {
		return nil, err
	}
	row, claimed, err := w.retry.earlier(ctx, tx.Reader, tx.Now)
	if row == nil || err != nil {
		return nil, err
	}
	a, err := fromRow(row)
	if err == nil {
		err = w.caller.Spend(tx)
	}
	if err == nil && !claimed {
		err = w.retry.claim(tx, a)
	}
	return a, err
}

// twinPatience is how long a retry waits for a first send that is under way.
const twinPatience = time.Second

// outlast gives a replayed action that is being sent a moment to end.
func (g *Gateway) outlast(ctx context.Context, a *action) *action {
	if a.Status == proviso.Sending {
		if later, err := g.await(ctx, a, twinPatience); err == nil {
			return later
		}
	}
	return a
}
