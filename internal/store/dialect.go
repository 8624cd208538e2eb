package store

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	driver "modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"
)

// A dialect holds all that differs between the two databases. Statements are
// written once, with ? for parameters.
type dialect struct {
	open func(Options) (*sql.DB, error)
	// begin starts a write; snapshot starts a read that sees one moment.
	begin, snapshot string
	// lockedHead is the head table, locked until the transaction ends.
	lockedHead string
	// lockSchema keeps two processes from migrating at once.
	lockSchema string
	hasHead    string
	// selectHead ends with the clock, or NULL where the database has none of its own.
	selectHead string
	// tuneWriter is run on the connection that writes.
	tuneWriter string
	// position is the function that finds one string in another.
	position string
	// types rewrites a migration.
	types *strings.Replacer
	bind  func(query string) string
	// timeout bounds a statement that crosses a network.
	timeout time.Duration
}

const selectHead = "SELECT version, moved, log_size, epoch, nonce_floor, "

var sqlite = &dialect{
	open:       openSQLite,
	begin:      "BEGIN IMMEDIATE",
	snapshot:   "BEGIN",
	lockedHead: "head",
	lockSchema: "SELECT 1",
	hasHead:    "SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'head'",
	selectHead: selectHead + "NULL",
	// Room for the indexes that every write enters at random, and checkpoints
	// rare enough for each to write a page once for many commits.
	tuneWriter: "PRAGMA cache_size = -24000; PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864",
	position:   "instr",
	types:      strings.NewReplacer(),
	bind:       func(query string) string { return query },
}

var postgres = &dialect{
	open:       openPostgres,
	begin:      "BEGIN ISOLATION LEVEL READ COMMITTED",
	snapshot:   "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
	lockedHead: "(SELECT * FROM head FOR UPDATE) head", // so that the clock is read after the wait
	lockSchema: "SELECT pg_advisory_xact_lock(7236837521)",
	hasHead:    "SELECT count(*) > 0 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'head'",
	tuneWriter: "SELECT 1",
	selectHead: selectHead + "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint",
	position:   "strpos",
	types:      strings.NewReplacer(" INTEGER", " BIGINT", " BLOB", " BYTEA", " STRICT", "", ", WITHOUT ROWID", ""),
	bind:       numberParameters,
	timeout:    30 * time.Second,
}

// contains is the condition that a column holds the text of one parameter.
func (d *dialect) contains(column string) string { return d.position + "(" + column + ", ?) > 0" }

func openSQLite(opts Options) (*sql.DB, error) {
	path, err := filepath.Abs(opts.File)
	if err != nil {
		return nil, err
	}
	// As durable as fsync, which also waits for the file's timestamps. macOS and Windows have no such choice.
	_, _ = driver.Fdatasync(true)
	dsn := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: url.Values{"_pragma": {
		"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(ON)",
	}}.Encode()}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(6)
	db.SetMaxIdleConns(6)
	// Turning a new file to WAL ignores the busy timeout, and processes may start together.
	for range 100 {
		if e, ok := errors.AsType[*driver.Error](db.Ping()); !ok || e.Code() != lib.SQLITE_BUSY {
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	return db, nil
}

func openPostgres(opts Options) (*sql.DB, error) {
	cfg, err := pgx.ParseConfig(opts.URL)
	if err != nil { // its text may quote the password
		return nil, errors.New("`database` is not a valid URL: write postgres://USER:PASSWORD@HOST/NAME, with special characters percent-encoded")
	}
	if cfg.ConnectTimeout == 0 {
		cfg.ConnectTimeout = 5 * time.Second
	}
	db := stdlib.OpenDB(*cfg, stdlib.OptionAfterConnect(prepareSession))
	db.SetMaxOpenConns(12)
	db.SetMaxIdleConns(12)
	return db, nil
}

func numberParameters(query string) string {
	var b strings.Builder
	for i, part := range strings.Split(query, "?") {
		if i > 0 {
			b.WriteString("$" + strconv.Itoa(i))
		}
		b.WriteString(part)
	}
	return b.String()
}

// prepareSession makes commits durable whatever the server's default, and has
// the server end the transaction of a frozen replica, which would otherwise
// hold the head's lock against all the others.
func prepareSession(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '3s';
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`)
	return err
}
