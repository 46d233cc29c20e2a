package kernels

import (
	_ "embed"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

var (
	//go:embed piece.cu
	pieceSource string
	//go:embed ops.cu
	opsSource string
	//go:embed noise.cu
	noiseSource string
	//go:embed rollout.cu
	rolloutSource string
	//go:embed reduce.cu
	reduceSource string
)

// CUDA returns two CUDA C++17 sources that need no headers: the program's rollout kernel, and the
// kernels that sum its rows, which depend on the precision alone. The kernels' names and
// arguments are private to the cuda backend.
func CUDA(p *engine.Program, precision engine.Precision) (rollout, reduce string) {
	scalar := cudaScalar{name: "double", bits: 64}
	if precision == engine.Float32 {
		scalar = cudaScalar{name: "float", suffix: "f", bits: 32}
	}
	head := "typedef " + scalar.name + " real;\n\n" + pieceSource
	dialect := scalar.dialect()
	return strings.Join([]string{
		head, opsSource, noiseSource, cudaSizes(p),
		cudaFunction(dialect, "start", p.Start),
		cudaFunction(dialect, "step", p.Step),
		cudaFunction(dialect, "finish", p.Finish),
		rolloutSource,
	}, "\n"), head + "\n" + reduceSource
}

func cudaSizes(p *engine.Program) string {
	stepParams := 0
	for _, in := range p.Step.Code {
		if in.Op == lane.Input && in.Port == engine.PortParams {
			stepParams++
		}
	}
	return fmt.Sprintf(`constexpr int PARAMS = %d, CARRY = %d, WIDTH = %d;
constexpr int START_UNIFORMS = %d, START_NORMALS = %d, STEP_UNIFORMS = %d, STEP_NORMALS = %d;
constexpr int STEP_PARAMS = %d, STEP_LENGTH = %d;
`, p.Params(), p.Carry(), p.Width(),
		p.Start.Ports[engine.PortUniforms], p.Start.Ports[engine.PortNormals],
		p.Step.Ports[engine.PortUniforms], p.Step.Ports[engine.PortNormals],
		stepParams, len(p.Step.Code))
}

const (
	cudaParameters = "const real *params, const real *carry, real index, const real *uniforms, const real *normals, real *out, u64 stride"
	cudaArguments  = "params, carry, index, uniforms, normals, out, stride"
)

// cudaFunction prints a part as a function that writes output i to out[i * stride].
func cudaFunction(dialect *lane.Dialect, name string, part *lane.Program) string {
	segments, slots := split(part)
	if len(segments) == 1 {
		return fmt.Sprintf("INLINE void %s(%s) {\n%s}\n", name, cudaParameters, cudaBody(dialect, segments[0]))
	}
	var functions, calls strings.Builder
	for i, s := range segments {
		fmt.Fprintf(&functions, "__device__ __noinline__ void %s%d(%s, real *live) {\n%s}\n", name, i, cudaParameters, cudaBody(dialect, s))
		fmt.Fprintf(&calls, "  %s%d(%s, live);\n", name, i, cudaArguments)
	}
	return fmt.Sprintf("%sINLINE void %s(%s) {\n  real live[%d];\n%s}\n", &functions, name, cudaParameters, max(slots, 1), &calls)
}

func cudaBody(dialect *lane.Dialect, s segment) string {
	statements, values := dialect.Print(&s.Program, "v")
	var text strings.Builder
	text.WriteString("  params = (const real *)__builtin_assume_aligned(params, 16);\n" + statements)
	for i, to := range s.stores {
		if to.live {
			fmt.Fprintf(&text, "  live[%d] = %s;\n", to.index, values[i])
		} else {
			fmt.Fprintf(&text, "  out[%d * stride] = %s;\n", to.index, values[i])
		}
	}
	return text.String()
}

// cudaScalar is a floating-point type. Its literals and math functions take the suffix.
type cudaScalar struct {
	name, suffix string
	bits         int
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
		engine.PortUniforms: "uniforms", engine.PortNormals: "normals", portLive: "live",
	}
	return fmt.Sprintf("%s[%d]", arrays[port], index)
}
