package graph

import (
	"math"
	"slices"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// This file makes our ops differentiable by gorgonia. It is the check on the compiler's rules, so it
// must share no code with them.

// nativeSlope holds the ops whose derivatives are gorgonia's, as are those of matrix products. Its
// others let the NaN of a branch not taken through, and are infinite at the root of 0.
var nativeSlope = map[lane.Op]bool{lane.Neg: true, lane.Add: true, lane.Sub: true}

// slope is an op's partial derivative at its operands a and b. Only OneWay's depends on the adjoint g.
type slope func(a, b, g float64) float64

func one(_, _, _ float64) float64      { return 1 }
func minusOne(_, _, _ float64) float64 { return -1 }

func when(holds bool, value float64) float64 {
	if holds {
		return value
	}
	return 0
}

// slopes has one for each operand that the result follows. The first operand wins a tie, and a slope
// that has no value at a point is 0 there.
var slopes = map[lane.Op][3]slope{
	lane.Abs:  {func(a, _, _ float64) float64 { return when(a > 0, 1) - when(a < 0, 1) }},
	lane.Sqrt: {func(a, _, _ float64) float64 { return when(a > 0, 0.5/math.Sqrt(a)) }},
	lane.Exp:  {func(a, _, _ float64) float64 { return math.Exp(a) }},
	lane.Log:  {func(a, _, _ float64) float64 { return 1 / a }},
	lane.Sin:  {func(a, _, _ float64) float64 { return math.Cos(a) }},
	lane.Cos:  {func(a, _, _ float64) float64 { return -math.Sin(a) }},
	lane.Tanh: {func(a, _, _ float64) float64 { return math.Pow(math.Cosh(a), -2) }},
	lane.Neg:  {minusOne}, // these three serve where gorgonia does not reach, as in a loop
	lane.Add:  {one, one},
	lane.Sub:  {one, minusOne},
	lane.Mul:  {func(_, b, _ float64) float64 { return b }, func(a, _, _ float64) float64 { return a }},
	lane.Div:  {func(_, b, _ float64) float64 { return 1 / b }, func(a, b, _ float64) float64 { return -a / b / b }},
	lane.Pow: {
		func(a, b, _ float64) float64 { return when(b != 0 && (a != 0 || b == 1), b*math.Pow(a, b-1)) },
		func(a, b, _ float64) float64 { return when(a > 0, math.Pow(a, b)*math.Log(a)) },
	},
	lane.Atan2: {
		func(a, b, _ float64) float64 { return when(a != 0 || b != 0, b/(a*a+b*b)) },
		func(a, b, _ float64) float64 { return when(a != 0 || b != 0, -a/(a*a+b*b)) },
	},
	lane.Min:    {func(a, b, _ float64) float64 { return when(a <= b, 1) }, func(a, b, _ float64) float64 { return 1 - when(a <= b, 1) }},
	lane.Max:    {func(a, b, _ float64) float64 { return when(a >= b, 1) }, func(a, b, _ float64) float64 { return 1 - when(a >= b, 1) }},
	lane.Select: {nil, func(a, _, _ float64) float64 { return when(a != 0, 1) }, func(a, _, _ float64) float64 { return when(a == 0, 1) }},
	lane.Slope:  {nil, one},
	lane.OneWay: {func(_, side, g float64) float64 { return 1 - when(g*side < 0, 1) }},
}

// chain is an operand's share of the adjoint g. An adjoint of 0 gives none even at NaN, and an op that
// merely routes its adjoint gives none of it, whatever it is, to the other side.
func chain(laneOp lane.Op, operand int, a, b, g float64) float64 {
	if g == 0 {
		return 0
	}
	s := slopes[laneOp][operand](a, b, g)
	routes := laneOp == lane.Min || laneOp == lane.Max || laneOp == lane.Select || laneOp == lane.OneWay || laneOp == lane.Sqrt
	return when(s != 0 || !routes, g*s)
}

// DiffWRT says which operands the result follows.
func (o *op) DiffWRT(operands int) []bool {
	follows := make([]bool, operands)
	for i := range follows {
		follows[i] = o.Kind == KindGather || o.Kind == KindReduce || o.Kind == KindLoop || o.Kind == KindMap && slopes[o.Op][i] != nil
	}
	return follows
}

// SymDiff adds a node for each operand's share of the adjoint.
func (o *op) SymDiff(operands gorgonia.Nodes, _, adjoint *gorgonia.Node) (shares gorgonia.Nodes, err error) {
	shares, read := make(gorgonia.Nodes, len(operands)), gorgonia.Nodes{adjoint}
	if o.Kind != KindGather {
		read = append(read, operands[:min(len(operands), 2)]...)
	}
	first := 0
	for i, follows := range o.DiffWRT(len(operands)) {
		size := operands[i].Shape()[0]
		if follows {
			s := &share{op: op{Operation{Size: size}, len(read)}, of: o, operand: i, first: first}
			if shares[i], err = gorgonia.ApplyOp(s, slices.Clone(read)...); err != nil {
				return nil, err
			}
		}
		first += size
	}
	return shares, nil
}

// share is what an op adds to one operand's adjoint. It reads the op's adjoint, and then up to two of its operands.
type share struct {
	op
	of      *op
	operand int
	first   int // the operand's place among all of them, laid end to end
}

func (s *share) String() string { return "share of " + s.of.String() }

func (s *share) Do(read ...gorgonia.Value) (gorgonia.Value, error) {
	if read[0].Dtype() == tensor.Float32 {
		return do(s, read, evaluateShare[float32]), nil
	}
	return do(s, read, evaluateShare[float64]), nil
}

func evaluateShare[T float32 | float64](s *share, lanes int, read [][]T) []T {
	out, adjoint := make([]T, s.Size*lanes), read[0]
	switch s.of.Kind {
	case KindGather:
		for i, from := range s.of.Index {
			if to := int(from) - s.first; to >= 0 && to < s.Size {
				addTo(out[to*lanes:], adjoint[i*lanes:][:lanes])
			}
		}
	case KindLoop:
		return unwind(s.of, lanes, adjoint, read[1])
	case KindReduce:
		run := s.Size / s.of.Size
		partial := make([]float64, run)
		for i, g := range adjoint {
			first := i/lanes*run*lanes + i%lanes
			unfold(s.of.Op, float64(g), read[1][first:], out[first:], lanes, partial)
		}
	default:
		a, b := read[1], read[len(read)-1]
		for i, g := range adjoint {
			out[i] = T(chain(s.of.Op, s.operand, float64(a[i]), float64(b[i]), float64(g)))
		}
	}
	return out
}

// unfold takes an adjoint back through a fold of terms that lie a stride apart.
func unfold[T float32 | float64](laneOp lane.Op, g float64, terms, shares []T, stride int, partial []float64) {
	partial[0] = float64(terms[0])
	for k := 1; k < len(partial); k++ {
		partial[k] = laneOp.Eval(partial[k-1], float64(terms[k*stride]), 0)
	}
	for k := len(partial) - 1; k > 0; k-- {
		term := float64(terms[k*stride])
		shares[k*stride], g = T(chain(laneOp, 1, partial[k-1], term, g)), chain(laneOp, 0, partial[k-1], term, g)
	}
	shares[0] = T(g)
}

func addTo[T float32 | float64](sums, terms []T) {
	for i, term := range terms {
		sums[i] += term
	}
}

// inner is the scalar that sums the products of a value's elements and their adjoints'. gorgonia's own
// Sum loses an axis of width 1 on the way back.
type inner struct {
	op
	dtype tensor.Dtype
}

func (*inner) String() string     { return "inner" }
func (*inner) DiffWRT(int) []bool { return []bool{true, false} }

func (o *inner) Type() hm.Type {
	return hm.NewFnType(hm.TypeVariable('a'), hm.TypeVariable('a'), o.dtype)
}

func (*inner) InferShape(...gorgonia.DimSizer) (tensor.Shape, error) {
	return tensor.ScalarShape(), nil
}

func (o *inner) Do(factors ...gorgonia.Value) (gorgonia.Value, error) {
	if o.dtype == tensor.Float32 {
		return gorgonia.NewF32(sumProducts[float32](factors)), nil
	}
	return gorgonia.NewF64(sumProducts[float64](factors)), nil
}

func sumProducts[T float32 | float64](factors []gorgonia.Value) (sum T) {
	right := factors[1].Data().([]T)
	for i, left := range factors[0].Data().([]T) {
		sum += left * right[i]
	}
	return sum
}

func (*inner) SymDiff(factors gorgonia.Nodes, _, adjoint *gorgonia.Node) (gorgonia.Nodes, error) {
	scaled, err := gorgonia.HadamardProd(factors[1], adjoint)
	return gorgonia.Nodes{scaled, nil}, err
}
