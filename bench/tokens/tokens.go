// Package tokens counts what a model would read and write to do the invoice
// task over MCP. The exchanges are scripted, against a real gateway; no model
// takes part.
package tokens

import (
	"context"
	"fmt"
	"strings"

	"github.com/tiktoken-go/tokenizer"

	"github.com/proviso/proviso/bench/invoice"
	"github.com/proviso/proviso/examples"
)

const (
	inExample = 5 // capabilities
	task      = "Invoice accounts@acme.example for a two-day workshop at 1,800 EUR and 240 EUR of travel, and send it."
)

// Report is what the benchmark prints.
type Report struct {
	// CodeModeToolList is the size of the tool list in code mode, with 1,000 capabilities.
	CodeModeToolList int      `json:"code_mode_tool_list_tokens"`
	Few              bothWays `json:"with_5_capabilities"`
	Many             bothWays `json:"with_1000_capabilities"`
	Tokenizer        string   `json:"tokenizer"`
	Method           string   `json:"method"`
}

type bothWays struct {
	Tools cost `json:"tools"`
	Code  cost `json:"code_mode"`
}

// Run plays the task both ways, with few capabilities and with many.
func Run(ctx context.Context) (*Report, error) {
	codec, err := tokenizer.Get(tokenizer.O200kBase)
	if err != nil {
		return nil, err
	}
	r := &Report{Tokenizer: codec.GetName(), Method: "a scripted exchange, not a live model"}
	for _, c := range []struct {
		into         *cost
		capabilities int
		path         string
		play         func(*exchange) error
	}{
		{&r.Few.Tools, inExample, "/mcp", withTools}, {&r.Few.Code, inExample, "/mcp?tools=code", withCode},
		{&r.Many.Tools, 1000, "/mcp", withTools}, {&r.Many.Code, 1000, "/mcp?tools=code", withCode},
	} {
		err := invoice.With(ctx, grownTo(c.capabilities), func(g invoice.Gateway) error {
			x := &exchange{ctx: ctx, gateway: g, url: g.URL + c.path, codec: codec}
			if err := x.play(c.play); err != nil {
				return err
			}
			if *c.into = x.cost; len(g.Billing.Ledger()) != 4 {
				return fmt.Errorf("the invoice was not sent: %q", g.Billing.Ledger())
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	r.CodeModeToolList = r.Many.Code.ToolList
	return r, nil
}

// grownTo adds capabilities as small as the example's own, and lets the invoice
// go without an approval, which would cost the same both ways.
func grownTo(capabilities int) func(string) string {
	return func(config string) string {
		var grown strings.Builder
		grown.WriteString(strings.NewReplacer("100000", "10000000", "invoices.*]", "invoices.*, '*']").Replace(config))
		for i := range capabilities - inExample {
			fmt.Fprintf(&grown, `
  records%d.get:
    description: Read one record of collection %[1]d.
    kind: read
    input: {type: object, required: [id], properties: {id: {type: string, maxLength: 64}}}
    call: {upstream: billing, method: GET, path: "/records/%[1]d/{id}"}`, i)
		}
		return grown.String()
	}
}

// withTools gives the model the benefit of adding both items in one turn.
func withTools(x *exchange) error {
	for _, turn := range [][]call{
		{{"customers_find", args{"email": "accounts@acme.example"}}},
		{
			{"invoices_addItem", args{"customer": "cus_1", "description": "Workshop, two days", "cents": 180000}},
			{"invoices_addItem", args{"customer": "cus_1", "description": "Travel", "cents": 24000}},
		},
		{{"invoices_create", args{"customer": "cus_1"}}},
		{{"invoices_send", args{"id": "inv_1"}}},
	} {
		if _, err := x.turn(turn...); err != nil {
			return err
		}
	}
	return nil
}

func withCode(x *exchange) error {
	script, err := examples.Files.ReadFile("invoice/invoice.ts")
	if err != nil {
		return err
	}
	found, err := x.turn(call{"search", args{"query": "find a customer, add items, create and send an invoice"}})
	if err != nil {
		return err
	}
	for _, method := range []string{"find(", "addItem(", "create(", "send("} {
		if !strings.Contains(found, method) {
			return fmt.Errorf("one search did not declare %s):\n%s", method, found)
		}
	}
	_, err = x.turn(call{"run", args{"code": string(script)}})
	return err
}
