package writes

import (
	"context"
	"crypto/ed25519"
	"database/sql"
	"errors"
	"path/filepath"
	"time"

	"modernc.org/sqlite"
)

// A floor does the least that any gateway with these promises must: it verifies
// one signature, makes two, and commits two rows durably, one after the other.
type floor struct {
	db     *sql.DB
	insert *sql.Stmt
}

func newFloor(ctx context.Context, dir string) (f floor, err error) {
	_, _ = sqlite.Fdatasync(true) // as the store does
	if f.db, err = sql.Open("sqlite", filepath.Join(dir, "floor.db")+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=fullfsync(ON)"); err != nil {
		return f, err
	}
	if _, err = f.db.ExecContext(ctx, "CREATE TABLE rows (value BLOB)"); err == nil {
		f.insert, err = f.db.PrepareContext(ctx, "INSERT INTO rows VALUES (?)")
	}
	return f, err
}

func (f floor) round(n int, s *sample) error {
	public, key, err := ed25519.GenerateKey(nil)
	message := make([]byte, 400)
	proof := ed25519.Sign(key, message)
	for i := 0; i < n && err == nil; i++ {
		start := time.Now()
		if !ed25519.Verify(public, message, proof) {
			return errors.New("the floor's signature does not verify")
		}
		if _, err = f.insert.Exec(ed25519.Sign(key, message)); err == nil {
			_, err = f.insert.Exec(ed25519.Sign(key, message))
		}
		s.latencies = append(s.latencies, time.Since(start))
	}
	return err
}
