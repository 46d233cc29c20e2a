package graph

import (
	"errors"
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// Machine runs a Func on gorgonia's own machine, op by op, for a fixed number of lanes.
// Its values have a row per element and a column per lane. It serves one goroutine.
type Machine[T float32 | float64] struct {
	// Args holds each argument's value. Run reads them, and leaves them as they are.
	Args [][]T

	tapes  []tape
	result *gorgonia.Node // nil for a constant
	fixed  []T
}

// tape runs one page.
type tape struct {
	gorgonia.VM
	imports map[*gorgonia.Node]*gorgonia.Node // the node of an earlier page that each input stands for
}

// NewMachine prepares to run f on two or more lanes: gorgonia takes a 1×1 matrix for a scalar.
func NewMachine[T float32 | float64](f *Func, lanes int) (*Machine[T], error) {
	if lanes < 2 {
		return nil, fmt.Errorf("a machine needs two lanes or more, not %d", lanes)
	}
	const attempts = 32
	dtype := tensor.New(tensor.WithBacking([]T{0})).Dtype()
	for named := range attempts {
		g, args := newGraph(dtype, lanes), make([]Expr, f.Args)
		g.named = named // other names give other hashes
		for i := range args {
			args[i] = g.Input(f.Nodes[i].Size)
		}
		result := f.Call(args...)
		if err := result.Err(); err != nil {
			return nil, err
		}
		if g.hashesDiffer() {
			return assemble[T](g, args, result.node)
		}
	}
	return nil, errors.New("gorgonia keeps giving two nodes one hash")
}

// hashesDiffer guards against gorgonia's compiler, which takes nodes of equal hash to be one.
func (g *Graph) hashesDiffer() bool {
	for _, p := range g.pages {
		seen := map[uint32]bool{}
		for _, ref := range p.AllNodes() {
			if seen[ref.Hashcode()] {
				return false
			}
			seen[ref.Hashcode()] = true
		}
	}
	return true
}

func assemble[T float32 | float64](g *Graph, args []Expr, result *node) (*Machine[T], error) {
	m := &Machine[T]{result: result.ref, fixed: Repeat[T](result.values, g.lanes)}
	var errs []error
	let := func(input *gorgonia.Node, data []T) {
		errs = append(errs, gorgonia.Let(input, tensor.New(tensor.WithShape(input.Shape()...), tensor.WithBacking(data))))
	}
	for _, arg := range args {
		data := make([]T, arg.Size()*g.lanes)
		if m.Args = append(m.Args, data); len(data) > 0 {
			let(arg.node.ref, data)
		}
	}
	exports := g.exports(result)
	for _, p := range g.pages {
		t := tape{imports: map[*gorgonia.Node]*gorgonia.Node{}}
		for original, standIn := range p.imported {
			if original.ref == nil {
				let(standIn, Repeat[T](original.values, g.lanes))
			} else {
				t.imports[standIn] = original.ref
			}
		}
		// gorgonia overwrites a value at its last use on the page; tracing keeps a copy of those watched.
		if watched := exports[p.ExprGraph]; len(watched) > 0 {
			t.VM = gorgonia.NewTapeMachine(p.ExprGraph, gorgonia.TraceExec(), gorgonia.WithWatchlist(watched...))
			m.tapes = append(m.tapes, t)
		}
	}
	return m, errors.Join(errs...)
}

// exports lists, by page, the computed nodes that are read from outside it.
func (g *Graph) exports(result *node) map[*gorgonia.ExprGraph][]any {
	wanted := map[*gorgonia.Node]bool{result.ref: true}
	for _, original := range g.standIns {
		wanted[original.ref] = true
	}
	exports := map[*gorgonia.ExprGraph][]any{}
	for ref := range wanted {
		if ref != nil && ref.Op() != nil {
			exports[ref.Graph()] = append(exports[ref.Graph()], ref)
		}
	}
	return exports
}

// Repeat gives every lane the same values, in a Machine's layout.
func Repeat[T float32 | float64](values []float64, lanes int) []T {
	data := make([]T, len(values)*lanes)
	for i := range data {
		data[i] = T(values[i/lanes])
	}
	return data
}

// Run returns the function's value on Args. It is the machine's, and holds until Args change.
func (m *Machine[T]) Run() ([]T, error) {
	if m.result == nil {
		return m.fixed, nil
	}
	for _, t := range m.tapes {
		for standIn, original := range t.imports {
			if err := gorgonia.Let(standIn, original.Value()); err != nil {
				return nil, err
			}
		}
		t.Reset()
		if err := t.RunAll(); err != nil {
			return nil, err
		}
	}
	return m.result.Value().Data().([]T), nil
}
