package store

import (
	"context"
	"time"
)

// A Claim binds an idempotency key to the action that answered it.
type Claim struct {
	// Request is the hash of what was asked under the key.
	Request []byte
	// Action is the action's id.
	Action string
}

// Claim returns the claim on a key, or ErrNotFound.
func (r Reader) Claim(ctx context.Context, key []byte) (Claim, error) {
	var c Claim
	err := r.row(ctx, "SELECT request, id FROM idempotency_keys JOIN actions ON seq = action WHERE key = ?", key).Scan(&c.Request, &c.Action)
	return c, err
}

// AddClaim binds a key to an action. Within a run, it also notes that the run
// has used that action up.
func (tx *Tx) AddClaim(key, request []byte, a *Action, run string) error {
	return tx.do("INSERT INTO idempotency_keys VALUES (?, ?, ?, ?)", key, request, a.Seq, orNull(run))
}

// A DuplicateQuery describes the earlier actions that count as the same act.
type DuplicateQuery struct {
	Key []byte
	// Since is the start of the window. Open actions match at any age.
	Since time.Time
	// After leaves out the action with this Seq and those before it.
	After int64
	// Lapses leaves out a success that a different write to its resource followed.
	Lapses bool
	// Run is the asking run, if any.
	Run string
}

// Duplicate returns the earlier action that a request repeats, or nil.
//
// A direct request gets the latest one. A run gets the oldest that it has not
// made or met yet, so that the rerun of a script walks through the first run's
// actions in order; for that, a run's own later writes do not make them lapse.
func (r Reader) Duplicate(ctx context.Context, q DuplicateQuery) (*Action, error) {
	// Most requests are new, and this is the cheapest way to learn it.
	seen, err := optional(column[bool](r.row(ctx, "SELECT true FROM actions WHERE duplicate = ? LIMIT 1", q.Key)))
	if !seen {
		return nil, err
	}
	const (
		live = selectActions + " a WHERE duplicate = ? AND closed > ? AND seq > ?" +
			" AND status IN ('pending', 'sending', 'unknown', 'succeeded')"
		overwrite = "SELECT 1 FROM actions b WHERE b.resource = a.resource AND b.sent > a.sent AND a.status = 'succeeded'" +
			" AND b.status = 'succeeded' AND b.duplicate IS DISTINCT FROM a.duplicate"
	)
	if q.Run != "" {
		query := live + " AND NOT EXISTS (SELECT 1 FROM idempotency_keys k WHERE k.run = ? AND k.action = a.seq)"
		if q.Lapses {
			query += " AND NOT EXISTS (" + overwrite + " AND (a.run = '' OR b.run <> a.run))"
		}
		return optional(scanAction(r.row(ctx, query+" ORDER BY closed, seq LIMIT 1", q.Key, micros(q.Since), q.After, q.Run)))
	}
	a, err := optional(scanAction(r.row(ctx, live+" ORDER BY closed DESC, seq DESC LIMIT 1", q.Key, micros(q.Since), q.After)))
	if a == nil || !q.Lapses {
		return a, err
	}
	lapsed, err := column[bool](r.row(ctx, "SELECT EXISTS ("+overwrite+") FROM actions a WHERE seq = ?", a.Seq))
	if err != nil || lapsed {
		return nil, err
	}
	return a, nil
}
