package graph

import (
	"cmp"
	"errors"
	"slices"
)

// NewSketch returns a graph that only notes its nodes down. That costs a small part of what a
// gorgonia node does, so a problem is checked, and an oversize one refused, before gorgonia sees it.
// A node past maxNodes has the error full, unless that is nil.
func NewSketch(maxNodes int, full error) *Graph {
	return &Graph{sketch: true, maxNodes: maxNodes, full: full}
}

func (g *Graph) note(o *Operation, operands []*node) (*node, error) {
	if g.named++; g.full != nil && g.named > g.maxNodes {
		return nil, g.full
	}
	return &node{graph: g, size: o.Size, op: o, operands: operands}, nil
}

// Sketch is Define on a sketch.
func Sketch(body func(args ...Expr) Expr, sizes ...int) (*Func, error) {
	return (&Graph{sketch: true}).define(body, sizes)
}

// operandsFirst visits the nodes of a sketch that root reads and that are not done, each after its operands. A visit
// must make its node done. It keeps its own stack, since a chain of millions of nodes would overflow a goroutine's.
func operandsFirst(root *node, done func(*node) bool, visit func(*node)) {
	for pending := []*node{root}; len(pending) > 0; {
		n := pending[len(pending)-1]
		if done(n) {
			pending = pending[:len(pending)-1]
			continue
		}
		waiting := len(pending)
		for _, operand := range slices.Backward(n.operands) {
			if !done(operand) {
				pending = append(pending, operand)
			}
		}
		if len(pending) == waiting {
			visit(n)
			pending = pending[:waiting-1]
		}
	}
}

// Realize builds the function as a gorgonia graph, and reads it from there.
func (f *Func) Realize() (*Func, error) { return Define(f.Call, f.ArgSizes()...) }

// Inputs lists the inputs that a sketch's expression reads, in the order of their creation. Each
// equals, by ==, the Expr that Input returned.
func Inputs(x Expr) []Expr { return Binding(nil).Unbound(x) }

// Unbound is Inputs without what is bound, or is read only through what is bound.
func (b Binding) Unbound(x Expr) []Expr {
	if x.node == nil || x.node.graph == nil {
		return nil
	}
	var inputs []Expr
	g := x.node.graph
	g.walks++
	for pending := []*node{x.node}; len(pending) > 0; {
		n := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; n.graph == nil || n.walk == g.walks || b[n] != (Expr{}) {
			continue
		}
		if n.walk, pending = g.walks, append(pending, n.operands...); n.op == nil {
			inputs = append(inputs, Expr{node: n})
		}
	}
	slices.SortFunc(inputs, func(a, b Expr) int { return cmp.Compare(a.node.serial, b.node.serial) })
	return inputs
}

var errUnavailable = errors.New("the expression reads a variable that is not available to it")

// Binding says what stands for a sketch's inputs in another graph. It also keeps what it has
// rebuilt, so that what several expressions share is built once.
type Binding map[*node]Expr

// Bind makes value stand for an input, or for any other node.
func (b Binding) Bind(input, value Expr) { b[input.node] = value }

// Rebuild returns x's elements with its inputs replaced.
func (b Binding) Rebuild(x Expr) Expr {
	if x.Err() != nil {
		return x
	}
	operandsFirst(x.node, func(n *node) bool {
		_, bound := b[n]
		return bound || n.op == nil
	}, func(n *node) {
		operands := make([]Expr, len(n.operands))
		for i, operand := range n.operands {
			operands[i] = b.of(operand)
		}
		b[n] = apply(n.op, operands...)
	})
	return b.of(x.node)
}

// of is what stands for a node that is bound, or has no operands.
func (b Binding) of(n *node) Expr {
	if bound, ok := b[n]; ok {
		return bound
	}
	if n.graph != nil {
		return Fail(errUnavailable)
	}
	return Expr{node: n}
}

// Alias makes an input of a sketch stand for a value, in all that reads it. The zero Expr makes it an input again.
func Alias(input, value Expr) {
	if input.node.op, input.node.operands = nil, nil; value.node != nil {
		input.node.op, input.node.operands = &Operation{Kind: KindGather, Size: value.Size(), Index: upTo(value.Size())}, []*node{value.node}
	}
}
