package export

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

var onnxOps = [lane.NumOps]string{
	lane.Neg: "Neg", lane.Abs: "Abs", lane.Sqrt: "Sqrt", lane.Exp: "Exp", lane.Log: "Log", lane.Sin: "Sin", lane.Tanh: "Tanh",
	lane.Add: "Add", lane.Sub: "Sub", lane.Mul: "Mul", lane.Div: "Div", lane.Pow: "Pow",
	lane.Cos: "Cos", lane.Floor: "Floor", lane.Less: "Less", lane.LessEq: "LessOrEqual", lane.Equal: "Equal",
}

// apply is a lane op on tensors of reals. It builds from other ops those that ONNX lacks, that
// onnxruntime lacks in float64, and those whose answer to NaN is left to the runtime.
func (g *onnxGraph) apply(op lane.Op, x ...tensor) tensor {
	if g.real == onnxFloat && (op == lane.Cos || op == lane.Floor) {
		return g.node(onnxOps[op], x...)
	}
	switch op {
	case lane.Cos:
		half := g.node("Sin", g.node("Mul", x[0], g.reals(0.5)))
		return g.node("Sub", g.reals(1), g.node("Mul", half, g.node("Add", half, half)))
	case lane.Floor:
		nearest := g.node("Round", x[0])
		return g.node("Sub", nearest, g.apply(lane.Less, x[0], nearest))
	case lane.Atan2:
		return g.atan2(x[0], x[1])
	case lane.Min:
		return g.ordered(x[0], x[1], x[0], x[1])
	case lane.Max:
		return g.ordered(x[0], x[1], x[1], x[0])
	case lane.Less, lane.LessEq, lane.Equal:
		return g.cast(g.node(onnxOps[op], x...), g.real)
	case lane.Select:
		return g.node("Where", g.node("Equal", x[0], g.reals(0)), x[2], x[1])
	default:
		return g.node(onnxOps[op], x...)
	}
}

// lookup is lane.Table.At. Casting rounds a place down.
func (g *onnxGraph) lookup(table *lane.Table, place tensor) tensor {
	if g.tables[table.Digest] == "" {
		g.tables[table.Digest] = g.reals(table.Values...)
	}
	first, last := g.reals(0), g.reals(float64(len(table.Values)-1))
	held := g.node("Where", g.node("Less", first, place), g.node("Where", g.node("Less", place, last), place, last), first)
	return g.along(0, "Gather", g.tables[table.Digest], g.cast(held, onnxInt64))
}

// clip keeps a NaN.
func (g *onnxGraph) clip(x, low, high tensor) tensor {
	return g.node("Where", g.node("Less", x, low), low, g.node("Where", g.node("Less", high, x), high, x))
}

// ordered is below where a < b, otherwise where a ≥ b, and NaN where either is NaN.
func (g *onnxGraph) ordered(a, b, below, otherwise tensor) tensor {
	return g.node("Where", g.node("Less", a, b), below, g.node("Where", g.node("LessOrEqual", b, a), otherwise, g.reals(math.NaN())))
}

// negative holds for -0 too.
func (g *onnxGraph) negative(x tensor) tensor {
	return g.node("Less", g.node("Add", x, g.node("Div", g.reals(1), x)), g.reals(0))
}

// atan2 refines float32's arctangent by one of Newton's steps, and then finds the quadrant.
func (g *onnxGraph) atan2(y, x tensor) tensor {
	const steepest = 1e30
	rise, run := g.node("Abs", y), g.node("Abs", x)
	// Where the two are equal, dividing would fail for zeros and for infinities.
	slope := g.node("Where", g.node("Equal", rise, run), g.apply(lane.Less, g.reals(0), rise), g.node("Div", rise, run))
	slope = g.apply(lane.Min, slope, g.reals(steepest))
	angle := g.cast(g.node("Atan", g.cast(slope, onnxFloat)), g.real)
	sin, cos := g.node("Sin", angle), g.apply(lane.Cos, angle)
	miss := g.node("Div", g.node("Sub", g.node("Mul", slope, cos), sin), g.node("Add", g.node("Mul", slope, sin), cos))
	angle = g.node("Add", angle, miss)
	angle = g.node("Where", g.negative(x), g.node("Sub", g.reals(math.Pi), angle), angle)
	return g.node("Mul", angle, g.node("Where", g.negative(y), g.reals(-1), g.reals(1)))
}
