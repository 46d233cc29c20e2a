package graph

import (
	"errors"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// Machine runs a Func on gorgonia's own machine, op by op, for a fixed number of lanes.
// Its values have a row per element and a column per lane. It serves one goroutine.
type Machine[T float32 | float64] struct {
	// Args holds each argument's value, but for the first, which Bind gives. Run leaves them as they are.
	Args [][]T

	layout *layout
	tapes  []tape // one for each page
	fixed  []T    // a constant result
}

// tape runs one page.
type tape struct {
	vm      gorgonia.VM                       // nil if nothing is read from the page
	imports map[*gorgonia.Node]*gorgonia.Node // the node of an earlier page that each input stands for
}

// NewMachine prepares to run f on two or more lanes.
func NewMachine[T float32 | float64](f *Func, lanes int) (*Machine[T], error) {
	for attempt := range attempts {
		l, err := newLayout[T](f, lanes, attempt, false)
		if err == nil {
			_, err = l.countNodes()
		}
		if err == nil {
			return assemble[T](l, nil)
		} else if !errors.Is(err, errMerged) {
			return nil, err
		}
	}
	return nil, errMerged
}

// assemble compiles the pages. The values of the result and of the kept nodes can be read after a run.
func assemble[T float32 | float64](l *layout, kept []*gorgonia.Node) (*Machine[T], error) {
	m := &Machine[T]{layout: l, fixed: Repeat[T](l.result.values, l.lanes)}
	var errs []error
	exports := l.exports(append(kept, l.result.ref))
	for _, p := range l.pages {
		for _, ref := range p.AllNodes() {
			if ref.Op() == nil {
				zeros := make([]T, ref.Shape().TotalSize())
				errs = append(errs, gorgonia.Let(ref, tensor.New(tensor.WithShape(ref.Shape()...), tensor.WithBacking(zeros))))
			}
		}
		t := tape{imports: map[*gorgonia.Node]*gorgonia.Node{}}
		for original, standIn := range p.imported {
			if original.ref == nil {
				copy(valueOf[T](standIn), Repeat[T](original.values, l.lanes))
			} else {
				t.imports[standIn] = original.ref
			}
		}
		// gorgonia overwrites a value at its last use on the page; tracing keeps a copy of those watched.
		if watched := exports[p.ExprGraph]; len(watched) > 0 {
			t.vm = gorgonia.NewTapeMachine(p.ExprGraph, gorgonia.TraceExec(), gorgonia.WithWatchlist(watched...))
		}
		m.tapes = append(m.tapes, t)
	}
	for weights, table := range l.fixed {
		fill[T](weights, table.Values)
	}
	m.Args = make([][]T, len(l.args))
	for i, arg := range l.args {
		if arg.Size() > 0 {
			m.Args[i] = valueOf[T](arg.node.ref)
		}
	}
	return m, errors.Join(errs...)
}

func valueOf[T float32 | float64](ref *gorgonia.Node) []T { return ref.Value().Data().([]T) }

// exports lists, by page, the computed nodes that are kept, or that a later page reads.
func (g *Graph) exports(kept []*gorgonia.Node) map[*gorgonia.ExprGraph][]any {
	wanted := gorgonia.NewNodeSet(kept...)
	for _, original := range g.standIns {
		wanted.Add(original.ref)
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

// Bind gives the first argument, which is the same for every lane.
func (m *Machine[T]) Bind(params []float64) {
	for _, p := range m.layout.picks {
		data := valueOf[T](p.ref)
		for i := range data {
			data[i] = T(params[p.index[i/m.layout.lanes]])
		}
	}
	for _, weights := range m.layout.matrices {
		fill[T](weights, params)
	}
}

// Run returns the function's value on Args. It is the machine's, and holds until Args change.
func (m *Machine[T]) Run() ([]T, error) {
	for _, t := range m.tapes {
		if err := t.run(); err != nil {
			return nil, err
		}
	}
	return m.value(), nil
}

func (m *Machine[T]) value() []T {
	if m.layout.result.ref == nil {
		return m.fixed
	}
	return valueOf[T](m.layout.result.ref)
}

func (t tape) run() error {
	if t.vm == nil {
		return nil
	}
	for standIn, original := range t.imports {
		if err := gorgonia.Let(standIn, original.Value()); err != nil {
			return err
		}
	}
	t.vm.Reset()
	return t.vm.RunAll()
}
