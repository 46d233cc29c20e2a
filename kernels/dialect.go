package kernels

import (
	"fmt"
	"math"
	"strconv"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// cudaScalar is a floating-point type. Its literals and math functions take the suffix.
type cudaScalar struct {
	name, suffix string
	bits         int
}

func scalarOf(precision engine.Precision) cudaScalar {
	if precision == engine.Float32 {
		return cudaScalar{name: "float", suffix: "f", bits: 32}
	}
	return cudaScalar{name: "double", bits: 64}
}

func (s cudaScalar) dialect() *lane.Dialect {
	unary := func(function string) string { return function + s.suffix + "(%s)" }
	binary := func(function string) string { return function + s.suffix + "(%s, %s)" }
	return &lane.Dialect{
		Assign: "  const real %s = %s;\n",
		Ops: [lane.NumOps]string{
			lane.Neg: "-%s", lane.Abs: unary("fabs"), lane.Sqrt: unary("sqrt"), lane.Floor: unary("floor"),
			lane.Exp: unary("exp"), lane.Log: unary("log"),
			lane.Sin: unary("sin"), lane.Cos: unary("cos"), lane.Tanh: unary("tanh"),
			lane.Add: "%s + %s", lane.Sub: "%s - %s", lane.Mul: "%s * %s", lane.Div: "%s / %s",
			lane.Pow: binary("pow"), lane.Atan2: binary("atan2"),
			lane.Min: "least(%s, %s)", lane.Max: "greatest(%s, %s)",
			lane.Less: "%s < %s", lane.LessEq: "%s <= %s", lane.Equal: "%s == %s",
			lane.Select: "%s != 0 ? %s : %s",
		},
		Const: s.literal,
		Input: cudaInput,
	}
}

func (s cudaScalar) literal(value float64) string {
	if s.bits == 32 {
		value = float64(float32(value))
	}
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return fmt.Sprintf("real(__uint_as_float(%#xu))", math.Float32bits(float32(value)))
	}
	return "(" + strconv.FormatFloat(value, 'e', -1, s.bits) + s.suffix + ")"
}

func cudaInput(port, index int) string {
	if port == engine.PortIndex {
		return "index"
	}
	arrays := [...]string{
		engine.PortParams: "params", engine.PortCarry: "carry",
		engine.PortUniforms: "uniforms", engine.PortNormals: "normals", engine.PortAdjoint: "adjoint", portLive: "live",
	}
	return fmt.Sprintf("%s[%d]", arrays[port], index)
}
