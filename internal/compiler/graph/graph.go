// Package graph is a thin, safe builder over gorgonia.
//
// Every node is a matrix with a row per element and a column per lane, so no axis is ever
// dropped or broadcast by gorgonia's rules. Every input has a name of its own, constants are
// inputs too, and each new node is checked to be the one asked for, so gorgonia's merging of
// nodes cannot change a number.
package graph

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

const (
	// MaxSize bounds the elements of one value.
	MaxSize = 1 << 19
	// MaxInput bounds an input, which may hold a network's weights.
	MaxInput = 1 << 23
	// MaxElements bounds the elements of all the nodes of a graph.
	MaxElements = 1 << 25
	// pageNodes keeps building linear: gorgonia scans a whole graph for each node that it adds.
	pageNodes = 1024
	// derivedPageNodes leaves room on a page for its derivative.
	derivedPageNodes = pageNodes / 4
)

// ErrTooLarge matches the error of a value or a graph past its limit.
var ErrTooLarge = errors.New("too large")

// Graph is a sequence of gorgonia graphs, its pages. A page reads an earlier page's nodes through
// inputs that stand in for them. One goroutine at a time may build a Graph.
type Graph struct {
	dtype    tensor.Dtype
	lanes    int
	pages    []*page
	standIns map[*gorgonia.Node]*node // what each stand-in input stands for
	named    int
	elements int
	derived  bool // gorgonia will differentiate it

	sketch   bool  // it has no pages
	maxNodes int   // of a sketch that has a limit of its own
	full     error // what passing that gives
	walks    int32
	reaches  []Reach
}

type page struct {
	*gorgonia.ExprGraph
	imported map[*node]*gorgonia.Node
	nodes    int
}

// node is a gorgonia node, a node of a sketch or, with no graph, a constant.
type node struct {
	graph  *Graph
	ref    *gorgonia.Node
	values []float64
	size   int

	// In a sketch:
	op       *Operation // nil for an input
	operands []*node
	serial   int   // an input's place in the order of creation
	walk     int32 // the last that came by
	place    int32 // in the Func that this walk reads
}

// New returns a graph to be compiled. Its lane count is nominal.
func New() *Graph { return newGraph(tensor.Float64, 2) }

func newGraph(dtype tensor.Dtype, lanes int) *Graph {
	g := &Graph{dtype: dtype, lanes: lanes, standIns: map[*gorgonia.Node]*node{}}
	g.turnPage()
	return g
}

func (g *Graph) turnPage() {
	g.pages = append(g.pages, &page{ExprGraph: gorgonia.NewGraph(), imported: map[*node]*gorgonia.Node{}})
}

func (g *Graph) page() *page { return g.pages[len(g.pages)-1] }

// Input is a new vector whose value is given later.
func (g *Graph) Input(size int) Expr {
	if err := checkSizeWithin(size, MaxInput); err != nil {
		return Fail(err)
	}
	if size == 0 {
		return Vector()
	}
	if g.sketch {
		g.named++
		return Expr{node: &node{graph: g, size: size, serial: g.named}}
	}
	return Expr{node: &node{graph: g, ref: g.newInput(size), size: size}}
}

func checkSize(size int) error { return checkSizeWithin(size, MaxSize) }

func checkSizeWithin(size, limit int) error {
	if size < 0 {
		return fmt.Errorf("a size of %d is negative", size)
	}
	if size > limit {
		return fmt.Errorf("a value of %d elements is %w; the limit is %d", size, ErrTooLarge, limit)
	}
	return nil
}

func (g *Graph) newInput(size int) *gorgonia.Node { return g.newMatrix(g.page(), size, g.lanes) }

func (g *Graph) newMatrix(p *page, rows, cols int) *gorgonia.Node {
	p.nodes++
	g.named++
	return gorgonia.NewMatrix(p.ExprGraph, g.dtype, gorgonia.WithShape(rows, cols), gorgonia.WithName(fmt.Sprint("in", g.named)))
}

// local returns n as a node of the current page.
func (g *Graph) local(n *node) *gorgonia.Node {
	p := g.page()
	if n.ref != nil && n.ref.Graph() == p.ExprGraph {
		return n.ref
	}
	ref, ok := p.imported[n]
	if !ok {
		ref = g.newInput(n.size)
		p.imported[n], g.standIns[ref] = ref, n
	}
	return ref
}

// add appends an op's node. Where two hashes collide, gorgonia returns some other node; the op is
// then added again on a new page, under new names.
func (g *Graph) add(operation *Operation, operands []*node) (*node, error) {
	if g.elements += operation.Size; g.elements > MaxElements {
		return nil, fmt.Errorf("the computation is %w; the limit is %d operations", ErrTooLarge, MaxElements)
	}
	if g.sketch {
		return g.note(operation, operands)
	}
	o := &op{Operation: *operation}
	if nodes := g.page().nodes; nodes >= pageNodes || g.derived && nodes >= derivedPageNodes {
		g.turnPage()
	}
	for range 3 {
		refs := make([]*gorgonia.Node, len(operands))
		for i, operand := range operands {
			refs[i] = g.local(operand)
		}
		ref, err := o.addTo(slices.Clone(refs), g.derived)
		if err != nil {
			return nil, fmt.Errorf("gorgonia refused %v: %w", o, err)
		}
		g.page().nodes++
		if made, err := identify(ref); err == nil && made.same(o) && slices.Equal(operandsOf(ref), refs) {
			return &node{graph: g, ref: ref, size: o.Size}, nil
		}
		g.turnPage()
	}
	return nil, fmt.Errorf("gorgonia keeps merging %v with another node", o)
}

func operandsOf(ref *gorgonia.Node) []*gorgonia.Node {
	var operands []*gorgonia.Node
	for it := ref.Graph().From(ref.ID()); it.Next(); {
		operands = append(operands, it.Node().(*gorgonia.Node))
	}
	return operands
}

// apply adds an op to its operands' graph, or evaluates it at once if they are all constants.
func apply(o *Operation, operands ...Expr) Expr {
	var g *Graph
	nodes := make([]*node, len(operands))
	for i, x := range operands {
		if err := x.Err(); err != nil {
			return Fail(err)
		}
		if nodes[i] = x.node; x.node.graph == nil {
			continue
		}
		if g != nil && g != x.node.graph {
			return Fail(errors.New("an expression mixes the variables of two problems"))
		}
		g = x.node.graph
	}
	if g == nil || o.Size == 0 {
		values := make([][]float64, len(nodes))
		for i, n := range nodes {
			values[i] = n.values
		}
		return constant(evaluate(&op{Operation: *o}, 1, values))
	}
	n, err := g.add(o, nodes)
	return Expr{node: n, err: err}
}
