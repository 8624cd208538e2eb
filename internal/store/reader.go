package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"math"
	"sync"
	"time"
)

// A Reader answers queries: a [Store]'s from what is committed, a [Tx]'s from
// inside its transaction, and [Store.Snapshot]'s from one moment.
type Reader struct {
	store *Store
	tx    *Tx // nil outside a write
	*session
}

// A session is the pool or one connection, with its prepared statements.
type session struct {
	dialect *dialect
	source  interface {
		PrepareContext(context.Context, string) (*sql.Stmt, error)
	}
	statements sync.Map // by query text
}

func (s *Store) connect(ctx context.Context) (*session, error) {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	return &session{dialect: s.dialect, source: conn}, nil
}

// discard ends a session's connection, and with it any open transaction.
func (s *session) discard() {
	for _, stmt := range s.statements.Range {
		_ = stmt.(*sql.Stmt).Close()
	}
	_ = s.source.(*sql.Conn).Raw(func(any) error { return driver.ErrBadConn })
}

// Snapshot calls read with a Reader that sees the store as of one moment.
func (s *Store) Snapshot(ctx context.Context, read func(Reader) error) error {
	session, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer session.discard()
	r := Reader{store: s, session: session}
	if s.Shared() { // a snapshot holds no lock, and may rest between reads
		if _, err := r.exec(ctx, "SET idle_in_transaction_session_timeout = 0"); err != nil {
			return err
		}
	}
	if _, err := r.exec(ctx, s.dialect.snapshot); err != nil {
		return err
	}
	return read(r)
}

// with runs use on the prepared form of query. SQLite's driver starts a
// goroutine for each statement that can be cancelled, so there none can.
func (r Reader) with(ctx context.Context, query string, use func(context.Context, *sql.Stmt) error) (err error) {
	if r.tx != nil {
		ctx = context.Background() // one caller giving up must not fail its whole batch
		defer func() { r.tx.broken = r.tx.broken || err != nil && !errors.Is(err, sql.ErrNoRows) }()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if r.dialect.timeout == 0 {
		ctx = context.Background()
	} else {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.dialect.timeout)
		defer cancel()
	}
	stmt, ok := r.statements.Load(query)
	if !ok {
		prepared, err := r.source.PrepareContext(ctx, r.dialect.bind(query))
		if err != nil {
			return err
		}
		if stmt, ok = r.statements.LoadOrStore(query, prepared); ok {
			_ = prepared.Close()
		}
	}
	return use(ctx, stmt.(*sql.Stmt))
}

// exec runs a statement and returns how many rows it changed.
func (r Reader) exec(ctx context.Context, query string, args ...any) (changed int64, err error) {
	err = r.with(ctx, query, func(ctx context.Context, stmt *sql.Stmt) error {
		result, err := stmt.ExecContext(ctx, args...)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return err
	})
	if r.tx != nil {
		r.tx.changes += changed
	}
	return changed, err
}

// scanner is one row of a result.
type scanner interface{ Scan(into ...any) error }

type oneRow func(into ...any) error

func (f oneRow) Scan(into ...any) error { return f(into...) }

// row runs a query for one row. Scanning it gives ErrNotFound if there is none.
func (r Reader) row(ctx context.Context, query string, args ...any) scanner {
	return oneRow(func(into ...any) error {
		err := r.with(ctx, query, func(ctx context.Context, stmt *sql.Stmt) error {
			return stmt.QueryRowContext(ctx, args...).Scan(into...)
		})
		if errors.Is(err, sql.ErrNoRows) {
			return ErrNotFound
		}
		return err
	})
}

// list runs a query and scans all of its rows.
func list[T any](ctx context.Context, r Reader, scan func(scanner) (T, error), query string, args ...any) (all []T, err error) {
	err = r.with(ctx, query, func(ctx context.Context, stmt *sql.Stmt) error {
		rows, err := stmt.QueryContext(ctx, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			item, err := scan(rows)
			if err != nil {
				return err
			}
			all = append(all, item)
		}
		return rows.Err()
	})
	return all, err
}

// column scans a row of one value.
func column[T any](row scanner) (value T, err error) {
	err = row.Scan(&value)
	return value, err
}

// optional turns ErrNotFound into a zero value.
func optional[T any](value T, err error) (T, error) {
	if errors.Is(err, ErrNotFound) {
		var none T
		return none, nil
	}
	return value, err
}

// Never is later than any other time that the store holds.
var Never = time.UnixMicro(math.MaxInt64).UTC()

// micros is a time as a parameter: NULL if zero.
func micros(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UnixMicro()
}

// timeInto scans microseconds into a time, and NULL as zero.
type timeInto struct{ t *time.Time }

func (into timeInto) Scan(value any) error {
	*into.t = time.Time{}
	if n, ok := value.(int64); ok {
		*into.t = time.UnixMicro(n).UTC()
	}
	return nil
}

// orNull is a key or name as a parameter: NULL if empty.
func orNull[T []byte | string](value T) any {
	if len(value) == 0 {
		return nil
	}
	return value
}
