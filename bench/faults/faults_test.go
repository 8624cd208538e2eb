//go:build linux

package faults

import (
	"errors"
	"os"
	"testing"

	"github.com/proviso/proviso/bench/rig"
	"github.com/proviso/proviso/internal/sandbox"
	"github.com/proviso/proviso/internal/shop"
)

func TestMain(m *testing.M) {
	sandbox.ServeIfWorker()
	ServeIfReplica()
	os.Exit(m.Run())
}

func TestAShortRunIsClean(t *testing.T) {
	for name, postgres := range map[string]bool{"sqlite": false, "postgres": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			report, err := Run(t.Context(), Options{Seed: 7, Actions: 600, Faults: 20, Postgres: postgres, Progress: t.Output()})
			if errors.Is(err, rig.ErrNoPostgres) {
				t.Skip(rig.ErrNoPostgres)
			} else if err != nil {
				t.Fatal(err)
			}
			t.Logf("plans: %v", report.Plans)
			if report.Paid == 0 || len(report.WereUnknown) == 0 || len(report.Plans) == 0 {
				t.Errorf("the run proves little: %+v", report)
			}
		})
	}
}

func TestTheJudgeSeesWhatIsWrongInALedger(t *testing.T) {
	for name, ledger := range map[string][]shop.Refund{
		"paid twice":     {{Order: "g1-1", Cents: 1, Reason: "a"}, {Order: "g1-1", Cents: 1, Reason: "a"}},
		"past the limit": {{Order: "g1-1", Cents: orderLimit, Reason: "a"}, {Order: "g1-1", Cents: 1, Reason: "b"}},
		"revoked":        {{Order: "g1-1", Cents: 1, Reason: "revoked"}},
	} {
		r := &run{forbidden: map[string]bool{"revoked": true}}
		if r.judgeLedger(ledger); len(r.failures) != 1 {
			t.Errorf("%s: the judge found %v", name, r.failures)
		}
	}
}
