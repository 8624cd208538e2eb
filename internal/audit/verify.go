package audit

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/proviso/proviso/internal/store"
)

// page is how many rows verification holds at a time.
const page = 256

// Damage is a change to history. The first bad entry lies from First to Last;
// they differ only where an entry's hash was rewritten along with it.
type Damage struct {
	First, Last int64
	What        string
}

func (d *Damage) Error() string {
	if d.First == d.Last {
		return fmt.Sprintf("log entry %d is bad: %s", d.First, d.What)
	}
	return fmt.Sprintf("the first bad log entry is between %d and %d: %s", d.First, d.Last, d.What)
}

// Trust is what a verifier knows from outside the database.
type Trust struct {
	// Key is the gateway's public key; nil if it has none yet.
	Key crypto.PublicKey
	// Checkpoints were exported earlier. The log must still contain each.
	Checkpoints []string
}

// A Report describes a log that verified.
type Report struct {
	Entries int64 `json:"entries"`
	Actions int64 `json:"actions"`
	// Signed is how many entries lie under a checkpoint of the trusted key.
	Signed      int64     `json:"signed"`
	Checkpoints int64     `json:"checkpoints"`
	Root        tlog.Hash `json:"root,omitzero"`
}

// Verify checks every entry, payload and checkpoint, and that the table of
// actions agrees with the log. It reads one moment of the store, in flat
// memory, so it may run while the gateway serves. A change is a [*Damage].
func Verify(ctx context.Context, s *store.Store, trust Trust) (Report, error) {
	v := &verifier{trusted: trust.Key}
	err := s.Snapshot(ctx, func(r store.Reader) (err error) {
		v.Reader = r
		if v.keys, err = gatewayKeys(ctx, r); err != nil {
			return err
		}
		if trust.Key != nil {
			v.keys = slices.Insert(v.keys, 0, trust.Key)
		}
		for _, signed := range trust.Checkpoints {
			c, err := openCheckpoint(signed, v.keys)
			if err != nil {
				return fmt.Errorf("the exported checkpoint cannot be used: %w", err)
			}
			v.exported = append(v.exported, c)
		}
		if err := v.entries(ctx); err != nil {
			return err
		}
		return v.actions(ctx)
	})
	return v.report, err
}

type verifier struct {
	store.Reader
	trusted  crypto.PublicKey
	keys     []crypto.PublicKey
	exported []checkpoint
	stored   []store.Checkpoint // the next few
	tree     tree
	// sound is the size of the last checkpoint that matched: any stored one,
	// and any exported one.
	sound, soundExported int64
	report               Report
}

func (v *verifier) entries(ctx context.Context) (err error) {
	if v.stored, err = v.Checkpoints(ctx, 0, page); err != nil {
		return err
	}
	for more := true; more; {
		records, err := v.Records(ctx, v.tree.size, page)
		if err != nil {
			return err
		}
		for _, r := range records {
			if err := v.entry(ctx, r); err != nil {
				return err
			}
		}
		more = len(records) == page
	}
	size, err := v.Size(ctx)
	if err != nil {
		return err
	}
	end := v.tree.size
	switch {
	case end < size || len(v.stored) > 0:
		return &Damage{end, end, "it is missing: the log was cut short"}
	case end > size:
		return &Damage{size, size, "it was added behind the gateway's back"}
	case slices.ContainsFunc(v.exported, func(c checkpoint) bool { return c.size > end }):
		return &Damage{end, end, "it is missing, though an exported checkpoint covers it: the log was cut or rolled back"}
	case v.report.Actions > 0 && v.report.Signed == 0: // a gateway signs a checkpoint before it serves
		return &Damage{0, end - 1, "no checkpoint is signed by the configured key"}
	}
	if v.report.Entries = end; end > 0 {
		v.report.Root = v.tree.root()
	}
	return nil
}

func (v *verifier) entry(ctx context.Context, r store.Record) error {
	if r.Index != v.tree.size {
		return &Damage{v.tree.size, v.tree.size, "it was removed"}
	}
	e, err := Read(r)
	if err != nil {
		return err
	}
	if e.Action != "" && e.Previous == 0 {
		v.report.Actions++
	}
	v.tree.add(tlog.Hash(r.Hash))
	for _, c := range v.exported {
		if c.size == v.tree.size {
			if c.root != v.tree.root() {
				return &Damage{v.soundExported, r.Index, "history differs from the exported checkpoint"}
			}
			v.soundExported = c.size
		}
	}
	if len(v.stored) > 0 && v.stored[0].Size == v.tree.size {
		return v.checkpoint(ctx)
	}
	return nil
}

func (v *verifier) checkpoint(ctx context.Context) error {
	size := v.tree.size
	c, err := openCheckpoint(v.stored[0].Note, v.keys)
	if err != nil {
		return &Damage{v.sound, size - 1, fmt.Sprintf("the checkpoint of size %d is forged: %v", size, err)}
	}
	if c.size != size || c.root != v.tree.root() {
		return &Damage{v.sound, size - 1, fmt.Sprintf("history differs from the signed checkpoint of size %d", size)}
	}
	v.sound = size
	v.report.Checkpoints++
	if c.signer.(interface{ Equal(crypto.PublicKey) bool }).Equal(v.trusted) {
		v.report.Signed = size
	}
	if v.stored = v.stored[1:]; len(v.stored) == 0 {
		v.stored, err = v.Checkpoints(ctx, size, page)
	}
	return err
}

// actions checks the table that the gateway answers from against the log.
func (v *verifier) actions(ctx context.Context) error {
	var count int64
	for filter := (store.Filter{Limit: page}); ; {
		actions, err := v.Actions(ctx, filter)
		if err != nil {
			return err
		}
		for _, a := range actions {
			if err := v.action(ctx, a); err != nil {
				return err
			}
			filter.Before = a.Seq
			count++
		}
		if len(actions) < page {
			break
		}
	}
	if count != v.report.Actions {
		return fmt.Errorf("the log records %d actions and the store holds %d: an action was removed or added", v.report.Actions, count)
	}
	return nil
}

func (v *verifier) action(ctx context.Context, a *store.Action) error {
	r, err := v.Record(ctx, a.Latest)
	if errors.Is(err, store.ErrNotFound) {
		return &Damage{v.tree.size, v.tree.size, "it is missing, though action " + a.ID + " has later entries: the log was cut short"}
	} else if err != nil {
		return err
	}
	e, err := Read(r)
	if err == nil && (e.Action != a.ID || e.Status != a.Status || e.Capability != a.Capability || e.Agent != a.Agent || e.User != a.User) {
		err = &Damage{a.Latest, a.Latest, "the stored action " + a.ID + " no longer agrees with it"}
	}
	return err
}
