package kernels

import (
	"embed"
	"fmt"
	"strings"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

//go:embed *.cu
var sources embed.FS

func source(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		data, _ := sources.ReadFile(name + ".cu") // embedded, and no kernel compiles without it
		fmt.Fprintf(&text, "%s\n", data)
	}
	return text.String()
}

func head(precision engine.Precision) string {
	return "typedef " + scalarOf(precision).name + " real;\n\n" + source("piece")
}

// Sums is the source of the kernels that sum any program's rows and gradients.
func Sums(precision engine.Precision) string { return head(precision) + source("reduce") }

// Source is the program's kernel, in CUDA C++17 that needs no headers.
func (l *Layout) Source() string {
	text := head(l.Precision) + l.sizes() + source("ops", "group", "noise", "network", "loop")
	dialect := scalarOf(l.Precision).dialect()
	dialect.Lookup = func(table *lane.Table, place string) string {
		return fmt.Sprintf("lookup(tables + %d, %d, %s)", l.tableAt[table.Digest], len(table.Values)-1, place)
	}
	names := []string{"start", "step", "finish", "seed", "back"}
	for i, part := range l.Program.Parts() {
		text += l.cudaFunction(dialect, names[i], part) + "\n"
	}
	if l.Program.Reverse != nil {
		return text + source("lane", "gradient")
	}
	return text + source("lane", "rollout")
}

func (l *Layout) sizes() string {
	p, notes := l.Program, 0
	if p.Reverse != nil {
		notes = p.Reverse.Notes
	}
	return fmt.Sprintf(`constexpr int PARAMS = %d, CARRY = %d, WIDTH = %d, WEIGHTS = %d, NOTES = %d, STEP_LENGTH = %d;
constexpr int START_UNIFORMS = %d, START_NORMALS = %d, STEP_UNIFORMS = %d, STEP_NORMALS = %d;
constexpr int GROUP = %d, THREADS = %d, PITCH = %d, UNITS = %d;
constexpr bool ENDS = %t, IN_STEP = %t, UNITS_SHARED = %t, RECENT_SHARED = %t, PARAMS_SHARED = %t, PARAMS_IN_REGISTERS = %t;

`, p.Params(), p.Carry(), p.Width(), l.Weights, notes, p.Step.Size(),
		p.Start.Ports[engine.PortUniforms], p.Start.Ports[engine.PortNormals],
		p.Step.Ports[engine.PortUniforms], p.Step.Ports[engine.PortNormals],
		l.Lanes, l.Threads, pitch, l.units, p.Ends, l.inStep, l.UnitsShared, l.recentShared, l.paramsShared, l.paramsInRegisters)
}

const (
	cudaParameters = "const real *carry, real index, const real *uniforms, const real *normals, const real *adjoint, real *out, u64 stride"
	cudaArguments  = "carry, index, uniforms, normals, adjoint, out, stride"
	alignedParams  = "  params = (const real *)__builtin_assume_aligned(params, 16);\n"
)

// cudaFunction prints a part as a function that writes output i to out[i * stride].
func (l *Layout) cudaFunction(dialect *lane.Dialect, name string, part *lane.Program) string {
	segments, slots := split(part)
	firstUnit, _ := placeUnits(part)
	var functions, body strings.Builder
	for i, s := range segments {
		switch {
		case s.call != noCall && part.Code[s.call].Loop != nil:
			turns, statements := l.cudaLoop(dialect, fmt.Sprint(name, i), s, &part.Code[s.call])
			functions.WriteString(turns)
			fmt.Fprintf(&body, "  if (has_lane()) {\n%s  }\n", statements)
		case s.call != noCall:
			fmt.Fprintf(&body, "  {\n%s  }\n", l.cudaCall(dialect, s, &part.Code[s.call], firstUnit[s.call]))
		case isLong(part):
			fmt.Fprintf(&functions, "__device__ __noinline__ void %s%d(const real *params, const real *tables, %s, real *live) {\n%s%s}\n",
				name, i, cudaParameters, alignedParams, cudaOperations(dialect, s))
			fmt.Fprintf(&body, "  if (has_lane()) %s%d(params, tables, %s, live);\n", name, i, cudaArguments)
		default:
			fmt.Fprintf(&body, "  if (has_lane()) {\n%s  }\n", cudaOperations(dialect, s))
		}
	}
	return fmt.Sprintf("%sINLINE void %s(const Group &group, %s) {\n  const real *params = group.params, *tables = group.tables;\n%s  real live[%d];\n%s}\n",
		&functions, name, cudaParameters, alignedParams, max(slots, 1), &body)
}

func cudaOperations(dialect *lane.Dialect, s segment) string {
	statements, values := dialect.Print(&s.Program, "v")
	return statements + cudaStores(s, func(i int) string { return values[i] })
}

func (l *Layout) cudaCall(dialect *lane.Dialect, s segment, in *lane.Instr, firstUnit int) string {
	_, given := dialect.Print(&s.Program, "")
	first := in.Call.First
	if in.IsFixed() {
		first = l.tableAt[in.Call.Fixed.Digest]
	}
	shape := fmt.Sprintf("%t, %d, %d, %d", in.IsFixed(), first, firstUnit, in.Call.Inputs)
	for _, m := range append([]lane.Layer{in.Call.Last()}, in.Call.Layers()...) {
		shape += fmt.Sprintf(", Layer<%d, %d, %d, %d, %d, %d>", m.Rows, m.Columns, m.First, m.Stride, m.From, m.To)
	}
	return fmt.Sprintf("  const real given[] = {%s};\n  real results[%d];\n  Network<%s>::%v(group, given, results);\n  if (has_lane()) {\n%s  }\n",
		strings.Join(given, ", "), in.Results(), shape, in.Op, cudaStores(s, resultOf))
}

func resultOf(i int) string { return fmt.Sprintf("results[%d]", i) }

func cudaStores(s segment, value func(int) string) string {
	var text strings.Builder
	for _, to := range s.stores {
		if to.live {
			fmt.Fprintf(&text, "  live[%d] = %s;\n", to.index, value(to.from))
		} else {
			fmt.Fprintf(&text, "  out[%d * stride] = %s;\n", to.index, value(to.from))
		}
	}
	return text.String()
}
