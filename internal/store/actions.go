package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/proviso/proviso"
)

// An Action is the current state of one call. Its input, facts and result are
// in the payloads of the log entries that it points to.
type Action struct {
	// Seq is the index of its first log entry.
	Seq                              int64
	ID, Capability, Agent, User, Run string
	Status                           proviso.Status
	Created                          time.Time
	// Closed is when it ended, or Never.
	Closed time.Time
	// Due is when it next needs attention; zero once it has ended.
	Due time.Time
	// Resource and Duplicate are keys, or nil.
	Resource, Duplicate []byte
	// Decision, Sent and Latest are indexes of log entries: the decision in
	// force, the one that released it (or 0), and its last entry of any kind.
	Decision, Sent, Latest int64
	// Reviewers are the roles that were ever asked about it.
	Reviewers []string
	// State is JSON that only the gateway reads.
	State []byte
}

const (
	actionColumns = "seq, id, capability, agent, user_id, run, status, created, closed, due, resource, duplicate, decision, sent, latest, reviewers, state"
	selectActions = "SELECT " + actionColumns + " FROM actions"
)

func scanAction(row scanner) (*Action, error) {
	var a Action
	var reviewers string
	err := row.Scan(&a.Seq, &a.ID, &a.Capability, &a.Agent, &a.User, &a.Run, &a.Status, timeInto{&a.Created}, timeInto{&a.Closed},
		timeInto{&a.Due}, &a.Resource, &a.Duplicate, &a.Decision, &a.Sent, &a.Latest, &reviewers, &a.State)
	if err != nil {
		return nil, err
	}
	a.Reviewers = strings.FieldsFunc(reviewers, func(r rune) bool { return r == '\n' })
	return &a, nil
}

func joinRoles(roles ...string) string {
	if len(roles) == 0 {
		return ""
	}
	return "\n" + strings.Join(roles, "\n") + "\n"
}

// AddAction stores a new action.
func (tx *Tx) AddAction(a *Action) error {
	return tx.do("INSERT INTO actions ("+actionColumns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		a.Seq, a.ID, a.Capability, a.Agent, a.User, a.Run, string(a.Status), micros(a.Created), micros(a.Closed), micros(a.Due),
		orNull(a.Resource), orNull(a.Duplicate), a.Decision, a.Sent, a.Latest, joinRoles(a.Reviewers...), string(a.State))
}

// UpdateAction stores an action's progress: status, times, latest entry and state.
func (tx *Tx) UpdateAction(a *Action) error {
	return tx.do("UPDATE actions SET status = ?, closed = ?, due = ?, latest = ?, state = ? WHERE seq = ?",
		string(a.Status), micros(a.Closed), micros(a.Due), a.Latest, string(a.State), a.Seq)
}

// UpdateDecision stores an action that was decided anew.
func (tx *Tx) UpdateDecision(a *Action) error {
	err := tx.do("UPDATE actions SET resource = ?, decision = ?, sent = ?, reviewers = ? WHERE seq = ?",
		orNull(a.Resource), a.Decision, a.Sent, joinRoles(a.Reviewers...), a.Seq)
	if err != nil {
		return err
	}
	return tx.UpdateAction(a)
}

// Action returns the action with this id.
func (r Reader) Action(ctx context.Context, id string) (*Action, error) {
	return scanAction(r.row(ctx, selectActions+" WHERE id = ?", id))
}

// LastWrite returns the status and last log entry of the latest action released
// on a resource, or zeros. Writes to a resource go one at a time, so no earlier
// one can be open.
func (r Reader) LastWrite(ctx context.Context, resource []byte) (status proviso.Status, latest int64, err error) {
	err = r.row(ctx, "SELECT status, latest FROM actions WHERE resource = ? AND sent > 0 ORDER BY sent DESC LIMIT 1", resource).Scan(&status, &latest)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return status, latest, err
}

// Unchanged reports whether an action is stored, with no log entry after a.Latest.
func (r Reader) Unchanged(ctx context.Context, a *Action) (bool, error) {
	return optional(column[bool](r.row(ctx, "SELECT id = ? AND latest = ? FROM actions WHERE seq = ?", a.ID, a.Latest, a.Seq)))
}

// Due returns up to limit open actions that need attention by the time given,
// with or without the unknown ones.
func (r Reader) Due(ctx context.Context, by time.Time, unknown bool, limit int) ([]*Action, error) {
	return list(ctx, r, scanAction, selectActions+" WHERE due <= ? AND (? OR status <> 'unknown') ORDER BY due LIMIT ?", micros(by), unknown, limit)
}

// EndLeases makes every action that is being sent due now.
func (tx *Tx) EndLeases() error {
	return tx.do("UPDATE actions SET due = ? WHERE due IS NOT NULL AND status = 'sending'", micros(tx.Now))
}

// CountPending counts an agent's pending actions.
func (r Reader) CountPending(ctx context.Context, agent string) (int, error) {
	return column[int](r.row(ctx, "SELECT count(*) FROM actions WHERE status = 'pending' AND agent = ?", agent))
}

// CountOpen counts the actions with one open status.
func (r Reader) CountOpen(ctx context.Context, status proviso.Status) (int, error) {
	return column[int](r.row(ctx, "SELECT count(*) FROM actions WHERE due IS NOT NULL AND status = ?", string(status)))
}
