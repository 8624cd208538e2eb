package store

import (
	"context"
	"sync"
	"time"
)

// Kind is what a credential is for.
type Kind string

// The kinds of credential.
const (
	AgentKey    Kind = "key"
	GatewayKey  Kind = "gateway"
	AgentToken  Kind = "agent"
	UserToken   Kind = "user"
	PersonToken Kind = "person"
)

// A Credential is a registered public key or the hash of a token.
type Credential struct {
	ID    string `json:"id"`
	Kind  Kind   `json:"kind"`
	Agent string `json:"agent,omitempty"`
	// User is the end user or person whom a token names.
	User     string    `json:"user,omitempty"`
	Material string    `json:"-"`
	Created  time.Time `json:"created_at"`
	Expires  time.Time `json:"expires_at,omitzero"`
	Revoked  time.Time `json:"revoked_at,omitzero"`
}

const credentialColumns = "id, kind, agent, user_id, material, created, expires, revoked"

func scanCredential(row scanner) (c Credential, err error) {
	err = row.Scan(&c.ID, &c.Kind, &c.Agent, &c.User, &c.Material, timeInto{&c.Created}, timeInto{&c.Expires}, timeInto{&c.Revoked})
	return c, err
}

// Credential returns a credential, revoked or not. Outside a transaction it is
// as fresh as the last [Store.Head].
func (r Reader) Credential(ctx context.Context, id string) (Credential, error) {
	return cached(r, "credential "+id, func() (Credential, error) {
		return scanCredential(r.row(ctx, "SELECT "+credentialColumns+" FROM credentials WHERE id = ?", id))
	})
}

// Credentials lists the credentials of one kind, oldest first.
func (r Reader) Credentials(ctx context.Context, kind Kind) ([]Credential, error) {
	return list(ctx, r, scanCredential, "SELECT "+credentialColumns+" FROM credentials WHERE kind = ? ORDER BY created, id", string(kind))
}

// AddCredential stores a new credential.
func (tx *Tx) AddCredential(c Credential) error {
	return tx.do("INSERT INTO credentials ("+credentialColumns+") VALUES (?, ?, ?, ?, ?, ?, ?, NULL)",
		c.ID, string(c.Kind), c.Agent, c.User, c.Material, micros(c.Created), micros(c.Expires))
}

// Revoke marks a credential revoked, and makes the pending actions that name it
// due, so that they are looked at again at once.
func (tx *Tx) Revoke(id string) error {
	tx.newEpoch()
	if err := tx.do("UPDATE credentials SET revoked = ? WHERE id = ?", micros(tx.Now), id); err != nil {
		return err
	}
	return tx.do("UPDATE actions SET due = ? WHERE status = 'pending' AND "+tx.dialect.contains("state"), micros(tx.Now), id)
}

// Paused reports whether an agent's writes are stopped, alone or with all
// others. It is as fresh as [Reader.Credential].
func (r Reader) Paused(ctx context.Context, agent string) (bool, error) {
	return cached(r, "pause "+agent, func() (bool, error) {
		return column[bool](r.row(ctx, "SELECT count(*) > 0 FROM pauses WHERE agent IN ('', ?)", agent))
	})
}

// Pauses lists the paused agents. The empty name stands for all of them.
func (r Reader) Pauses(ctx context.Context) ([]string, error) {
	return list(ctx, r, column[string], "SELECT agent FROM pauses ORDER BY agent")
}

// SetPaused stops or restarts the writes of one agent, or of all if agent is empty.
func (tx *Tx) SetPaused(agent string, paused bool) error {
	tx.newEpoch()
	if paused {
		return tx.do("INSERT INTO pauses VALUES (?) ON CONFLICT DO NOTHING", agent)
	}
	return tx.do("DELETE FROM pauses WHERE agent = ?", agent)
}

// newEpoch follows the clock, so that it is new to every replica even after the
// database was put back to an earlier state.
func (tx *Tx) newEpoch() { tx.head.Epoch = max(tx.head.Epoch+1, tx.Now.UnixMicro()) }

// maxCached bounds the control cache; when full it starts again.
const maxCached = 20_000

// controlCache holds credentials and pauses for one epoch, which spares every
// request several queries while a revocation still holds at the next one.
type controlCache struct {
	mu     sync.Mutex
	epoch  int64
	values map[string]any
}

func cached[T any](r Reader, key string, load func() (T, error)) (T, error) {
	c, epoch := &r.store.controls, r.store.epoch.Load()
	if r.tx != nil {
		if epoch = r.tx.before.Epoch; epoch != r.tx.head.Epoch {
			return load() // this transaction's own changes may yet be rolled back
		}
	}
	c.mu.Lock()
	value, ok := c.values[key].(T)
	ok = ok && c.epoch == epoch
	c.mu.Unlock()
	if ok {
		return value, nil
	}
	value, err := load()
	if err != nil {
		return value, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.values == nil || epoch > c.epoch || len(c.values) >= maxCached {
		c.epoch, c.values = max(epoch, c.epoch), map[string]any{}
	}
	if epoch == c.epoch {
		c.values[key] = value
	}
	return value, nil
}
