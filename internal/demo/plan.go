package demo

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/proviso/proviso"
	"github.com/proviso/proviso/examples"
)

// bulkPrices plays the pricing example, on a gateway and an SQLite catalog of its own.
func bulkPrices(ctx context.Context, outer *stage) (err error) {
	s := &stage{out: outer.out, dir: filepath.Join(outer.dir, "pricing")}
	defer func() { err = errors.Join(err, s.close(context.WithoutCancel(ctx))) }()
	catalog, err := s.openCatalog(ctx)
	if err != nil {
		return err
	}
	prices := func(what, want string) error {
		var got string
		err := catalog.QueryRowContext(ctx, "SELECT group_concat(sku || ' ' || price, ', ' ORDER BY sku) FROM products").Scan(&got)
		if s.line(what, got); err == nil && got != want {
			err = fmt.Errorf("expected %s", want)
		}
		return err
	}
	script, err := examples.Files.ReadFile("pricing/sale.ts")
	if err != nil {
		return err
	}
	run, err := s.agent.StartRun(ctx, proviso.RunRequest{Code: string(script), Plan: true})
	if p, ok := errors.AsType[*proviso.Problem](err); ok && p.Code == "sandbox_unconfined" {
		s.line("a pricing agent plans a sale", "refused: this system cannot confine its script")
		return nil
	} else if err != nil {
		return err
	}
	if run, err = s.manager.Run(ctx, run.ID); err != nil || run.Plan == nil {
		return errors.Join(err, errors.New("expected a plan"))
	}
	s.line("a pricing agent plans 10% off everything", fmt.Sprintf("%s: %d steps, one digest", run.Status, len(run.Plan.Steps)))
	for _, step := range run.Plan.Steps {
		s.line(fmt.Sprintf("mia is shown step %d", step.Number), step.Review.Summary)
	}
	if err := prices("the catalog, before her yes", "KETTLE 40.00, MUG 9.90"); err != nil {
		return err
	}
	run, err = s.manager.ApproveRun(ctx, run.ID, run.Digest, "")
	if err := s.expectRun("mia approves once", proviso.Succeeded, run, err); err != nil {
		return err
	}
	if err := prices("the catalog", "KETTLE 36.00, MUG 8.91"); err != nil {
		return err
	}
	if _, err := catalog.ExecContext(ctx, "UPDATE products SET price = '7.50' WHERE sku = 'MUG'"); err != nil {
		return err
	}
	s.line("someone else sets the mug's price", "7.50")
	if err := s.undoSale(ctx, run.ID); err != nil {
		return err
	}
	return prices("the catalog", "KETTLE 40.00, MUG 7.50")
}

func (s *stage) undoSale(ctx context.Context, id string) error {
	preview, err := s.manager.PreviewUndoRun(ctx, id)
	if err != nil {
		return err
	}
	undo, err := s.manager.UndoRun(ctx, id, preview.Digest, "")
	if err != nil {
		return err
	}
	s.line("mia undoes the sale", fmt.Sprintf("%s: %d put back", undo.Status, undo.Plan.Done))
	for _, left := range undo.Plan.Remains {
		s.line("what remains", left.Reason)
	}
	return nil
}

func (s *stage) openCatalog(ctx context.Context) (*sql.DB, error) {
	tables, errTables := examples.Files.ReadFile("pricing/schema.sql")
	example, err := examples.Files.ReadFile("pricing/proviso.yaml")
	if err := errors.Join(errTables, err, os.Mkdir(s.dir, 0o700)); err != nil {
		return nil, err
	}
	catalog, err := sql.Open("sqlite", filepath.Join(s.dir, "catalog.db"))
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, func(context.Context) error { return catalog.Close() })
	// SQLite has no decimals, so the prices are text.
	if _, err := catalog.ExecContext(ctx, strings.NewReplacer("NUMERIC(10, 2)", "TEXT", "40.00", "'40.00'", "9.90", "'9.90'").Replace(string(tables))); err != nil {
		return nil, err
	}
	return catalog, s.openExample(ctx, strings.Replace(string(example), "url: ${CATALOG_URL}", "file: catalog.db", 1), "pricing-bot", "mia")
}
