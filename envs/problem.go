// Package envs states constrained control problems: in Go with a Builder, or as problem files.
// It also holds the built-in problems.
package envs

import (
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// Problem is a checked problem: a model, an objective and budgets. It is safe for concurrent use.
type Problem model.Handle

// Name is the problem's name.
func (p *Problem) Name() string {
	if spec := model.Of(p); spec != nil {
		return spec.Name
	}
	return ""
}

// Expr is a scalar, a vector or a matrix, computed for every episode at once.
//
// Its methods work element by element and repeat scalars: Add, Sub, Mul, Div, Pow, Square, Mod, Fmod,
// Remainder, Neg, Abs, Sign, Copysign, Sqrt, Cbrt, Hypot, Exp, Expm1, Log, Log1p, Log10, Log2, Sin, Cos,
// Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Erf, Erfc, Erfinv, Floor, Ceil,
// Round, Trunc, Min, Max, Clip, Less, LessEq, Greater, GreaterEq, Equal, NotEqual, And, Or,
// Not and Select. At, Slice, Transpose, Dot, Cross, Sum, Prod, Mean, Norm, Least, Greatest, Argmin,
// Argmax, Diag, Inv, Solve and Expm work on the whole. Index, Column and Cell take indices that vary.
//
// An operand of type any is an Expr, a variable, a float64, an int, a []float64 or a [][]float64.
// A faulty expression keeps its error, which Err and Builder.Build report.
type Expr = graph.Expr

// Value makes an expression of a number, a []float64 or a [][]float64.
func Value(x any) Expr { return graph.Of(x) }

// Concat joins scalars and vectors into one vector.
func Concat(parts ...any) Expr {
	exprs := make([]Expr, len(parts))
	for i, part := range parts {
		exprs[i] = graph.Of(part)
	}
	return graph.Concat(exprs...)
}

// Eye is the identity matrix.
func Eye(size int) Expr { return graph.Eye(size) }

// Interp is the line through the points (xs, ys) at x, held at the ends. xs must rise.
func Interp(x, xs, ys any) Expr { return graph.Interp(graph.Of(x), graph.Of(xs), graph.Of(ys)) }

// Interp2 is bilinear. The table has a row for each of xs, and a column for each of ys.
func Interp2(x, y, xs, ys, table any) Expr {
	return graph.Interp2(graph.Of(x), graph.Of(y), graph.Of(xs), graph.Of(ys), graph.Of(table))
}
