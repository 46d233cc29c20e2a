// Package formula turns parsed expressions into graph expressions.
package formula

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/envs/internal/syntax"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// MaxWork bounds the elements that one Evaluator computes. Constants fold outside any graph, where
// no other limit counts them. Each cell of data allows workPerCell more.
const (
	MaxWork     = 1 << 23
	workPerCell = 32
)

// Value is an evaluated expression.
type Value struct {
	graph.Expr
	// NaN holds if the value has a NaN in it whatever the variables are.
	NaN bool
	// lone holds for what derives from a draw that has size 1 only because it stands in a list.
	lone bool
}

// Evaluator evaluates the expressions of one problem.
type Evaluator struct {
	Draft *model.Draft
	// Lookup gives the value of a name, which the caller has found to exist.
	Lookup func(name string) Value
	// Has says whether a name exists.
	Has       func(name string) bool
	DataCells int

	work     int
	narrowed map[narrowing]graph.Expr
}

// setting is what surrounds an expression.
type setting struct {
	drawSize int // of the variable being drawn, and 0 where draws may not stand
	inList   bool
}

// Eval evaluates an expression. Draws may stand in it if drawSize, their variable's size, is not 0.
func (e *Evaluator) Eval(n *syntax.Node, drawSize int) (Value, error) {
	return e.eval(n, setting{drawSize: drawSize})
}

func (e *Evaluator) eval(n *syntax.Node, in setting) (Value, error) {
	switch n.Kind {
	case syntax.Number:
		return Value{Expr: graph.Vector(n.Value)}, nil
	case syntax.Name:
		return e.Lookup(n.Word), nil
	case syntax.Call:
		defer e.nameReaches(n, len(e.Draft.Reaches()))
		return e.call(n, in)
	case syntax.List:
		return e.list(n, in)
	case syntax.Index:
		defer e.nameReaches(n, len(e.Draft.Reaches()))
		return e.pick(n, in)
	case syntax.Chain:
		return e.chain(n, in)
	}
	args, err := e.evalAll(n.Args, in)
	switch {
	case err != nil:
		return Value{}, err
	case n.Kind == syntax.Comparison:
		return e.compare(n, args)
	case n.Kind == syntax.Conditional:
		return e.choose(n, args)
	case n.Word == "not":
		return e.result(n.Spot, args[0].Not(), args...)
	default:
		return e.result(n.Spot, args[0].Neg(), args...)
	}
}

func (e *Evaluator) evalAll(nodes []*syntax.Node, in setting) (values []Value, err error) {
	values = make([]Value, len(nodes))
	for i, n := range nodes {
		if values[i], err = e.eval(n, in); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// result checks and charges for x, which was just computed from the operands.
func (e *Evaluator) result(at syntax.Spot, x graph.Expr, operands ...Value) (Value, error) {
	if err := x.Err(); err != nil {
		return Value{}, at.Errorf("%w", err)
	}
	v, widest := Value{Expr: x}, x.Size()
	for _, operand := range operands {
		v.NaN, v.lone, widest = v.NaN || operand.NaN, v.lone || operand.lone, max(widest, operand.Size())
	}
	if v.lone && widest > 1 {
		return Value{}, at.Errorf("inside [ ] or concat, a draw with scalar arguments is one number, and cannot be combined with a vector; " +
			"give it vector arguments for a draw per element, or use a noise of size 1 to share one")
	}
	if values, constant := graph.Values(x); constant {
		v.NaN = slices.ContainsFunc(values, math.IsNaN)
	}
	if x.Size() == 1 {
		v.Expr = graph.Reshape(x, 0)
	}
	return v, e.charge(at, widest)
}

func (e *Evaluator) charge(at syntax.Spot, elements int) error {
	if e.work += elements; e.work > MaxWork+workPerCell*e.DataCells {
		return at.Errorf("the computation is too large: the limit is %d elements evaluated in one file", MaxWork+workPerCell*e.DataCells)
	}
	return nil
}

var operators = map[string]func(graph.Expr, any) graph.Expr{
	"+": graph.Expr.Add, "-": graph.Expr.Sub, "*": graph.Expr.Mul, "/": graph.Expr.Div, "^": graph.Expr.Pow,
	"<": graph.Expr.Less, "<=": graph.Expr.LessEq, ">": graph.Expr.Greater, ">=": graph.Expr.GreaterEq,
	"==": graph.Expr.Equal, "!=": graph.Expr.NotEqual, "and": graph.Expr.And, "or": graph.Expr.Or,
}

func (e *Evaluator) join(x Value, joint syntax.Joint, y Value) (Value, error) {
	if joint.Operator == "and" || joint.Operator == "or" {
		y.NaN = false // it may be the branch not taken
	}
	if joint.Operator == "@" {
		return e.dot(joint.Spot, x, y)
	}
	return e.result(joint.Spot, operators[joint.Operator](x.Expr, y.Expr), x, y)
}

func (e *Evaluator) dot(at syntax.Spot, x, y Value) (Value, error) {
	if err := e.charge(at, x.Size()*max(graph.Columns(y.Expr), 1)); err != nil {
		return Value{}, err
	}
	return e.result(at, x.Dot(y.Expr), x, y)
}

func (e *Evaluator) chain(n *syntax.Node, in setting) (Value, error) {
	total, err := e.eval(n.Args[0], in)
	for i := 0; err == nil && i < len(n.Joints); i++ {
		var next Value
		if next, err = e.eval(n.Args[i+1], in); err == nil {
			total, err = e.join(total, n.Joints[i], next)
		}
	}
	return total, err
}

// compare reads a < b < c as a < b and b < c.
func (e *Evaluator) compare(n *syntax.Node, args []Value) (Value, error) {
	all, err := e.join(args[0], n.Joints[0], args[1])
	for i := 1; err == nil && i < len(n.Joints); i++ {
		var holds Value
		if holds, err = e.join(args[i], n.Joints[i], args[i+1]); err == nil {
			all, err = e.result(n.Joints[i].Spot, all.Mul(holds.Expr), all, holds)
		}
	}
	return all, err
}

func (e *Evaluator) choose(n *syntax.Node, args []Value) (chosen Value, err error) {
	chosen = args[len(args)-1]
	for i := len(args) - 3; err == nil && i >= 0; i -= 2 {
		condition, then := args[i], args[i+1]
		then.NaN, chosen.NaN = false, false // either may be the branch not taken
		chosen, err = e.result(n.Spot, condition.Select(then.Expr, chosen.Expr), condition, then, chosen)
	}
	return chosen, err
}

// Whole reads a constant whole number, allowing for rounding, as in 0.3/0.1. One beyond any limit
// comes back as ±math.MaxInt32.
func Whole(x graph.Expr) (int, error) {
	values, constant := graph.Values(x)
	if !constant {
		return 0, errors.New("must be constant: it may read params, and no variable")
	}
	if len(values) != 1 {
		return 0, errors.New("must be one number, not " + graph.Describe(x))
	}
	number := max(-math.MaxInt32, min(values[0], math.MaxInt32))
	if !(math.Abs(number-math.Round(number)) <= 1e-9) {
		return 0, fmt.Errorf("must be a whole number, not %v", number)
	}
	return int(math.Round(number)), nil
}
