package graph

import (
	"fmt"
	"math"
	"slices"

	"gorgonia.org/gorgonia"
)

// Node is one step of a Func.
type Node struct {
	*Operation       // shared with other nodes
	Operands   []int // positions of earlier nodes
}

// Func is a part of a graph, read out in order. It is immutable, so any goroutine may
// call it or compile it.
type Func struct {
	// Nodes starts with one node for each argument.
	Nodes  []Node
	Args   int
	Result int
}

// NewFunc reads the function that maps args, which are inputs or empty, to a result.
func NewFunc(result Expr, args ...Expr) (*Func, error) {
	if err := firstErr(append([]Expr{result}, args...)...); err != nil {
		return nil, err
	}
	r := reader{f: &Func{Args: len(args)}, graph: result.node.graph, seen: map[*gorgonia.Node]int{}, constants: map[constantKey]int{}}
	if r.graph != nil {
		r.graph.walks++
	}
	for i, arg := range args {
		r.f.Nodes = append(r.f.Nodes, Node{Operation: &Operation{Kind: KindInput, Size: arg.Size()}})
		if arg.node.ref != nil {
			r.seen[arg.node.ref] = i
		} else if arg.node.graph != nil && arg.node.graph == r.graph {
			arg.node.walk, arg.node.place = r.graph.walks, int32(i)
		}
	}
	var err error
	if r.f.Result, err = r.read(result.node); err != nil {
		return nil, err
	}
	return r.f, nil
}

// Define reads the function that body computes on fresh inputs of these sizes.
func Define(body func(args ...Expr) Expr, sizes ...int) (*Func, error) {
	return New().define(body, sizes)
}

func (g *Graph) define(body func(args ...Expr) Expr, sizes []int) (*Func, error) {
	args := make([]Expr, len(sizes))
	for i, size := range sizes {
		args[i] = g.Input(size)
	}
	return NewFunc(body(args...), args...)
}

type reader struct {
	f     *Func
	graph *Graph
	seen  map[*gorgonia.Node]int
	// The nodes of a sketch keep their own places. Constants cannot, since goroutines share them.
	constants map[constantKey]int
}

// constantKey makes equal scalars one node, since each stage of an integrator has its own copy of a rate's numbers.
type constantKey struct {
	vector *node
	bits   uint64
}

func keyOf(constant *node) constantKey {
	if constant.size == 1 {
		return constantKey{bits: math.Float64bits(constant.values[0])}
	}
	return constantKey{vector: constant}
}

func (r *reader) push(n Node) int {
	if len(r.f.Nodes) == cap(r.f.Nodes) { // append alone grows a long list by too little
		r.f.Nodes = slices.Grow(r.f.Nodes, len(r.f.Nodes))
	}
	r.f.Nodes = append(r.f.Nodes, n)
	return len(r.f.Nodes) - 1
}

func (r *reader) read(root *node) (position int, err error) {
	if root.ref != nil {
		return r.readRef(root.ref)
	}
	operandsFirst(root, func(n *node) bool { return err != nil || r.placeOf(n) >= 0 }, func(n *node) {
		switch {
		case n.graph == nil:
			r.constants[keyOf(n)] = r.push(Node{Operation: &Operation{Kind: KindConstant, Size: n.size, Values: n.values}})
		case n.op == nil || n.graph != r.graph:
			err = errUnavailable
		default:
			read := Node{n.op, make([]int, len(n.operands))}
			for i, operand := range n.operands {
				read.Operands[i] = r.placeOf(operand)
			}
			n.walk, n.place = r.graph.walks, int32(r.push(read))
		}
	})
	return r.placeOf(root), err
}

// placeOf is −1 for a constant or a node of a sketch that has not been read.
func (r *reader) placeOf(n *node) int {
	if n.graph != nil && n.graph == r.graph && n.walk == r.graph.walks {
		return int(n.place)
	}
	if n.graph == nil {
		if place, ok := r.constants[keyOf(n)]; ok {
			return place
		}
	}
	return -1
}

func (r *reader) readRef(ref *gorgonia.Node) (position int, err error) {
	if position, ok := r.seen[ref]; ok {
		return position, nil
	}
	defer func() { r.seen[ref] = position }()
	if original, ok := r.graph.standIns[ref]; ok {
		return r.read(original)
	}
	if ref.Op() == nil {
		return 0, errUnavailable
	}
	o, err := identify(ref)
	if err != nil {
		return 0, err
	}
	n := Node{Operation: &o.Operation}
	for _, operand := range operandsOf(ref) {
		at, err := r.readRef(operand)
		if err != nil {
			return 0, err
		}
		n.Operands = append(n.Operands, at)
	}
	return r.push(n), nil
}

// Size is the number of elements of the result.
func (f *Func) Size() int { return f.Nodes[f.Result].Size }

// ArgSizes lists the size of each argument.
func (f *Func) ArgSizes() []int {
	sizes := make([]int, f.Args)
	for i := range sizes {
		sizes[i] = f.Nodes[i].Size
	}
	return sizes
}

// Call builds the function's nodes again on args. On constants it gives a constant.
func (f *Func) Call(args ...Expr) Expr {
	if len(args) != f.Args {
		return failf("a function of %d arguments was given %d", f.Args, len(args))
	}
	if err := firstErr(args...); err != nil {
		return Fail(err)
	}
	values := make([]Expr, len(f.Nodes))
	for i, n := range f.Nodes {
		if n.Kind != KindInput {
			values[i] = n.build(func(at int) Expr { return values[at] })
		} else if values[i] = Reshape(args[i], 0); args[i].Size() != n.Size {
			return Fail(fmt.Errorf("argument %d has %d elements, not %d", i, args[i].Size(), n.Size))
		}
	}
	return values[f.Result]
}

// build makes a node that is no argument again, on the values of the earlier ones.
func (n Node) build(value func(at int) Expr) Expr {
	if n.Kind == KindConstant {
		return constant(n.Values)
	}
	operands := make([]Expr, len(n.Operands))
	for j, at := range n.Operands {
		operands[j] = value(at)
	}
	return apply(n.Operation, operands...)
}
