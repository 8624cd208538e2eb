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

// Spent reports whether a nonce is known to be used. Only [Tx.Spend] can tell
// for certain that it is not.
func (r Reader) Spent(ctx context.Context, n Nonce) (bool, error) {
	return column[bool](r.row(ctx, "SELECT count(*) > 0 FROM nonces WHERE nonce = ?", n.Key))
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
