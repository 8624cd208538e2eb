package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// printReport writes report as JSON, or as one "path value" row per leaf.
func printReport(w io.Writer, report any, asJSON bool) error {
	data, err := json.Marshal(report, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	if asJSON {
		_, err := fmt.Fprintf(w, "%s\n", data)
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	dec := jsontext.NewDecoder(bytes.NewReader(data))
	for {
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			return table.Flush()
		} else if err != nil {
			return err
		}
		within, length := dec.StackIndex(dec.StackDepth())
		isName := within == '{' && length%2 == 1
		if !isName && !strings.ContainsRune("{}[]", rune(token.Kind())) {
			path := strings.ReplaceAll(strings.TrimPrefix(string(dec.StackPointer()), "/"), "/", ".")
			fmt.Fprintf(table, "%s\t%s\n", path, token)
		}
	}
}
