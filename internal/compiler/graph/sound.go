package graph

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Sound is 1 for each element of the function's value on args, but 0 where that rests on a comparison with NaN, or on
// a choice made by one. It rests on neither a branch that is not taken, nor on a choice between equal values, so
// a decided "and" or "or" is sound. The arguments given as trusted are taken to hold no NaN.
func (f *Func) Sound(trusted []int, args ...Expr) Expr {
	values, nodes := slices.Clone(args), make([]soundness, len(f.Nodes))
	for i, n := range f.Nodes {
		if n.Kind == KindInput {
			nodes[i] = soundness{value: args[i], suspect: !slices.Contains(trusted, i)}
			continue
		}
		operands := make([]soundness, len(n.Operands))
		for j, at := range n.Operands {
			operands[j] = nodes[at]
		}
		values = append(values, n.build(func(at int) Expr { return values[at] }))
		nodes[i] = soundness{values[i], soundOf(n, operands), mayBeNaN(f, n, operands)}
	}
	return nodes[f.Result].flags()
}

// Spoil is x with NaN in each element that is not sound.
func Spoil(x, sound Expr) Expr {
	if values, constant := Values(sound); constant && !slices.Contains(values, 0) {
		return x
	}
	return sound.Select(x, math.NaN())
}

// soundness is what Sound knows of a node.
type soundness struct {
	value   Expr
	sound   Expr // the zero Expr if it always is
	suspect bool // its value may be NaN
}

func (s soundness) doubted() bool { return s.sound != Expr{} }

func (s soundness) flags() Expr {
	if s.doubted() {
		return s.sound
	}
	return Broadcast(Vector(1), s.value.Size())
}

// asOperand is the soundness of a value that is compared or chosen by, and so must be a number.
func (s soundness) asOperand() soundness {
	if s.suspect {
		s.sound = s.flags().Mul(s.value.Equal(s.value))
	}
	return s
}

func soundOf(n Node, operands []soundness) Expr {
	switch {
	case n.Kind != KindMap:
	case n.Op.Marks():
		return operands[0].sound
	case n.Op == lane.Equal && n.Operands[0] == n.Operands[1]: // the test for NaN itself
	case n.Op == lane.Less || n.Op == lane.LessEq || n.Op == lane.Equal:
		operands = []soundness{operands[0].asOperand(), operands[1].asOperand()}
	case n.Op == lane.Select:
		operands[0] = operands[0].asOperand()
	}
	if !slices.ContainsFunc(operands, soundness.doubted) {
		return Expr{}
	}
	flags := make([]Expr, len(operands))
	for i, operand := range operands {
		flags[i] = operand.flags()
	}
	switch {
	case n.Kind == KindGather:
		return apply(n.Operation, flags...)
	case n.Kind == KindReduce:
		return reduce(lane.Min, flags[0], n.Size)
	case n.Kind == KindLoop || n.Kind == KindNetwork:
		return Broadcast(Concat(flags...).Least(), n.Size)
	case len(flags) == 1:
		return flags[0]
	case n.Op == lane.Select:
		alike := flags[1].Mul(flags[2]).Mul(operands[1].value.Equal(operands[2].value))
		return flags[0].Select(operands[0].value.Select(flags[1], flags[2]), alike)
	case n.Op == lane.Mul: // a product of conditions is an "and"
		return flags[0].Select(operands[0].value.Select(flags[1], 1), flags[1].Mul(operands[1].value.Equal(0)))
	default:
		return flags[0].Mul(flags[1])
	}
}

// mayBeNaN also holds for what may overflow, since the difference of two infinities is NaN.
func mayBeNaN(f *Func, n Node, operands []soundness) bool {
	constant := func(operand int) bool { return f.Nodes[n.Operands[operand]].Kind == KindConstant }
	inherited := slices.ContainsFunc(operands, func(s soundness) bool { return s.suspect })
	switch {
	case n.Kind == KindConstant:
		return slices.ContainsFunc(n.Values, math.IsNaN)
	case n.Kind == KindLoop || n.Kind == KindNetwork:
		return true
	case n.Kind != KindMap:
		return inherited
	}
	switch n.Op {
	case lane.Less, lane.LessEq, lane.Equal:
		return false
	case lane.Sqrt, lane.Log, lane.Exp, lane.Pow:
		return true
	case lane.Mul:
		return inherited || !constant(0) && !constant(1)
	case lane.Div:
		return inherited || !constant(1) || slices.Contains(f.Nodes[n.Operands[1]].Values, 0)
	default:
		return inherited
	}
}
