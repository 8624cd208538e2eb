package store

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A statement of Copy inserts this many rows, or fewer once they are this large.
const (
	copyRows  = 200
	copyBytes = 4 << 20
)

var (
	createTable = regexp.MustCompile(`(?m)^CREATE TABLE (\w+)`)
	errNotEmpty = errors.New("the destination already holds a log, and is never overwritten")
)

// Copy fills an empty store with one moment of another, which may be serving
// and may be of the other kind. It is one transaction: all arrives or nothing.
// Each of then runs at the end of that transaction.
func Copy(ctx context.Context, to, from *Store, then ...func(*Tx) error) error {
	return from.Snapshot(ctx, func(source Reader) error {
		head, err := from.scanHead(source.row(ctx, from.dialect.selectHead+" FROM head"))
		if err != nil {
			return err
		}
		return to.Write(ctx, func(tx *Tx) error {
			if tx.head.LogSize > 0 {
				return errNotEmpty
			}
			for _, name := range migrations {
				script, _ := migrationFiles.ReadFile(name)
				for _, match := range createTable.FindAllSubmatch(script, -1) {
					if table := string(match[1]); table != "head" {
						if err := copyTable(ctx, tx, source, table); err != nil {
							return fmt.Errorf("copying %s: %w", table, err)
						}
					}
				}
			}
			tx.head = head
			for _, write := range then {
				if err := write(tx); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func copyTable(ctx context.Context, tx *Tx, source Reader, table string) error {
	// Not through source.with, whose time limit a large table would pass.
	stmt, err := source.source.PrepareContext(ctx, "SELECT * FROM "+table)
	if err != nil {
		return err
	}
	defer stmt.Close()
	rows, err := stmt.QueryContext(ctx)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	row, into := make([]any, len(columns)), make([]any, len(columns))
	for i := range row {
		into[i] = &row[i]
	}
	var batch []any
	size, tuple := 0, "(?"+strings.Repeat(", ?", len(columns)-1)+")"
	flush := func() error {
		if len(batch) == 0 {
			return nil
		}
		tuples := strings.Join(slices.Repeat([]string{tuple}, len(batch)/len(columns)), ", ")
		err := tx.do("INSERT INTO "+table+" ("+strings.Join(columns, ", ")+") VALUES "+tuples, batch...)
		batch, size = batch[:0], 0
		return err
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(into...); err != nil {
			break
		}
		for _, value := range row {
			if text, ok := value.(string); ok {
				size += len(text)
			}
		}
		if batch = append(batch, row...); len(batch) == copyRows*len(columns) || size > copyBytes {
			err = flush()
		}
	}
	if err = errors.Join(err, rows.Err()); err != nil {
		return err
	}
	return flush()
}

// Move copies a SQLite file into an empty store. First it marks the file, so
// that no gateway can write there again and fork the log. A move that failed
// may be made again.
func Move(ctx context.Context, to *Store, file string) error {
	if size, err := to.Size(ctx); err != nil {
		return err
	} else if size > 0 {
		return errNotEmpty
	}
	from, err := open(ctx, Options{File: file})
	if err != nil {
		return err
	}
	if _, err = from.exec(ctx, "UPDATE head SET moved = 1"); err == nil {
		err = Copy(ctx, to, from)
	}
	if err != nil && !errors.Is(err, ErrUncertain) {
		_, unmarked := from.exec(context.WithoutCancel(ctx), "UPDATE head SET moved = 0")
		err = errors.Join(err, unmarked)
	}
	return errors.Join(err, from.Close())
}

// ForgetProofs refuses every proof signed so far. A restored store does not know
// which of them were used.
func (tx *Tx) ForgetProofs() { tx.head.nonceFloor = tx.Now.UnixMicro() }
