package policy

import (
	"math"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// finiteOnly makes it an error for any operation to give NaN or an infinity.
// Every comparison with NaN is false, so 0.0 / 0.0 would silence a deny rule.
func finiteOnly(tree *ast.AST) cel.ProgramOption {
	return cel.CustomDecoratorV2(func(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		call, ok := node.(interpreter.InterpretableCall)
		if kind := tree.GetType(node.ID()).Kind(); ok && (kind == types.DoubleKind || kind == types.DynKind) {
			return finiteCall{call}, nil
		}
		return node, nil
	})
}

type finiteCall struct{ interpreter.InterpretableCall }

func (c finiteCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	return finite(c.InterpretableCall.Exec(frame))
}

func (c finiteCall) Eval(vars interpreter.Activation) ref.Val {
	return finite(c.InterpretableCall.Eval(vars))
}

func finite(value ref.Val) ref.Val {
	if f, ok := value.(types.Double); ok && (math.IsNaN(float64(f)) || math.IsInf(float64(f), 0)) {
		return types.WrapErr(plainError("a result is not a finite number, as after a division by zero"))
	}
	return value
}
