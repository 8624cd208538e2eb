package e2e

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/examples"
	"github.com/proviso/proviso/internal/pgtest"
	"github.com/proviso/proviso/internal/shop"
	"github.com/proviso/proviso/internal/testbed"
)

func TestReconcileCatchesWhatWasDoneToTheLedger(t *testing.T) {
	t.Parallel()
	pgtest.Both(t, func(t *testing.T, database string) {
		bed := testbed.New(t, database)
		example, err := examples.Files.ReadFile("refunds/evidence.yaml")
		bed.Must(err)
		bed.Options.Config = filepath.Join(bed.Dir, putFile(bed, "evidence.yaml", strings.Replace(string(example), "every: 1h", "every: 1s", 1)))
		agent, ctx := serving(bed)
		paid := aDayOfRefunds(bed, agent)
		bed.Want(proviso.Succeeded)(agent.Submit(ctx, refund("A4", 400)))
		wantExit(bed, 0, "reconcile --config evidence.yaml", "3 records, 3 matched with the log, 0 findings")

		rejected, err := bed.Person("olek").Actions(ctx, proviso.ActionFilter{Status: proviso.Rejected})
		bed.Must(err)
		bed.Shop.Amend(func(ledger []shop.Refund) []shop.Refund {
			ledger[0].Cents = 42000
			return append(ledger[:2], ledger[1], shop.Refund{Order: "A7", Cents: 777}, shop.Refund{Order: "A3", Cents: 6000, Key: rejected.Actions[0].ID})
		})
		wantExit(bed, 2, "reconcile --config evidence.yaml", paid.ID+`  cents is "42000", and the log has input.cents as "4200"`,
			"missing", "Refund 4.00 EUR on order A4", "has a record already, at record 2", `cents "777"`, "the log has this action as rejected", "5 findings")
		awaitMetric(bed, `proviso_reconcile_findings{kind="changed",name="ledger"} 1`)
		bed.Intercept(testbed.HangUp)
		wantExit(bed, 1, "reconcile --config evidence.yaml", "refunds.list")
	})
}

func TestReconcileWithACSVFileAndWithSQL(t *testing.T) {
	bed := newBed(t)
	books, err := sql.Open("sqlite", filepath.Join(bed.Dir, "books.db"))
	bed.Must(err)
	defer books.Close()
	_, err = books.Exec(`CREATE TABLE refunds (id TEXT, cents INTEGER, at TEXT);
		INSERT INTO refunds VALUES ('re_0', 5, '2001-01-01 10:00:00'), ('re_1', 4200, '2999-01-01 10:00:00'), ('re_2', 9001, '2999-01-01 10:00:00')`)
	bed.Must(err)
	bed.Set(`reconcile:
  sheet: {capability: orders.refund, match: {Refund: result.id}, compare: {Amount: amount, Order: input.order_id}, decimals: {Amount: 2}}
  books: {capability: orders.refund, from: books.list, with: {after: ""}, next: {after: last.id}, match: {id: result.id}, compare: {cents: amount}, time: at, within: 7d}`)
	bed.Edit("\nupstreams:\n", fmt.Sprintf("\nupstreams:\n  books: {sql: {file: %q}}\n", filepath.Join(bed.Dir, "books.db")))
	bed.Edit("\ncapabilities:\n", `
capabilities:
  books.list:
    kind: read
    input: {type: object, required: [after], properties: {after: {type: string}}}
    call: {upstream: books, sql: "SELECT id, cents, at FROM refunds WHERE id > :after ORDER BY id LIMIT 2"}
`)
	agent, _ := serving(bed)
	aDayOfRefunds(bed, agent)
	wantExit(bed, 2, "reconcile books", `cents is "9001"`, "3 records, 2 matched with the log, 1 findings")

	putFile(bed, "a.csv", "\ufeffRefunds, December\r\n\r\nrefund;Order;Amount;\r\nre_1;A1;42,00 €;\r\n;;;\r\nre_2; A2 ;90;\r\n")
	wantExit(bed, 0, "reconcile sheet --csv a.csv", "2 matched with the log, 0 findings")
	putFile(bed, "a.csv", "Refund,Order,Amount\nre_1,A1,42.01\n")
	wantExit(bed, 2, "reconcile sheet --csv a.csv", "changed  line 2", "missing")
	putFile(bed, "a.csv", "Refund,Order,Amount\nre_1,A1,42.000\n")
	wantExit(bed, 1, "reconcile sheet --csv a.csv", "line 2", "decimal_mark")
	wantExit(bed, 1, "reconcile sheet", "no source")
	wantExit(bed, 1, "reconcile shete", `"sheet"`)
}
