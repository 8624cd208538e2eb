package catalog

import (
	"os/exec"
	"strings"
	"testing"
)

func TestPythonStubs(t *testing.T) {
	awkward := append([]*Entry{
		entry("orders", "read", "Ends a \"\"\" string\nand a line \\", `{}`, `{"$ref":"#"}`),
		entry("mail.import", "write", "", `{"properties":{"from":{"type":["string","null"],"enum":["a\"b"]}}}`,
			`{"properties":{"next":{"$ref":"#"}}}`),
	}, shop...)
	stubs := PythonAnswer(awkward, "", 5)
	for _, want := range []string{
		"def get(*, id: str) -> OrdersGet_T1:", `{"paid": int, "state": NotRequired[Any]}`, `api["mail.import"](input: MailImport_T1`,
		`"from": NotRequired[Literal["a\"b"] | None]`, "# 1 more, in orders.*",
	} {
		if !strings.Contains(stubs, want) {
			t.Errorf("no %s in:\n%s", want, stubs)
		}
	}
	python := exec.Command("python3", "-c", "import ast, sys; ast.parse(sys.stdin.read())")
	if python.Stdin = strings.NewReader(stubs); python.Err != nil {
		t.Skip("needs python3")
	}
	if out, err := python.CombinedOutput(); err != nil {
		t.Errorf("%v: %s\n%s", err, out, stubs)
	}
}
