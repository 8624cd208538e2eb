package policy_test

import (
	"strings"
	"testing"

	"github.com/proviso/proviso/internal/config"
	"github.com/proviso/proviso/internal/policy"
)

func warnings(text string) string {
	cfg := must(config.Parse("proviso.yaml", []byte(text), 0))
	return must(policy.Compile(cfg)).Warnings(cfg).Error()
}

func TestWarnings(t *testing.T) {
	const ceiling, never = "input.cents > 20000", ":82: capabilities.orders.refund.rules[3]: the rule ceiling can never fire: "
	text := strings.Replace(refundsText(), "status: {type: string}", "status: {enum: [open, delivered]}", 1)
	for _, tc := range [][3]string{
		{"", "", ""},
		{"    mode: auto\n    roles: [customer]", "    mode: auto", ":50: capabilities.orders.refund: this write has no role"},
		{text[strings.Index(text, "    limits:"):], "", ":53: capabilities.orders.refund.mode: this write is automatic and has no limit"},
		{ceiling, "false", never},
		{ceiling, "1 > 2", never},
		{ceiling, "input.cents < 1", never},
		{ceiling, "amount > 100 && 101 > input.cents", never},
		{ceiling, `facts.order.status == "deliverd"`, never},
		{ceiling, `agent.proof == "signed"`, never},
		{ceiling, `has(user.id) && !(has(user.id) || amount > 5)`, never},
		{ceiling, "input.cents > 4000", "rules[4]: the rule large can never fire without a stricter rule"},
		{ceiling, `input.cents < 1 || size(input.reason) > 9 && user.roles.exists(r, r == "a")`, ""},
		{ceiling, "amount > 100 && amount < 102", ""},
	} {
		if got := warnings(strings.Replace(text, tc[0], tc[1], 1)); !strings.Contains(got, tc[2]) || (got == "") != (tc[2] == "") || strings.Contains(got, "\n") {
			t.Errorf("%s\n got %s\nwant %s", tc[1], got, tc[2])
		}
	}
}
