package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proviso/proviso/internal/pgtest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t testing.TB, opts Options) *Store {
	t.Helper()
	s, err := Open(t.Context(), opts)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// suite runs a test on each database. Opening opts again is another process.
func suite(t *testing.T, test func(t *testing.T, s *Store, opts Options)) {
	t.Parallel()
	pgtest.Both(t, func(t *testing.T, database string) {
		opts := Options{File: FileIn(t.TempDir() + "/é ?#%"), URL: database}
		test(t, mustOpen(t, opts), opts)
	})
}

func appendText(tx *Tx, text string) error {
	return tx.Append(Record{Hash: Key(text), Entry: []byte(text), Payload: []byte("é " + text)})
}

func TestAFailedWriteLeavesItsBatchAlone(t *testing.T) {
	suite(t, func(t *testing.T, s *Store, opts Options) {
		stores, refusal := []*Store{s, mustOpen(t, opts)}, errors.New("refused")
		var group sync.WaitGroup
		for i := range 200 {
			group.Go(func() {
				err := stores[i%2].Write(t.Context(), func(tx *Tx) error {
					if i%5 == 1 {
						return refusal
					}
					err := appendText(tx, fmt.Sprint(i%5))
					switch i % 5 {
					case 2:
						return refusal
					case 3:
						_ = tx.do("INSERT INTO nowhere VALUES (1)")
					case 4:
						panic("a bug")
					}
					return err
				})
				if (err == nil) != (i%5 == 0) {
					t.Errorf("write %d: %v", i, err)
				}
			})
		}
		group.Wait()
		records, err := s.Records(t.Context(), 0, 1000)
		must(t, err)
		for i, r := range records {
			if r.Index != int64(i) || string(r.Entry) != "0" {
				t.Fatalf("record %d is %+v", i, r)
			}
		}
		if size, _ := s.Size(t.Context()); size != 40 || len(records) != 40 {
			t.Errorf("the head says %d and the log has %d, want 40", size, len(records))
		}
	})
}

func TestProcessesMayMigrateTogether(t *testing.T) {
	t.Parallel()
	pgtest.Both(t, func(t *testing.T, database string) {
		opts := Options{File: FileIn(t.TempDir()), URL: database}
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				s, err := Open(t.Context(), opts)
				if err == nil {
					err = s.Close()
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
	})
}

func TestANewerStoreIsRefused(t *testing.T) {
	suite(t, func(t *testing.T, s *Store, opts Options) {
		_, err := s.exec(t.Context(), "UPDATE head SET version = version + 1")
		must(t, err)
		_, opening := Open(t.Context(), opts)
		writing := s.Write(t.Context(), func(tx *Tx) error { return appendText(tx, "x") })
		for _, err := range []error{opening, writing} {
			if err == nil || !strings.Contains(err.Error(), "newer Proviso") {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestABadDatabaseURLKeepsItsPassword(t *testing.T) {
	if _, err := Open(t.Context(), Options{URL: "postgres://me:hunter2%zz@127.0.0.1/db"}); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

// The running totals must agree with adding up every use, whatever is released
// or held, and however the clock moves.
func TestLimitsAgreeWithAPlainSum(t *testing.T) {
	suite(t, func(t *testing.T, s *Store, _ Options) {
		type use struct {
			Reservation
			held bool
		}
		random, key, uses := rand.New(rand.NewPCG(1, 2)), Key("limit"), map[int64]*use{}
		must(t, s.Write(t.Context(), func(tx *Tx) error {
			for step := range int64(600) {
				tx.Now = tx.Now.Add(time.Duration(random.IntN(4)) * time.Second)
				window := time.Duration(1+random.IntN(60)) * time.Second
				var want int64
				for _, u := range uses {
					if u.held || u.At > tx.Now.Add(-window).UnixMicro() {
						want += u.Amount
					}
				}
				usage, err := tx.Usage(key, window)
				if err != nil || usage.Used != want {
					return fmt.Errorf("step %d: used %d, want %d: %w", step, usage.Used, want, err)
				}
				old := step - random.Int64N(20)
				switch u := uses[old]; {
				case u == nil:
					uses[step] = new(use)
					uses[step].Reservation, err = tx.Reserve(usage, random.Int64N(1000), time.Hour)
				case u.held:
					delete(uses, old)
					err = tx.EndHold(u.Reservation, old, false)
				case random.IntN(2) == 0:
					u.held, err = true, tx.Hold(u.Reservation, old)
				default:
					delete(uses, old)
					err = tx.Release(u.Reservation)
				}
				if err != nil {
					return err
				}
			}
			return nil
		}))
	})
}

func TestPruningForgetsNothingThatMatters(t *testing.T) {
	suite(t, func(t *testing.T, s *Store, _ Options) {
		old, recent := Nonce{[]byte{0xff, 1}, s.Now().Add(-3 * time.Minute)}, Nonce{[]byte{0xff, 2}, s.Now()}
		key := []byte{0xff, 0xff}
		must(t, s.Write(t.Context(), func(tx *Tx) error {
			now := tx.Now
			for _, age := range []time.Duration{2 * time.Hour, 90 * time.Minute, time.Minute} {
				tx.Now = now.Add(-age)
				usage, _ := tx.Usage(key, time.Hour)
				_, _ = tx.Reserve(usage, 100, time.Hour)
			}
			_, _ = tx.Spend(old)
			_, err := tx.Spend(recent)
			return err
		}))
		must(t, s.Prune(t.Context(), 0xff))
		if left, err := column[int](s.row(t.Context(), "SELECT (SELECT count(*) FROM nonces) + (SELECT count(*) FROM limit_uses)")); err != nil || left != 2 {
			t.Errorf("%d rows are left, %v", left, err)
		}
		must(t, s.Write(t.Context(), func(tx *Tx) error {
			oldFresh, _ := tx.Spend(old)
			recentFresh, _ := tx.Spend(recent)
			usage, err := tx.Usage(key, time.Hour)
			if oldFresh || recentFresh || usage.Used != 100 {
				t.Errorf("fresh: %v, %v; used: %d", oldFresh, recentFresh, usage.Used)
			}
			return err
		}))
	})
}

func TestARevocationReachesAnotherProcessAtItsNextRequest(t *testing.T) {
	suite(t, func(t *testing.T, s *Store, opts Options) {
		ctx, other := t.Context(), mustOpen(t, opts)
		revoked := func() bool {
			_, err := other.Head(ctx)
			must(t, err)
			c, err := other.Credential(ctx, "k")
			must(t, err)
			return !c.Revoked.IsZero()
		}
		must(t, s.Write(ctx, func(tx *Tx) error { return tx.AddCredential(Credential{ID: "k", Created: tx.Now}) }))
		_ = other.Write(ctx, func(tx *Tx) error {
			_ = tx.Revoke("k")
			_, _ = tx.Credential(ctx, "k")
			return errors.New("rolled back")
		})
		before := revoked()
		must(t, s.Write(ctx, func(tx *Tx) error { return tx.Revoke("k") }))
		if before || !revoked() {
			t.Errorf("revoked before: %v, and after: %v", before, revoked())
		}
	})
}

func TestASnapshotDoesNotMove(t *testing.T) {
	suite(t, func(t *testing.T, s *Store, _ Options) {
		must(t, s.Snapshot(t.Context(), func(r Reader) error {
			_, _ = r.Size(t.Context())
			must(t, s.Write(t.Context(), func(tx *Tx) error { return appendText(tx, "later") }))
			records, err := r.Records(t.Context(), 0, 10)
			if len(records) != 0 {
				t.Error("the snapshot saw a later write")
			}
			return err
		}))
	})
}

func TestAFrozenReplicaLosesTheLock(t *testing.T) {
	t.Parallel()
	opts := Options{URL: pgtest.URL(t)}
	frozen, other := mustOpen(t, opts), mustOpen(t, opts)
	err := frozen.Write(t.Context(), func(tx *Tx) error {
		must(t, other.Write(t.Context(), func(tx *Tx) error { return appendText(tx, "the other's") }))
		return appendText(tx, "thawed")
	})
	if records, _ := other.Records(t.Context(), 0, 10); err == nil || len(records) != 1 {
		t.Errorf("the thawed write gave %v, and the log has %d records", err, len(records))
	}
	must(t, frozen.Write(t.Context(), func(tx *Tx) error { return appendText(tx, "again") }))
}
