// Package store persists actions, limits, credentials and the log, in SQLite or
// PostgreSQL. Write transactions run one at a time across every process that
// shares the database, so code inside [Store.Write] needs no other locking.
package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

// ErrNotFound is returned for a row that does not exist.
var ErrNotFound = errors.New("not found")

// Options say where a store lives.
type Options struct {
	// File is the SQLite file. It and its folder are made on first use.
	File string
	// URL names a PostgreSQL database, used in place of File.
	URL string
	Faults
}

// Faults are what a test cannot cause from outside the process. Each may be nil.
type Faults struct {
	// Clock replaces the host's clock, which only SQLite goes by.
	Clock func() time.Time
	// AfterCommit may turn a commit that happened into one that reports failure.
	AfterCommit func() error
}

// FileIn is the SQLite file's place in a data folder.
func FileIn(data string) string { return filepath.Join(data, "proviso.db") }

// A Store is an open database. Its [Reader] sees what is committed.
type Store struct {
	Reader
	db       *sql.DB
	opts     Options
	writer   writer
	controls controlCache
	origin   atomic.Int64 // the database's time when this process started
	logSize  atomic.Int64
	epoch    atomic.Int64
}

// Open opens the store and brings its format up to date.
func Open(ctx context.Context, opts Options) (*Store, error) {
	s, err := open(ctx, opts)
	if err != nil {
		return nil, err
	}
	if _, err := s.Head(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func open(ctx context.Context, opts Options) (*Store, error) {
	if opts.Clock == nil {
		opts.Clock = time.Now
	}
	d, where := postgres, "the PostgreSQL database"
	if opts.URL == "" {
		d, where = sqlite, opts.File
		if err := createPrivate(opts.File); err != nil {
			return nil, err
		}
	}
	db, err := d.open(opts)
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, opts: opts}
	s.Reader = Reader{store: s, session: &session{dialect: d, source: db}}
	if err := migrate(ctx, db, d); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open %s: %w", where, err), db.Close())
	}
	return s, nil
}

// createPrivate makes an empty file that only its owner can read; SQLite gives
// its side files the same mode. An existing file is left unopened, because
// closing any descriptor of it would drop this process's SQLite locks.
func createPrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return f.Close()
}

// Close closes the database. No write may be under way.
func (s *Store) Close() error {
	s.writer.disconnect()
	return s.db.Close()
}

// Shared reports whether the database is a server that replicas share.
func (s *Store) Shared() bool { return s.dialect == postgres }

var started = time.Now()

// Now is the time on the database's clock, which every replica agrees on.
// Between two readings of it, a replica counts on with its monotonic clock, so
// that its own idea of the date never matters. SQLite's clock is the host's.
func (s *Store) Now() time.Time {
	if s.Shared() {
		return time.UnixMicro(s.origin.Load() + time.Since(started).Microseconds()).UTC()
	}
	return s.opts.Clock().UTC().Truncate(time.Microsecond)
}

// LogSize is a size that the log is known to have reached. Whatever is
// committed from now on gets at least this index.
func (s *Store) LogSize() int64 { return s.logSize.Load() }

// Pool is the connection pool, for its statistics.
func (s *Store) Pool() *sql.DB { return s.db }

// Head is the state that every request starts from.
type Head struct {
	LogSize int64
	// Epoch changes whenever a credential is revoked or an agent is paused or
	// resumed.
	Epoch      int64
	nonceFloor int64
	moved      bool
	now        time.Time
}

// Head reads the head as committed. Credentials and pauses read afterwards are
// at least as fresh.
func (s *Store) Head(ctx context.Context) (Head, error) {
	return s.readHead(s.row(ctx, s.dialect.selectHead+" FROM head"))
}

// readHead scans a row of selectHead, and any more columns after it.
func (s *Store) readHead(row scanner, more ...any) (Head, error) {
	h, err := s.scanHead(row, more...)
	switch {
	case err != nil:
		return h, err
	case h.moved:
		return h, errors.New("this store's data was moved to PostgreSQL: set `database` in the configuration")
	}
	s.observe(h)
	return h, nil
}

// scanHead also sets this process's idea of the database's clock.
func (s *Store) scanHead(row scanner, more ...any) (h Head, err error) {
	var version int
	var now sql.NullInt64
	err = row.Scan(append([]any{&version, &h.moved, &h.LogSize, &h.Epoch, &h.nonceFloor, &now}, more...)...)
	if version > Version {
		return h, errNewer(version)
	}
	if now.Valid {
		s.origin.Store(now.Int64 - time.Since(started).Microseconds())
		h.now = time.UnixMicro(now.Int64).UTC()
	} else {
		h.now = s.Now()
	}
	return h, err
}

// observe notes a committed head. Heads may be noted out of order: a size that
// is too small is merely cautious, but the epoch must never fall back.
func (s *Store) observe(h Head) {
	s.logSize.Store(h.LogSize)
	for seen := s.epoch.Load(); seen < h.Epoch && !s.epoch.CompareAndSwap(seen, h.Epoch); {
		seen = s.epoch.Load()
	}
}

// Key hashes parts into an index key of fixed size, whatever text they hold.
func Key(parts ...string) []byte {
	buf := make([]byte, 0, 256)
	for _, part := range parts {
		buf = append(binary.AppendUvarint(buf, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(buf)
	return sum[:20]
}
