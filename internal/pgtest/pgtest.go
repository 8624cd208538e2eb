// Package pgtest gives tests a PostgreSQL database of their own.
package pgtest

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver
)

// URL returns the URL of a new, empty schema on the server that
// PROVISO_TEST_POSTGRES names, or skips the test if that is not set.
func URL(t testing.TB) string {
	t.Helper()
	server := os.Getenv("PROVISO_TEST_POSTGRES")
	if server == "" {
		t.Skip("needs PostgreSQL: set PROVISO_TEST_POSTGRES to a postgres:// URL")
	}
	u, err := url.Parse(server)
	if err != nil {
		t.Fatal("PROVISO_TEST_POSTGRES is not a URL")
	}
	schema := "test_" + strings.ToLower(rand.Text())
	exec := func(statement string) {
		db, err := sql.Open("pgx", server)
		if err == nil {
			defer db.Close()
			_, err = db.Exec(statement)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	exec("CREATE SCHEMA " + schema)
	t.Cleanup(func() { exec("DROP SCHEMA " + schema + " CASCADE") })
	query := u.Query()
	query.Set("search_path", schema)
	u.RawQuery = query.Encode()
	return u.String()
}

// Both runs a test on SQLite, for which database is empty, and on PostgreSQL.
func Both(t *testing.T, test func(t *testing.T, database string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, "")
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, URL(t))
	})
}
