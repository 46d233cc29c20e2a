package graph

import "github.com/dpgpd/dpgpd/internal/compiler/lane"

// Map applies a lane op element by element, repeating scalars.
func Map(laneOp lane.Op, operands ...any) Expr {
	exprs := make([]Expr, len(operands))
	var widest Expr
	for i, operand := range operands {
		x := Of(operand)
		switch {
		case x.Err() != nil:
			return x
		case i == 0 || widest.Size() == 1 && x.Size() != 1:
			widest = x
		case x.Size() == 1:
		case (x.cols > 0) != (widest.cols > 0):
			return failf("%s and %s cannot be combined element by element; for their product, use dot", Describe(widest), Describe(x))
		case x.Size() != widest.Size() || x.cols != widest.cols:
			return failf("the sizes differ: %s and %s", Describe(widest), Describe(x))
		}
		exprs[i] = x
	}
	for i, x := range exprs {
		exprs[i] = Broadcast(x, widest.Size())
	}
	return Reshape(apply(mapOf(laneOp, widest.Size()), exprs...), widest.cols)
}

// scalarMaps saves an allocation for each node of a problem that is written in scalars.
var scalarMaps = func() (maps [lane.NumOps]Operation) {
	for laneOp := range lane.NumOps {
		maps[laneOp] = Operation{Kind: KindMap, Op: laneOp, Size: 1}
	}
	return maps
}()

func mapOf(laneOp lane.Op, size int) *Operation {
	if size == 1 && laneOp < lane.NumOps {
		return &scalarMaps[laneOp]
	}
	return &Operation{Kind: KindMap, Op: laneOp, Size: size}
}

// Add is x + y.
func (x Expr) Add(y any) Expr { return Map(lane.Add, x, y) }

// Sub is x - y.
func (x Expr) Sub(y any) Expr { return Map(lane.Sub, x, y) }

// Mul is x * y, element by element.
func (x Expr) Mul(y any) Expr { return Map(lane.Mul, x, y) }

// Div is x / y.
func (x Expr) Div(y any) Expr { return Map(lane.Div, x, y) }

// Pow is x to the power y.
func (x Expr) Pow(y any) Expr { return Map(lane.Pow, x, y) }

// Square is x * x.
func (x Expr) Square() Expr { return x.Mul(x) }

// Mod is the remainder of x / y, with the sign of y.
func (x Expr) Mod(y any) Expr { return x.Sub(x.Div(y).Floor().Mul(y)) }

// Neg is -x.
func (x Expr) Neg() Expr { return Map(lane.Neg, x) }

// Abs is the absolute value.
func (x Expr) Abs() Expr { return Map(lane.Abs, x) }

// Sign is -1, 0 or 1.
func (x Expr) Sign() Expr { return x.Greater(0).Sub(x.Less(0)) }

// Sqrt is the square root.
func (x Expr) Sqrt() Expr { return Map(lane.Sqrt, x) }

// Exp is e to the power x.
func (x Expr) Exp() Expr { return Map(lane.Exp, x) }

// Log is the natural logarithm.
func (x Expr) Log() Expr { return Map(lane.Log, x) }

// Sin is the sine of x radians.
func (x Expr) Sin() Expr { return Map(lane.Sin, x) }

// Cos is the cosine of x radians.
func (x Expr) Cos() Expr { return Map(lane.Cos, x) }

// Tan is the tangent of x radians.
func (x Expr) Tan() Expr { return x.Sin().Div(x.Cos()) }

// Tanh is the hyperbolic tangent.
func (x Expr) Tanh() Expr { return Map(lane.Tanh, x) }

// Atan2 is the angle of the point whose height is x and whose abscissa is run.
func (x Expr) Atan2(run any) Expr { return Map(lane.Atan2, x, run) }

// Floor rounds down.
func (x Expr) Floor() Expr { return Map(lane.Floor, x) }

// Min is the lesser of x and y, and NaN if either is.
func (x Expr) Min(y any) Expr { return Map(lane.Min, x, y) }

// Max is the greater of x and y, and NaN if either is.
func (x Expr) Max(y any) Expr { return Map(lane.Max, x, y) }

// Clip limits x to the range from low to high.
func (x Expr) Clip(low, high any) Expr { return x.Max(low).Min(high) }

// Less is 1 where x < y, else 0.
func (x Expr) Less(y any) Expr { return Map(lane.Less, x, y) }

// LessEq is 1 where x ≤ y, else 0.
func (x Expr) LessEq(y any) Expr { return Map(lane.LessEq, x, y) }

// Greater is 1 where x > y, else 0.
func (x Expr) Greater(y any) Expr { return Map(lane.Less, y, x) }

// GreaterEq is 1 where x ≥ y, else 0.
func (x Expr) GreaterEq(y any) Expr { return Map(lane.LessEq, y, x) }

// Equal is 1 where x = y, else 0.
func (x Expr) Equal(y any) Expr { return Map(lane.Equal, x, y) }

// NotEqual is 1 where x ≠ y, else 0.
func (x Expr) NotEqual(y any) Expr { return x.Equal(y).Not() }

// Not is 1 where x is 0, else 0.
func (x Expr) Not() Expr { return x.Equal(0) }

// And is 1 where neither x nor y is 0, else 0.
func (x Expr) And(y any) Expr { return x.Select(Of(y).Select(1, 0), 0) }

// Or is 0 where both x and y are 0, else 1.
func (x Expr) Or(y any) Expr { return x.Select(1, Of(y).Select(1, 0)) }

// Select is then where x is not 0, and otherwise where it is. A NaN in the branch not taken does not spread.
func (x Expr) Select(then, otherwise any) Expr { return Map(lane.Select, x, then, otherwise) }
