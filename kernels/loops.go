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

// keptTurns is how many of a loop's states the way back holds at once.
func keptTurns(l *lane.Loop) int {
	const fewest, most, numbers = 4, 32, 512
	turns := min(max(numbers/len(l.Body.Outputs), fewest), most)
	if !l.Stops && l.Usual >= 1 {
		return min(turns, int(l.Usual))
	}
	return turns
}

// KeptNumbers is how many a program's loops hold in local memory on the way back, at most.
func KeptNumbers(p *engine.Program) (numbers int) {
	for _, part := range p.Parts() {
		for in := range part.All {
			if in.Op == lane.Unwind {
				numbers += keptTurns(in.Loop) * len(in.Loop.Body.Outputs)
			}
		}
	}
	return numbers
}

// cudaLoop prints the functions of a loop's programs, and the statements that run it.
func (l *Layout) cudaLoop(dialect *lane.Dialect, name string, s segment, in *lane.Instr) (functions, statements string) {
	_, given := dialect.Print(&s.Program, "")
	state := len(in.Loop.Body.Outputs)
	functions = l.cudaFunction(dialect, name+"_turn", asPart(in.Loop.Body))
	shape := fmt.Sprintf("%d, %t", state, in.Loop.Stops)
	turns := fmt.Sprintf("[&](const real *state, real *next) { %s_turn(group, state, 0, given + %d, nullptr, nullptr, next, 1); }", name, 1+state)
	if in.Op == lane.Unwind {
		functions += l.cudaFunction(dialect, name+"_back", asPart(in.Loop.Back))
		shape += fmt.Sprintf(", %d, %d, %d", len(in.Loop.Port(lane.LoopFixed)), in.Results(), keptTurns(in.Loop))
		turns += fmt.Sprintf(",\n    [&](const real *state, const real *last, real *next) { %s_back(group, state, 0, given + %d, nullptr, last, next, 1); }", name, 1+state)
	}
	return functions, fmt.Sprintf("  const real given[] = {%s};\n  real results[%d];\n  %v<%s>(given, results, %s);\n%s",
		strings.Join(given, ", "), in.Results(), in.Op, shape, turns, cudaStores(s, resultOf))
}
