package audit

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/proviso/proviso/internal/store"
)

// A Sealer signs checkpoints. It grows its own tree from the last checkpoint
// it trusted, so it never signs over an entry that was changed behind it.
type Sealer struct {
	store *store.Store
	mu    sync.Mutex
	tree  tree
}

// NewSealer starts from the store's last checkpoint, once that has verified.
func NewSealer(ctx context.Context, s *store.Store) (*Sealer, error) {
	last, err := s.LastCheckpoint(ctx)
	if err != nil || last.Size == 0 {
		return &Sealer{store: s}, err
	}
	keys, err := gatewayKeys(ctx, s.Reader)
	if err != nil {
		return nil, err
	}
	signed, errSigned := openCheckpoint(last.Note, keys)
	t, errTree := treeFrom(last.Size, last.Frontier)
	if err = errors.Join(errSigned, errTree); err == nil && (signed.size != t.size || signed.root != t.root()) {
		err = errors.New("its subtree hashes are not the ones that were signed")
	}
	if err != nil {
		return nil, fmt.Errorf("the log's last checkpoint is damaged (%w): run `proviso audit verify`", err)
	}
	return &Sealer{store: s, tree: t}, nil
}

// Seal stores a checkpoint over the whole log, unless there is one already.
func (s *Sealer) Seal(ctx context.Context, gateway string, key crypto.Signer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	last, err := s.store.LastCheckpoint(ctx)
	if err != nil || last.Size >= s.tree.size {
		return err
	}
	signed, err := signCheckpoint(&s.tree, origin(gateway), key)
	if err != nil {
		return fmt.Errorf("signing a checkpoint: %w", err)
	}
	return s.store.Write(ctx, func(tx *store.Tx) error {
		return tx.AddCheckpoint(store.Checkpoint{Size: s.tree.size, Note: signed, Frontier: s.tree.frontier()})
	})
}

func (s *Sealer) catchUp(ctx context.Context) error {
	size, err := s.store.Size(ctx)
	if err != nil {
		return err
	}
	if size < s.tree.size {
		return fmt.Errorf("the log has shrunk from %d entries to %d: run `proviso audit verify`", s.tree.size, size)
	}
	for s.tree.size < size {
		from, to := s.tree.size, min(size, s.tree.size+4096)
		hashes, err := s.store.Hashes(ctx, from, to)
		if err != nil {
			return err
		}
		if int64(len(hashes)) != to-from {
			return &Damage{from, to - 1, "an entry is missing"}
		}
		for _, hash := range hashes {
			var leaf tlog.Hash
			copy(leaf[:], hash)
			s.tree.add(leaf)
		}
	}
	return nil
}
