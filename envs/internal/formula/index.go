package formula

import (
	"errors"
	"slices"

	"github.com/dpgpd/dpgpd/envs/internal/syntax"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// subscript is what stands in brackets for one axis: a slice, or an index, which may vary or be a vector.
type subscript struct {
	index      graph.Expr // the zero Expr for a slice or one constant
	first, end int
	single     bool // one constant, first, which drops its axis
}

func (s subscript) computed() bool { return s.index != graph.Expr{} }

// narrowing is a constant's part along one axis. Each is cut once, however often it is written.
type narrowing struct {
	of      graph.Expr
	to      subscript
	columns bool
}

func shape(x graph.Expr) (rows, columns int) {
	columns = max(graph.Columns(x), 1)
	return x.Size() / columns, columns
}

// pick evaluates x[i] or x[i, j].
func (e *Evaluator) pick(n *syntax.Node, in setting) (Value, error) {
	of, err := e.eval(n.Args[0], in)
	if err != nil {
		return Value{}, err
	}
	if len(n.Args) > 2 && graph.Columns(of.Expr) == 0 && of.Size() > 1 {
		return Value{}, n.Errorf("two indices need a matrix, not %s", graph.Describe(of.Expr))
	}
	rows, columns := shape(of.Expr)
	subscripts, lone := []subscript{{end: rows}, {end: columns}}, of.lone
	for i, arg := range n.Args[1:] {
		if subscripts[i], err = e.subscript(n, arg, subscripts[i].end, in, &lone); err != nil {
			return Value{}, err
		}
	}
	x, row, column := of.Expr, subscripts[0], subscripts[1]
	if !row.computed() && len(n.Args) > 2 { // a row stays a matrix until its columns are picked
		x, err = e.narrow(n, x, subscript{first: row.first, end: row.end}, false)
	} else if !row.computed() {
		x, err = e.narrow(n, x, row, false)
	}
	if err == nil && !column.computed() && len(n.Args) > 2 {
		x, err = e.narrow(n, x, column, true)
	}
	if err != nil {
		return Value{}, err
	}
	switch {
	case row.computed() && column.computed():
		x = x.Cell(row.index, column.index)
	case row.computed():
		x = x.Index(row.index)
	case column.computed() && row.single:
		x = graph.Reshape(x, 0).Index(column.index)
	case column.computed():
		x = x.Column(column.index)
	case row.single:
		x = graph.Reshape(x, 0)
	}
	if _, constant := graph.Values(x); constant && x.Size() > 1 && !of.NaN && !row.computed() && !column.computed() {
		return Value{Expr: x}, nil // narrow has charged for it
	}
	picked, err := e.result(n.Spot, x)
	picked.lone = lone
	return picked, err
}

// narrow cuts a slice, or one row or column.
func (e *Evaluator) narrow(n *syntax.Node, x graph.Expr, to subscript, columns bool) (graph.Expr, error) {
	key := narrowing{x, to, columns}
	if known, ok := e.narrowed[key]; ok {
		return known, nil
	}
	rows, width := shape(x)
	kept := to.end - to.first
	switch {
	case columns && to.single:
		x = graph.Gather(x, rows, func(i int) int { return i*width + to.first })
	case columns:
		x = graph.Reshape(graph.Gather(x, rows*kept, func(i int) int { return i/kept*width + to.first + i%kept }), kept)
	case to.single:
		x = x.At(to.first)
	default:
		x = x.Slice(to.first, to.end)
	}
	if _, constant := graph.Values(x); !constant {
		return x, nil
	}
	if e.narrowed == nil {
		e.narrowed = map[narrowing]graph.Expr{}
	}
	e.narrowed[key] = x
	return x, e.charge(n.Spot, x.Size())
}

func (e *Evaluator) subscript(whole, n *syntax.Node, length int, in setting, lone *bool) (subscript, error) {
	if n.Kind == syntax.Slice {
		return e.slice(whole, n, length, in)
	}
	v, err := e.eval(n, in)
	if err != nil {
		return subscript{}, err
	}
	if graph.Columns(v.Expr) > 0 {
		return subscript{}, n.Errorf("an index is a number or a vector, not %s", graph.Describe(v.Expr))
	}
	values, constant := graph.Values(v.Expr)
	if !constant {
		*lone = *lone || v.lone
		e.Draft.NoteIndex(model.Index{Text: whole.Word, Length: length}, v.Expr)
		return subscript{index: v.Expr}, nil
	}
	places := slices.Clone(values)
	for i, value := range values {
		place, err := Whole(graph.Vector(value))
		if err != nil {
			return subscript{}, n.Errorf("an index %w", err)
		}
		if place < -length || place >= length {
			return subscript{}, whole.Errorf("index %d is out of range for a vector of %d; indices run from 0 to %d", place, length, length-1)
		}
		places[i] = float64((place + length) % length)
	}
	if len(places) > 1 {
		return subscript{index: graph.Vector(places...)}, nil
	}
	return subscript{first: int(places[0]), end: int(places[0]) + 1, single: true}, nil
}

var errVaryingSlice = errors.New("the ends of a slice must be constant; for a window that moves, index by a vector, as in x[t + [0, 1, 2]]")

func (e *Evaluator) slice(whole, n *syntax.Node, length int, in setting) (subscript, error) {
	written := []int{0, length}
	for i, arg := range n.Args {
		if arg == nil {
			continue
		}
		v, err := e.eval(arg, in)
		if err != nil {
			return subscript{}, err
		}
		if _, constant := graph.Values(v.Expr); !constant {
			return subscript{}, arg.Errorf("%w", errVaryingSlice)
		}
		if written[i], err = Whole(v.Expr); err != nil {
			return subscript{}, arg.Errorf("an index %w", err)
		}
	}
	s := subscript{first: written[0], end: written[1]}
	if s.first < 0 {
		s.first += length
	}
	if s.end < 0 {
		s.end += length
	}
	if s.first < 0 || s.end > length || s.first >= s.end {
		return s, whole.Errorf("slice %d:%d is empty or out of range for a length of %d", written[0], written[1], length)
	}
	return s, nil
}
