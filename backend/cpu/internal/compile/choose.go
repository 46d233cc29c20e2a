package compile

import (
	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

var unaryOps = map[lane.Op]code.Op{lane.Neg: code.Neg, lane.Abs: code.Abs, lane.Sqrt: code.Sqrt, lane.Floor: code.Floor}

// binaryOps gives the op for the first operand in the accumulator, and that for the second.
var binaryOps = map[lane.Op][2]code.Op{
	lane.Add: {code.Add, code.Add}, lane.Sub: {code.Sub, code.SubFrom},
	lane.Mul: {code.Mul, code.Mul}, lane.Div: {code.Div, code.DivInto},
	lane.Min: {code.Min, code.Min}, lane.Max: {code.Max, code.Max},
	lane.Less: {code.Less, code.Greater}, lane.LessEq: {code.LessEq, code.GreaterEq}, lane.Equal: {code.Equal, code.Equal},
}

// compute chooses the instructions that leave in's value in the accumulator.
func (l *lowering) compute(in *lane.Instr) {
	x, y, z := in.Args[0], in.Args[1], in.Args[2]
	switch {
	case in.Op.Arity() == 1:
		l.apply(unaryOps[in.Op], x, nothing, nothing)
	case isSquare(in):
		l.apply(code.Square, x, nothing, nothing)
	case in.Op == lane.Select:
		l.choose(x, y, z)
	case in.Op == lane.Add && l.fusable(y):
		l.fuse(code.AddProduct, code.MulAdd, x, y)
	case in.Op == lane.Add && l.fusable(x):
		l.fuse(code.AddProduct, code.MulAdd, y, x)
	case in.Op == lane.Sub && l.fusable(y):
		l.fuse(code.SubProduct, code.MulSubFrom, x, y)
	case in.Op == lane.Mul && l.free(x) && l.free(y) && l.held != x && l.held != y:
		x, y = l.factors(x, y)
		l.apply(code.Product, nothing, x, y)
	case l.leads(x, y):
		l.apply(binaryOps[in.Op][0], x, y, nothing)
	default:
		l.apply(binaryOps[in.Op][1], y, x, nothing)
	}
}

// leads reports whether x, rather than y, should go through the accumulator. Of two expressions the
// deeper is computed first and set aside, which keeps few slots in use.
func (l *lowering) leads(x, y lane.Ref) bool {
	switch {
	case l.free(x) != l.free(y):
		return l.free(y)
	case !l.free(x):
		return l.facts[x].depth < l.facts[y].depth
	case l.held == x || l.held == y:
		return l.held == x
	default:
		return l.facts[x].varying && (!l.facts[y].varying || !l.placed(x) || l.placed(y))
	}
}

func (l *lowering) fusable(v lane.Ref) bool {
	return l.source[v].Op == lane.Mul && !l.free(v) && !isSquare(&l.source[v])
}

// factors orders two factors as the products take them: a view first, a cell second.
func (l *lowering) factors(a, b lane.Ref) (lane.Ref, lane.Ref) {
	if !l.facts[a].varying || l.facts[b].view != code.None {
		return b, a
	}
	return a, b
}

// fuse adds a product to x, or subtracts it. The accumulator takes x for onSum, a factor for onFactor.
func (l *lowering) fuse(onSum, onFactor code.Op, x, product lane.Ref) {
	a, b := l.factors(l.source[product].Args[0], l.source[product].Args[1])
	if l.free(a) && l.free(b) {
		l.apply(onSum, x, a, b)
		return
	}
	if !l.leads(a, b) {
		a, b = b, a
	}
	if !l.free(x) {
		l.inSlot(x)
	}
	l.apply(onFactor, a, b, x)
}

func (l *lowering) choose(condition, then, otherwise lane.Ref) {
	switch {
	case !l.free(then):
		l.apply(code.KeepIf, then, condition, otherwise)
	case !l.free(otherwise):
		l.apply(code.ReplaceIf, otherwise, condition, then)
	default:
		l.apply(code.Select, condition, then, otherwise)
	}
}
