package call

import (
	"strings"
	"testing"
)

func TestStatementParameters(t *testing.T) {
	for source, want := range map[string]string{
		"SELECT :a, :b::int, :a;\r\n":                        "SELECT $1, $2::int, $1  |a,b",
		`select ':no', 'it''s :no', ":no", E'\':no', :größe`: `select ':no', 'it''s :no', ":no", E'\':no', $1|größe`,
		"SELECT $$:no;$$, $x$ $$ :no $x$, list[1:n]":         "SELECT $$:no;$$, $x$ $$ :no $x$, list[1:n]|",
		"SELECT 1 -- :no; it's\n/* :no */+:a":                "SELECT 1    +$1|a",
		"SELECT (SELECT 1 FOR UPDATE), (t.update)":           "SELECT (SELECT 1 FOR UPDATE), (t.update)|",
		"WITH x AS (SELECT 1) UPDATE t SET a=:a":             "WITH x AS (SELECT 1) UPDATE t SET a=$1|a changes",
		"INSERT INTO t SELECT :a":                            "INSERT INTO t SELECT $1|a changes",
	} {
		s, err := ParseStatement(source)
		got := s.Text + "|" + strings.Join(s.Parameters, ",")
		if s.Changes {
			got += " changes"
		}
		if err != nil || got != want {
			t.Errorf("%q gave %q, %v; want %q", source, got, err, want)
		}
	}
}

func TestStatementRefusals(t *testing.T) {
	for source, want := range map[string]string{
		"UPDATE t SET a = 1; COMMIT": "one statement",
		"COMMIT":                     "expected SELECT",
		"-- nothing":                 "expected SELECT",
		"ATTACH 'x' AS y":            "expected SELECT",
		"SELECT $1":                  ":name",
		"SELECT 'open":               "never closed",
		"SELECT 1 /* /* */ */":       "comment inside",
		"WITH gone AS (DELETE FROM t RETURNING 1) SELECT count(*) FROM gone": "inner DELETE",
	} {
		if _, err := ParseStatement(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v; want %q", source, err, want)
		}
	}
}

func FuzzParseStatement(f *testing.F) {
	f.Add("WITH x AS (SELECT :a, E'\\'', $q$;$q$) UPDATE t SET b = :b /* c */ -- d")
	f.Fuzz(func(t *testing.T, source string) {
		s, err := ParseStatement(source)
		for _, name := range s.Parameters {
			if err != nil || !strings.Contains(source, ":"+name) {
				t.Fatalf("%q has no parameter %q (%v)", source, name, err)
			}
		}
	})
}
