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
// Its methods work element by element and repeat scalars: Add, Sub, Mul, Div, Pow, Square, Mod,
// Neg, Abs, Sign, Sqrt, Exp, Log, Sin, Cos, Tan, Tanh, Atan2, Floor, Min, Max, Clip, Less, LessEq,
// Greater, GreaterEq, Equal, NotEqual, And, Or, Not and Select. At, Slice, Transpose, Dot, Sum,
// Mean, Norm, Least and Greatest work on the whole.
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
