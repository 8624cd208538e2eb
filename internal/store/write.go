package store

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

// maxBatch bounds how many writes share a commit, and so how long the lock is held.
const maxBatch = 128

// ErrUncertain wraps the failure of a commit, which may have happened all the same.
var ErrUncertain = errors.New("the commit was not confirmed")

// A Tx is a write transaction. Its methods take no context: it runs to its end.
type Tx struct {
	Reader
	// Now is the database's time when the transaction got its turn.
	Now time.Time

	head, before Head
	changes      int64 // rows changed so far
	broken       bool  // a statement failed
}

// do runs a statement whose row count is of no interest.
func (tx *Tx) do(query string, args ...any) error {
	_, err := tx.exec(context.Background(), query, args...)
	return err
}

type job struct {
	write func(*Tx) error
	err   error
	turn  chan bool // true: lead the next batch; false: done
}

// writer groups concurrent writes. The caller at the front of the queue commits
// for everyone behind it, so a lone write crosses no goroutine.
type writer struct {
	mu      sync.Mutex
	queue   []*job
	leading bool
	session *session // used by the leader alone
}

// Write runs write in a transaction and returns once that is durable. If write
// returns an error, none of its changes are kept.
//
// Concurrent writes share a commit, and when one of them fails the others are
// run again, so write must be safe to repeat: it sets its results afresh each
// time, and makes no network call.
func (s *Store) Write(ctx context.Context, write func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w, j := &s.writer, &job{write: write, turn: make(chan bool, 1)}
	w.mu.Lock()
	w.queue = append(w.queue, j)
	wait := w.leading
	w.leading = true
	w.mu.Unlock()
	if wait && !<-j.turn {
		return j.err
	}

	w.mu.Lock()
	n := min(len(w.queue), maxBatch)
	batch := w.queue[:n:n]
	w.queue = append([]*job(nil), w.queue[n:]...)
	w.mu.Unlock()

	s.commit(batch)

	for _, other := range batch[1:] {
		other.turn <- false
	}
	w.mu.Lock()
	if w.leading = len(w.queue) > 0; w.leading {
		w.queue[0].turn <- true
	}
	w.mu.Unlock()
	return j.err
}

// commit runs a batch and sets the result of each job in it.
func (s *Store) commit(batch []*job) {
	tx, err := s.begin()
	if err == nil && !tx.apply(batch) {
		s.writer.rollback(tx)
		if len(batch) > 1 {
			for i := range batch {
				s.commit(batch[i : i+1])
			}
		}
		return
	}
	if err == nil {
		err = s.finish(tx)
	}
	if err != nil {
		s.writer.disconnect()
		for _, j := range batch {
			j.err = err
		}
	}
}

// apply reports whether the transaction can still be committed. A job that
// refuses before it changes anything does not spoil it.
func (tx *Tx) apply(batch []*job) bool {
	for _, j := range batch {
		before := tx.changes
		j.err = tx.call(j.write)
		if tx.broken && j.err == nil {
			j.err = errors.New("a statement failed and its error was dropped")
		}
		if tx.broken || j.err != nil && tx.changes != before {
			return false
		}
	}
	return true
}

// call keeps a panic from stranding the writes that are queued behind it.
func (tx *Tx) call(write func(*Tx) error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			tx.broken, err = true, fmt.Errorf("panic in a transaction: %v\n%s", p, debug.Stack())
		}
	}()
	return write(tx)
}

// begin takes the lock. A kept connection may have died since its last use, so
// one that fails is replaced, once.
func (s *Store) begin() (tx *Tx, err error) {
	w, ctx := &s.writer, context.Background()
	fresh := w.session == nil
	if fresh {
		if w.session, err = s.connect(ctx); err != nil {
			return nil, err
		}
	}
	tx = new(Tx)
	tx.Reader = Reader{store: s, tx: tx, session: w.session}
	if fresh {
		if err := tx.do(s.dialect.tuneWriter); err != nil {
			return nil, err
		}
	}
	if err = tx.do(s.dialect.begin); err != nil && !fresh && s.Shared() {
		w.disconnect()
		return s.begin()
	} else if err != nil {
		return nil, err
	}
	tx.head, err = s.readHead(tx.row(ctx, s.dialect.selectHead+" FROM "+s.dialect.lockedHead))
	tx.before, tx.Now = tx.head, tx.head.now
	return tx, err
}

func (s *Store) finish(tx *Tx) error {
	if h := tx.head; h != tx.before {
		if err := tx.do("UPDATE head SET log_size = ?, epoch = ?, nonce_floor = ?", h.LogSize, h.Epoch, h.nonceFloor); err != nil {
			return err
		}
	}
	err := tx.do("COMMIT")
	if err == nil && s.opts.AfterCommit != nil {
		err = s.opts.AfterCommit()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	s.observe(tx.head)
	return nil
}

func (w *writer) rollback(tx *Tx) {
	if tx.do("ROLLBACK") != nil {
		w.disconnect()
	}
}

func (w *writer) disconnect() {
	if w.session != nil {
		w.session.discard()
		w.session = nil
	}
}
