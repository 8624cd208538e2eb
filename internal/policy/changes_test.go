package policy_test

import (
	"strings"
	"testing"
)

func TestChangesAndUndoAreCheckedAtLoad(t *testing.T) {
	for keys, want := range map[string]string{
		`changes: {x: {before: input.cents, after: "1"}}`:                      "plain path",
		`changes: {x: {before: facts.order.paid + 1, after: "1"}}`:             "plain path",
		`changes: {x: {before: facts.order.paid, after: input.reason}}`:        "make them agree",
		`changes: {x: {before: facts.order.status, after: string(now)}}`:       "made of now",
		`undo: {capability: orders.get, with: {order_id: input.order_id}}`:     "is a read",
		`undo: {capability: orders.refunds}`:                                   "orders.refund",
		`undo: {capability: orders.refund, with: {order_id: result.nonesuch}}`: `no field "nonesuch"`,
	} {
		_, err := load(strings.Replace(refundsText(), "    amount: input.cents\n", "    amount: input.cents\n    "+keys+"\n", 1))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", keys, err, want)
		}
	}
	if _, err := load(strings.Replace(refundsText(), "  support-bot:", `  "person:mia":`, 1)); err == nil || !strings.Contains(err.Error(), "kept for people") {
		t.Errorf("an agent named like a person who undoes: %v", err)
	}
}
