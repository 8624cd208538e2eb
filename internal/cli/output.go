package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proviso/proviso/internal/printable"
)

// show prints a value as JSON under --json, and otherwise as forPeople has it.
func (a *app) show(value any, forPeople func(*table)) error {
	if a.json {
		return printJSON(value)
	}
	return printTable(os.Stdout, forPeople)
}

func printJSON(value any) error {
	text, err := json.Marshal(value, jsontext.WithIndent("  "), json.Deterministic(true))
	if err == nil {
		_, err = fmt.Println(printable.Text(string(text)))
	}
	return err
}

// say tells the person at the terminal something that is not the result.
func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, printable.Text(fmt.Sprintf(format, args...)))
}

// A table aligns rows of text. Whatever a cell holds, it stays in its cell.
type table struct{ w *tabwriter.Writer }

func printTable(to io.Writer, fill func(*table)) error {
	t := &table{tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)}
	fill(t)
	return t.w.Flush()
}

func (t *table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = printable.Line(cell)
	}
	fmt.Fprintln(t.w, strings.Join(cells, "\t"))
}

// field is a labelled row that is left out when empty.
func (t *table) field(label, value string) {
	if value != "" {
		t.row(label, value)
	}
}

func when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
