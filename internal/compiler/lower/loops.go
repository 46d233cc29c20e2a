package lower

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// unwind takes the adjoints of a loop's results back to its operands. The way back carries the
// state's adjoint, and the sum so far of each fixed value's.
func (s *sweep) unwind(at lane.Ref, loop *lane.Loop) {
	if s.elements[at] == nil {
		return
	}
	if s.sloped == nil { // in a loop's program, these ports are the state and the fixed values
		s.sloped = s.source.Reads(engine.PortParams, engine.PortCarry)
	}
	state, fixed := loop.Port(lane.LoopState), loop.Port(lane.LoopFixed)
	var summed []int
	for i, operand := range fixed {
		if s.sloped[operand] {
			summed = append(summed, i)
		}
	}
	b, input := s.b.Inside(s.refs(fixed), len(state), len(fixed), len(state)+len(summed))
	turn := newSweep(b, loop.Body, input)
	for i, out := range loop.Body.Outputs {
		turn.give(out, term{b, b.Input(lane.LoopAdjoint, i)})
	}
	turn.run()
	next, ofFixed, receivers := turn.adjointsOf(lane.LoopState, len(state)), turn.adjointsOf(lane.LoopFixed, len(fixed)), slices.Clone(state)
	for _, i := range summed {
		next, receivers = append(next, b.Apply(lane.Add, b.Input(lane.LoopAdjoint, len(next)), ofFixed[i])), append(receivers, fixed[i])
	}
	first := slices.Repeat([]lane.Ref{s.b.Const(0)}, len(next))
	for i, g := range s.elements[at] {
		first[i] = g.ref
	}
	for i, g := range s.b.Unwind(s.values[loop.Operands[0]].ref, loop.Body, b.Finish(next...), loop.Stops, s.refs(state), s.refs(fixed), first) {
		s.give(receivers[i], term{s.b, g})
	}
}

// refs says where some of the source's values now are.
func (s *sweep) refs(values []lane.Ref) []lane.Ref {
	refs := make([]lane.Ref, len(values))
	for i, value := range values {
		refs[i] = s.values[value].ref
	}
	return refs
}
