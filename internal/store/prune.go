package store

import (
	"bytes"
	"context"
	"database/sql"
	"time"
)

const (
	// nonceLife is how long a nonce is kept: twice as long as its proof is valid.
	nonceLife = 2 * time.Minute
	// pruneChunk bounds the limit rows removed under one hold of the lock.
	pruneChunk = 2000
)

// Prune removes the nonces and limit uses that can no longer matter, among the
// keys that start with one byte. Keys are hashes, so going round all 256
// slices spreads the work evenly and needs no index on time.
func (s *Store) Prune(ctx context.Context, slice byte) error {
	from, to := []byte{slice}, append([]byte{slice}, bytes.Repeat([]byte{0xff}, 32)...)
	now := s.Now()
	var newest sql.NullInt64
	err := s.row(ctx, "SELECT max(issued) FROM nonces WHERE nonce BETWEEN ? AND ? AND issued < ?", from, to, micros(now.Add(-nonceLife))).Scan(&newest)
	if err == nil && newest.Valid {
		err = s.Write(ctx, func(tx *Tx) error {
			tx.head.nonceFloor = max(tx.head.nonceFloor, newest.Int64+1)
			return tx.do("DELETE FROM nonces WHERE nonce BETWEEN ? AND ? AND issued <= ?", from, to, newest.Int64)
		})
	}
	const lapsed = "SELECT key, at FROM limit_uses WHERE key BETWEEN ? AND ? AND expires < ? ORDER BY key, at LIMIT ?"
	for err == nil {
		var n int
		if n, err = column[int](s.row(ctx, "SELECT count(*) FROM ("+lapsed+") lapsed", from, to, micros(now), pruneChunk)); err != nil || n == 0 {
			break
		}
		err = s.Write(ctx, func(tx *Tx) error {
			return tx.do("DELETE FROM limit_uses WHERE (key, at) IN ("+lapsed+")", from, to, micros(now), pruneChunk)
		})
	}
	return err
}
