package store

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"time"
)

// Usage is the standing of one limit's key inside a transaction.
type Usage struct {
	// Used is what is settled or reserved inside the window.
	Used int64

	key         []byte
	last, total int64 // of the key's latest use
}

// A Reservation is an amount counted against one limit's key.
type Reservation struct {
	Key    []byte `json:"key"`
	At     int64  `json:"at"`
	Amount int64  `json:"amount"`
	// Keep is how long it must be remembered, in microseconds.
	Keep int64 `json:"keep"`
}

// Usage sums a key over the last window. It reads two rows, however many the
// window holds.
func (tx *Tx) Usage(key []byte, window time.Duration) (Usage, error) {
	var last, total, before, held sql.NullInt64
	err := tx.row(context.Background(), `SELECT
		(SELECT max(at) FROM limit_uses WHERE key = ?),
		(SELECT total FROM limit_uses WHERE key = ? ORDER BY at DESC LIMIT 1),
		(SELECT total - amount FROM limit_uses WHERE key = ? AND at > ? ORDER BY at LIMIT 1),
		(SELECT CAST(sum(amount) AS BIGINT) FROM limit_holds WHERE key = ?)`,
		key, key, key, micros(tx.Now.Add(-window)), key).Scan(&last, &total, &before, &held)
	u := Usage{Used: held.Int64, key: key, last: last.Int64, total: total.Int64}
	if before.Valid {
		u.Used += total.Int64 - before.Int64
	}
	return u, err
}

// Reserve counts amount against the key whose usage was just read.
func (tx *Tx) Reserve(u Usage, amount int64, keep time.Duration) (Reservation, error) {
	if amount < 0 || amount > math.MaxInt64/2-u.total {
		return Reservation{}, errors.New("a limit's running total is out of range")
	}
	r := Reservation{Key: u.key, At: max(tx.Now.UnixMicro(), u.last+1), Amount: amount, Keep: keep.Microseconds()}
	return r, tx.do("INSERT INTO limit_uses VALUES (?, ?, ?, ?, ?)", r.Key, r.At, amount, u.total+amount, r.At+r.Keep)
}

// Release takes a reservation back. Every later use of its key is rewritten,
// and those are few: a send ends or becomes a hold within seconds.
func (tx *Tx) Release(r Reservation) error {
	removed, err := tx.exec(context.Background(), "DELETE FROM limit_uses WHERE key = ? AND at = ?", r.Key, r.At)
	if err != nil || removed == 0 {
		return err
	}
	return tx.do("UPDATE limit_uses SET total = total - ? WHERE key = ? AND at > ?", r.Amount, r.Key, r.At)
}

// Hold makes a reservation count until further notice, for an action whose
// effect may come at any time.
func (tx *Tx) Hold(r Reservation, action int64) error {
	if err := tx.Release(r); err != nil {
		return err
	}
	return tx.do("INSERT INTO limit_holds VALUES (?, ?, ?)", r.Key, action, r.Amount)
}

// EndHold drops a hold. If the amount was spent, it counts from now.
func (tx *Tx) EndHold(r Reservation, action int64, spent bool) error {
	if err := tx.do("DELETE FROM limit_holds WHERE key = ? AND action = ?", r.Key, action); err != nil || !spent {
		return err
	}
	u, err := tx.Usage(r.Key, 0)
	if err == nil {
		_, err = tx.Reserve(u, r.Amount, time.Duration(r.Keep)*time.Microsecond)
	}
	return err
}
