package graph

import (
	"errors"
	"math"
	"slices"
	"sync"

	"gorgonia.org/gorgonia"
)

// Derivative takes an adjoint back through a Func, to one argument and to the weights of its networks.
// gorgonia.Grad differentiates each page, and the pages are chained from the last to the first.
type Derivative[T float32 | float64] struct {
	*Machine[T]
	arg      int
	ways     []way // one for each page
	adjoints map[*gorgonia.Node][]T
}

// way is the way back through one page.
type way struct {
	seeds     []link           // from a value read outside the page, to the input that takes its adjoint
	gradients []link           // from what an input of the page stands for, to its gradient
	watched   []*gorgonia.Node // the networks' outputs and their adjoints
}

type link struct{ of, adjoint *gorgonia.Node }

// NewDerivative prepares to differentiate f in an argument other than the first.
func NewDerivative[T float32 | float64](f *Func, arg, lanes int) (*Derivative[T], error) {
	// Grad adds nodes unchecked, and gorgonia merges two of them whose hashes collide. That leaves a node
	// fewer, so a layout is trusted once another has come out as large.
	before := -1
	for attempt := range attempts {
		l, err := newLayout[T](f, lanes, attempt, true)
		var ways []way
		count := 0
		if err == nil {
			ways, err = l.differentiate(arg)
		}
		if err == nil {
			count, err = l.countNodes()
		}
		switch {
		case errors.Is(err, errMerged):
		case err != nil:
			return nil, err
		case count == before:
			return assembleDerivative[T](l, arg, ways)
		default:
			before = count
		}
	}
	return nil, errMerged
}

// gradLock guards the constant that every call of Grad starts from.
var gradLock sync.Mutex

func (l *layout) differentiate(arg int) ([]way, error) {
	gradLock.Lock()
	defer gradLock.Unlock()
	varies := gorgonia.NewNodeSet(l.args[arg].node.ref)
	for _, m := range l.matrices {
		varies.Add(m.ref)
	}
	ways, wanted := make([]way, len(l.pages)), gorgonia.NewNodeSet(l.result.ref)
	for i, p := range slices.Backward(l.pages) {
		var outputs, inputs, originals gorgonia.Nodes
		reached := gorgonia.NewNodeSet()
		for _, ref := range p.AllNodes() {
			if wanted.Contains(ref) && ref.Op() != nil {
				outputs = append(outputs, ref)
				reach(ref, reached)
			}
		}
		for _, ref := range p.AllNodes() {
			original := ref
			if n, ok := l.standIns[ref]; ok {
				original = n.ref
			}
			if ref.Op() == nil && reached.Contains(ref) && original != nil && (original.Op() != nil || varies.Contains(original)) {
				inputs, originals = append(inputs, ref), append(originals, original)
				wanted.Add(original)
			}
		}
		if len(inputs) == 0 {
			continue
		}
		var err error
		if ways[i], err = l.grad(p, outputs, inputs, originals); err != nil {
			return nil, err
		}
	}
	return ways, nil
}

// reach collects the nodes that a node follows.
func reach(ref *gorgonia.Node, reached gorgonia.NodeSet) {
	if !reached.Add(ref) || ref.Op() == nil {
		return
	}
	operands := operandsOf(ref)
	for i, follows := range ref.Op().(gorgonia.SDOp).DiffWRT(len(operands)) {
		if follows {
			reach(operands[i], reached)
		}
	}
}

// grad differentiates the sum of a page's outputs, each weighted by its adjoint.
func (l *layout) grad(p *page, outputs, inputs, originals gorgonia.Nodes) (w way, err error) {
	terms := make(gorgonia.Nodes, len(outputs))
	for i, out := range outputs {
		seed := l.newMatrix(p, out.Shape()[0], l.lanes)
		w.seeds = append(w.seeds, link{out, seed})
		if terms[i], err = gorgonia.ApplyOp(&inner{op{arity: 2}, l.dtype}, out, seed); err != nil {
			return w, err
		}
	}
	cost, err := gorgonia.ReduceAdd(terms)
	if err != nil {
		return w, err
	}
	gradients, err := gorgonia.Grad(cost, inputs...)
	if err != nil {
		return w, err
	}
	for i, original := range originals {
		w.gradients = append(w.gradients, link{original, gradients[i]})
	}
	for _, out := range l.outputs {
		if out.Graph() == p.ExprGraph && out.Deriv() != nil {
			w.watched = append(w.watched, out, out.Deriv())
		}
	}
	return w, nil
}

func assembleDerivative[T float32 | float64](l *layout, arg int, ways []way) (d *Derivative[T], err error) {
	d = &Derivative[T]{arg: arg, ways: ways, adjoints: map[*gorgonia.Node][]T{}}
	var kept []*gorgonia.Node
	for _, w := range ways {
		kept = append(kept, w.watched...)
		for _, gradient := range w.gradients {
			kept = append(kept, gradient.adjoint)
		}
	}
	d.Machine, err = assemble[T](l, kept)
	return d, err
}

func (d *Derivative[T]) adjointOf(ref *gorgonia.Node) []T {
	if ref != nil && d.adjoints[ref] == nil {
		d.adjoints[ref] = make([]T, ref.Shape().TotalSize())
	}
	return d.adjoints[ref]
}

// Pull returns the function's value on Args, and the argument's adjoint for this one of the result. Both
// hold until the next call. It adds the weights' gradient, summed over the lanes that are not lost, to gradient.
//
// It marks as lost the lanes where a network's outputs or their adjoints are not finite. Those have spoiled the gradient.
func (d *Derivative[T]) Pull(adjoint []T, lost []bool, gradient []float64) (value, pulled []T, err error) {
	d.start(adjoint, lost)
	for _, t := range d.tapes[:len(d.tapes)-1] {
		if err := t.run(); err != nil {
			return nil, nil, err
		}
	}
	for i, w := range slices.Backward(d.ways) {
		for _, seed := range w.seeds {
			copy(valueOf[T](seed.adjoint), d.adjointOf(seed.of))
		}
		if err := d.tapes[i].run(); err != nil {
			return nil, nil, err
		}
		for _, g := range w.gradients {
			addTo(d.adjointOf(g.of), valueOf[T](g.adjoint))
		}
		for _, ref := range w.watched {
			MarkLost(lost, valueOf[T](ref))
		}
	}
	for _, weights := range d.layout.matrices {
		sums := d.adjointOf(weights.ref)
		weights.each(func(param, element int) { gradient[param] += float64(sums[element]) })
	}
	return d.value(), d.adjointOf(d.layout.args[d.arg].node.ref), nil
}

// start clears every adjoint but the result's, and shuts the lost lanes out.
func (d *Derivative[T]) start(adjoint []T, lost []bool) {
	for _, sums := range d.adjoints {
		clear(sums)
	}
	live, seed := valueOf[T](d.layout.live.node.ref), d.adjointOf(d.layout.result.ref)
	for i := range live {
		live[i] = T(when(!lost[i], 1))
	}
	for i := range seed {
		seed[i] = T(when(!lost[i%len(lost)], float64(adjoint[i])))
	}
}

// MarkLost marks each lane in which an element of a value is not finite.
func MarkLost[T float32 | float64](lost []bool, value []T) {
	for i, element := range value {
		if !(math.Abs(float64(element)) < math.Inf(1)) {
			lost[i%len(lost)] = true
		}
	}
}
