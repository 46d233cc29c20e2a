package graph

import (
	"fmt"
	"hash"
	"hash/fnv"
	"slices"
	"sync"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Kind is how a node's elements come from its operands'.
type Kind int

// The kinds of node.
const (
	// KindInput is an argument of a Func.
	KindInput Kind = iota
	// KindConstant holds Values.
	KindConstant
	// KindMap applies Op to operands of its own size, element by element.
	KindMap
	// KindGather picks elements, by Index, from its operands laid end to end.
	KindGather
	// KindReduce folds Op from the left over each of Size equal runs of its operand.
	KindReduce
	// KindLookup reads Table at each element of its operand.
	KindLookup
	// KindNetwork applies Network to its last operand. The weights are Table, or else from First on in its first operand.
	KindNetwork
	// KindLoop runs Loop. Its operand holds the first state, and then the fixed values.
	KindLoop
)

// Operation describes what a node computes.
type Operation struct {
	Kind    Kind
	Op      lane.Op
	Size    int
	Index   []int32
	Values  []float64
	Table   *lane.Table
	Network lane.Network
	First   int
	Loop    *Loop
}

// op is an Operation as a gorgonia.Op, for those that gorgonia lacks or gets wrong.
type op struct {
	Operation
	arity int
}

type nativeOp func(x []*gorgonia.Node) (*gorgonia.Node, error)

func unary(f func(*gorgonia.Node) (*gorgonia.Node, error)) nativeOp {
	return func(x []*gorgonia.Node) (*gorgonia.Node, error) { return f(x[0]) }
}

func binary(f func(a, b *gorgonia.Node) (*gorgonia.Node, error)) nativeOp {
	return func(x []*gorgonia.Node) (*gorgonia.Node, error) { return f(x[0], x[1]) }
}

func comparison(f func(a, b *gorgonia.Node, asNumber bool) (*gorgonia.Node, error)) nativeOp {
	return func(x []*gorgonia.Node) (*gorgonia.Node, error) { return f(x[0], x[1], true) }
}

// native holds the ops taken from gorgonia. Its division gives +Inf for every x/0, its minimum and
// maximum drop NaN, and its float32 exp, pow, sin and cos go wrong on large operands, so those are ours.
var native = map[lane.Op]nativeOp{
	lane.Neg: unary(gorgonia.Neg), lane.Abs: unary(gorgonia.Abs), lane.Sqrt: unary(gorgonia.Sqrt),
	lane.Log: unary(gorgonia.Log), lane.Tanh: unary(gorgonia.Tanh), lane.Floor: unary(gorgonia.Floor),
	lane.Add: binary(gorgonia.Add), lane.Sub: binary(gorgonia.Sub), lane.Mul: binary(gorgonia.HadamardProd),
	lane.Less: comparison(gorgonia.Lt), lane.LessEq: comparison(gorgonia.Lte), lane.Equal: comparison(gorgonia.Eq),
}

// signature tells gorgonia's ops apart; their types are unexported.
func signature(o gorgonia.Op) string { return fmt.Sprintf("%T %[1]v", o) }

var nativeBySignature = sync.OnceValue(func() map[string]lane.Op {
	table := map[string]lane.Op{}
	for laneOp, build := range native {
		g := New()
		if ref, err := build([]*gorgonia.Node{g.newInput(2), g.newInput(2)}); err == nil {
			table[signature(ref.Op())] = laneOp
		}
	}
	return table
})

func (o *op) addTo(operands []*gorgonia.Node, derived bool) (*gorgonia.Node, error) {
	if build, ok := native[o.Op]; ok && o.Kind == KindMap && (!derived || nativeSlope[o.Op]) {
		return build(operands)
	}
	o.arity = len(operands)
	return gorgonia.ApplyOp(o, operands...)
}

// identify reads what a gorgonia node computes.
func identify(ref *gorgonia.Node) (*op, error) {
	if ours, ok := ref.Op().(*op); ok {
		return ours, nil
	}
	laneOp, ok := nativeBySignature()[signature(ref.Op())]
	if !ok {
		return nil, fmt.Errorf("the compiler does not know gorgonia's op %s", signature(ref.Op()))
	}
	return &op{Operation: Operation{Kind: KindMap, Op: laneOp, Size: ref.Shape()[0]}}, nil
}

func (o *op) same(other *op) bool {
	return o == other || (o.Kind == KindMap || o.Kind == KindReduce) && o.Kind == other.Kind && o.Op == other.Op && o.Size == other.Size
}

func (o *op) Arity() int           { return o.arity }
func (o *op) ReturnsPtr() bool     { return false }
func (o *op) CallsExtern() bool    { return false }
func (o *op) OverwritesInput() int { return -1 }

func (o *op) String() string {
	switch o.Kind {
	case KindGather:
		return "gather"
	case KindReduce:
		return "reduce " + o.Op.String()
	case KindLookup:
		return "lookup"
	case KindNetwork:
		return "network"
	case KindLoop:
		return "loop"
	default:
		return o.Op.String()
	}
}

// WriteHash hashes the op's address: the compiler shares equal work, so gorgonia need not.
func (o *op) WriteHash(h hash.Hash) { fmt.Fprintf(h, "%p", o) }

func (o *op) Hashcode() uint32 {
	h := fnv.New32a()
	o.WriteHash(h)
	return h.Sum32()
}

func (o *op) Type() hm.Type {
	types := make([]hm.Type, o.arity+1)
	for i := range types {
		types[i] = hm.TypeVariable('a')
	}
	return hm.NewFnType(types...)
}

func (o *op) InferShape(operands ...gorgonia.DimSizer) (tensor.Shape, error) {
	lanes, err := operands[0].DimSize(1)
	return tensor.Shape{o.Size, lanes}, err
}

func (o *op) Do(operands ...gorgonia.Value) (gorgonia.Value, error) {
	if operands[0].Dtype() == tensor.Float32 {
		return do(o, operands, evaluate[float32]), nil
	}
	return do(o, operands, evaluate[float64]), nil
}

func do[O any, T float32 | float64](o O, operands []gorgonia.Value, compute func(o O, lanes int, operands [][]T) []T) gorgonia.Value {
	lanes := operands[0].Shape()[1]
	data := make([][]T, len(operands))
	for i, operand := range operands {
		data[i] = operand.Data().([]T)
	}
	out := compute(o, lanes, data)
	return tensor.New(tensor.WithShape(len(out)/lanes, lanes), tensor.WithBacking(out))
}

// evaluate computes an op on operands stored with a row per element and a column per lane.
func evaluate[T float32 | float64](o *op, lanes int, operands [][]T) []T {
	out := make([]T, o.Size*lanes)
	switch o.Kind {
	case KindGather:
		all := operands[0]
		if len(operands) > 1 {
			all = slices.Concat(operands...)
		}
		for i, from := range o.Index {
			copy(out[i*lanes:(i+1)*lanes], all[int(from)*lanes:])
		}
	case KindReduce:
		run := len(operands[0]) / len(out)
		for i := range out {
			column := operands[0][i/lanes*run*lanes+i%lanes:]
			out[i] = column[0]
			for k := 1; k < run; k++ {
				out[i] = T(o.Op.Eval(float64(out[i]), float64(column[k*lanes]), 0))
			}
		}
	case KindLookup:
		for i, place := range operands[0] {
			out[i] = T(o.Table.At(float64(place)))
		}
	case KindNetwork:
		evaluateNetwork(o, operands, out)
	case KindLoop:
		states, _ := statesOf(o, lanes, operands[0])
		copy(out, states[len(states)-1])
	default:
		for i := range out {
			var args [3]float64
			for j, operand := range operands {
				args[j] = float64(operand[i])
			}
			out[i] = T(o.Op.Eval(args[0], args[1], args[2]))
		}
	}
	return out
}
