package formula

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dpgpd/dpgpd/envs/internal/syntax"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// items evaluates what stands inside [ ] or concat.
func (e *Evaluator) items(n *syntax.Node, in setting) ([]Value, error) {
	in.inList = true
	items, err := e.evalAll(n.Args, in)
	for i := range items {
		items[i].lone = false
	}
	return items, err
}

func exprs(values []Value) []graph.Expr {
	list := make([]graph.Expr, len(values))
	for i, v := range values {
		list[i] = v.Expr
	}
	return list
}

// list makes a vector of scalars, and a matrix of rows. A row written as [x] is a row all the same.
func (e *Evaluator) list(n *syntax.Node, in setting) (Value, error) {
	if len(n.Args) > 0 && !slices.ContainsFunc(n.Args, func(item *syntax.Node) bool { return item.Kind != syntax.Number }) {
		numbers := make([]float64, len(n.Args)) // a Value for each would take fifty times the memory
		for i, item := range n.Args {
			numbers[i] = item.Value
		}
		return e.result(n.Spot, graph.SharedVector(numbers))
	}
	items, err := e.items(n, in)
	if err != nil {
		return Value{}, err
	}
	if len(items) == 0 {
		return Value{}, n.Errorf("the list is empty")
	}
	isRow := func(item *syntax.Node) bool { return item.Kind == syntax.List }
	if !slices.ContainsFunc(n.Args, isRow) && !slices.ContainsFunc(items, func(v Value) bool { return v.Size() > 1 }) {
		return e.result(n.Spot, graph.Concat(exprs(items)...), items...)
	}
	matrix := graph.Stack(exprs(items)...)
	if err := matrix.Err(); err != nil && !errors.Is(err, graph.ErrTooLarge) {
		return Value{}, n.Errorf("%w; a list of vectors is a matrix, and concat joins them into one vector", err)
	}
	return e.result(n.Spot, matrix, items...)
}

func concat(parts ...graph.Expr) graph.Expr {
	if i := slices.IndexFunc(parts, func(x graph.Expr) bool { return graph.Columns(x) > 0 }); i >= 0 {
		return graph.Fail(errors.New("concat joins scalars and vectors, not " + graph.Describe(parts[i])))
	}
	return graph.Concat(parts...)
}

// linspace is exact at both ends, and wherever the points are whole numbers.
func linspace(args ...graph.Expr) graph.Expr {
	first, last := args[0], args[1]
	count, err := Whole(args[2])
	switch {
	case err != nil:
		return graph.Fail(fmt.Errorf("linspace's count %w", err))
	case count < 1 || count > graph.MaxSize:
		return graph.Fail(fmt.Errorf("linspace's count is out of range: the limit is 1 to %d", graph.MaxSize))
	case first.Size() != 1 || last.Size() != 1:
		return graph.Fail(errors.New("linspace's ends must be scalars"))
	case count == 1:
		return first
	}
	steps := make([]float64, count-1)
	for i := range steps {
		steps[i] = float64(i)
	}
	return graph.Concat(last.Sub(first).Mul(steps).Div(count-1).Add(first), last)
}

func eye(order graph.Expr) graph.Expr {
	n, err := Whole(order)
	if err != nil {
		return graph.Fail(fmt.Errorf("eye's size %w", err))
	}
	return graph.Eye(n)
}

// size counts all the elements, or those along an axis.
func size(args ...graph.Expr) graph.Expr {
	if len(args) == 1 {
		return graph.Of(args[0].Size())
	}
	rows, columns := shape(args[0])
	switch axis, err := Whole(args[1]); {
	case err == nil && axis == 0:
		return graph.Of(rows)
	case err == nil && axis == 1 && graph.Columns(args[0]) > 0:
		return graph.Of(columns)
	default:
		return graph.Fail(errors.New("size's axis is 0 for the rows, or 1 for a matrix's columns"))
	}
}
