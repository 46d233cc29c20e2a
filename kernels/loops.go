package kernels

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// asPart moves a loop's program to the ports of a part, so that it prints as one: the state to the
// carry, and the fixed values to the uniforms.
func asPart(p *lane.Program) *lane.Program {
	part := lane.Program{Code: slices.Clone(p.Code), Outputs: p.Outputs}
	for i, in := range part.Code {
		if in.Op == lane.Input {
			part.Code[i].Port = [...]int32{lane.LoopState: engine.PortCarry, lane.LoopFixed: engine.PortUniforms, lane.LoopAdjoint: engine.PortAdjoint}[in.Port]
		}
	}
	return &part
}

// cudaLoop prints the functions of a loop's programs, and the statements that run it.
func cudaLoop(dialect *lane.Dialect, name string, s segment, in *lane.Instr) (functions, statements string) {
	_, given := dialect.Print(&s.Program, "")
	state := len(in.Loop.Body.Outputs)
	functions = cudaFunction(dialect, name+"_turn", asPart(in.Loop.Body))
	shape := fmt.Sprintf("%d, %t", state, in.Loop.Stops)
	turns := fmt.Sprintf("[&](const real *state, real *next) { %s_turn(group, state, 0, given + %d, nullptr, nullptr, next, 1); }", name, 1+state)
	if in.Op == lane.Unwind {
		functions += cudaFunction(dialect, name+"_back", asPart(in.Loop.Back))
		shape += fmt.Sprintf(", %d, %d", len(in.Loop.Port(lane.LoopFixed)), in.Results())
		turns += fmt.Sprintf(",\n    [&](const real *state, const real *last, real *next) { %s_back(group, state, 0, given + %d, nullptr, last, next, 1); }", name, 1+state)
	}
	return functions, fmt.Sprintf("  const real given[] = {%s};\n  real results[%d];\n  %v<%s>(given, results, %s);\n%s",
		strings.Join(given, ", "), in.Results(), in.Op, shape, turns, cudaStores(s, resultOf))
}
