package graph

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// layout is a Func built for gorgonia to run. Its networks are gorgonia's own matrix products, and
// of the params only those that something else reads are repeated for each lane.
type layout struct {
	*Graph
	args     []Expr // the first is left out
	result   *node
	picks    []pick
	matrices []matrix
	fixed    map[matrix]*lane.Table // the matrices that are no params
	outputs  []*gorgonia.Node       // of each network that is not fixed
	live     Expr                   // in a derived graph, 0 for each lane that must stay out of the products
}

// pick is an input that holds some of the params.
type pick struct {
	ref   *gorgonia.Node
	index []int32
}

// matrix is an input that holds a layer's weights. Zeros pad it to two rows and two columns,
// since gorgonia takes fewer for a vector.
type matrix struct {
	lane.Layer
	ref *gorgonia.Node
}

// each visits every weight's place in the params and in the matrix.
func (m matrix) each(visit func(param, element int)) {
	width := m.ref.Shape()[1]
	for i := range m.Rows {
		for j := range m.Stride {
			visit(m.First+i*m.Stride+j, i*width+j)
		}
	}
}

func fill[T float32 | float64](m matrix, weights []float64) {
	data := valueOf[T](m.ref)
	m.each(func(weight, element int) { data[element] = T(weights[weight]) })
}

var errMerged = errors.New("gorgonia keeps giving two nodes one hash")

// attempts bounds the layouts that are tried. Each has other names, and so other hashes.
const attempts = 32

func newLayout[T float32 | float64](f *Func, lanes, attempt int, derived bool) (*layout, error) {
	if lanes < 2 { // gorgonia takes a 1×1 matrix for a scalar
		return nil, fmt.Errorf("a machine needs two lanes or more, not %d", lanes)
	}
	l := &layout{Graph: newGraph(tensor.New(tensor.WithBacking([]T{0})).Dtype(), lanes), args: make([]Expr, f.Args), fixed: map[matrix]*lane.Table{}}
	l.named, l.derived = attempt, derived
	for i := 1; i < f.Args; i++ {
		l.args[i] = l.Input(f.Nodes[i].Size)
	}
	if derived {
		l.live = l.Input(1)
	}
	values := append(slices.Clone(l.args), make([]Expr, len(f.Nodes)-f.Args)...)
	value := func(at int) Expr {
		if at == lane.WeightsPort && values[at].node == nil {
			values[at] = l.pick(upTo(f.Nodes[at].Size))
		}
		return values[at]
	}
	for i := f.Args; i < len(f.Nodes); i++ {
		switch n := f.Nodes[i]; {
		case n.Kind == KindGather && slices.Equal(n.Operands, []int{lane.WeightsPort}):
			values[i] = l.pick(n.Index)
		case n.Kind != KindNetwork:
			values[i] = n.build(value)
		case n.Table != nil:
			values[i] = l.fixedNetwork(*n.Operation, value(n.Operands[0]))
		case n.Operands[0] != lane.WeightsPort:
			return nil, errors.New("a network's weights must be in the function's first argument")
		default:
			values[i] = l.network(*n.Operation, value(n.Operands[1]))
		}
	}
	result := value(f.Result)
	l.result = result.node
	return l, result.Err()
}

func upTo(size int) []int32 {
	index := make([]int32, size)
	for i := range index {
		index[i] = int32(i)
	}
	return index
}

func (l *layout) pick(index []int32) Expr {
	x := l.Input(len(index))
	if x.Size() > 0 {
		l.picks = append(l.picks, pick{x.node.ref, index})
	}
	return x
}

// spoilage is 0, or NaN if an input is not finite. gonum's products skip a weight of 0, which would hide that.
func spoilage(inputs Expr) Expr { return Detach(inputs.Mul(0).Sum()) }

// fixedNetwork loses no lane itself. Where it is spoiled, so are its slopes.
func (l *layout) fixedNetwork(o Operation, inputs Expr) Expr {
	return l.products(o, inputs).Add(inputs.Mul(spoilage(inputs)).Sum())
}

func (l *layout) network(o Operation, inputs Expr) Expr {
	if l.derived {
		inputs = l.live.Select(inputs, 0)
	}
	outputs := l.products(o, inputs).Add(spoilage(inputs))
	if outputs.Err() == nil {
		l.outputs = append(l.outputs, outputs.node.ref)
	}
	return outputs
}

func (l *layout) products(o Operation, inputs Expr) Expr {
	units := []Expr{inputs}
	for i, layer := range o.Network.Layers() {
		z := l.multiply(o, layer, Concat(units[i], Vector(1)))
		slope := z.Clip(0, 1)
		units = append(units, slope.Mul(z.Sub(slope.Div(2))))
	}
	return l.multiply(o, o.Network.Last(), Concat(units...))
}

func (l *layout) multiply(o Operation, layer lane.Layer, x Expr) Expr {
	rows, cols := max(layer.Rows, 2), max(layer.Stride, 2)
	if x = Concat(x, Zeros(cols-layer.Stride)); x.Err() != nil {
		return x
	}
	layer.First += o.First
	factors := []*gorgonia.Node{l.newMatrix(l.page(), rows, cols), l.local(x.node)}
	product, err := gorgonia.Mul(factors[0], factors[1])
	if err != nil {
		return Fail(err)
	}
	if !slices.Equal(operandsOf(product), factors) {
		return Fail(errMerged)
	}
	if m := (matrix{layer, factors[0]}); o.Table != nil {
		l.fixed[m] = o.Table
	} else {
		l.matrices = append(l.matrices, m)
	}
	return Expr{node: &node{graph: l.Graph, ref: product, size: rows}}.Slice(0, layer.Rows)
}

// countNodes fails where two nodes have one hash: gorgonia's compiler takes them to be one.
func (g *Graph) countNodes() (count int, err error) {
	for _, p := range g.pages {
		seen := map[uint32]bool{}
		for _, ref := range p.AllNodes() {
			if seen[ref.Hashcode()] {
				return 0, errMerged
			}
			seen[ref.Hashcode()] = true
		}
		count += len(seen)
	}
	return count, nil
}
