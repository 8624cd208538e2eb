package store

import (
	"context"
	"time"
)

// A Nonce is the single-use part of a request proof.
type Nonce struct {
	Key    []byte
	Issued time.Time
}

// HeadAndSpent is [Store.Head], and in the same query tells whether a nonce is
// known to be used. Only [Tx.Spend] can tell for certain that it is not.
func (s *Store) HeadAndSpent(ctx context.Context, n Nonce) (spent bool, err error) {
	row := s.row(ctx, s.dialect.selectHead+", EXISTS (SELECT 1 FROM nonces WHERE nonce = ?) FROM head", n.Key)
	_, err = s.readHead(row, &spent)
	return spent, err
}

// Spend uses a nonce up, and reports whether it was fresh. One as old as those
// already pruned is not, so a clock set back opens no way to replay.
func (tx *Tx) Spend(n Nonce) (bool, error) {
	if n.Issued.UnixMicro() < tx.head.nonceFloor {
		return false, nil
	}
	added, err := tx.exec(context.Background(), "INSERT INTO nonces VALUES (?, ?) ON CONFLICT DO NOTHING", n.Key, micros(n.Issued))
	return added == 1, err
}
