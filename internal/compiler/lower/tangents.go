package lower

import (
	"errors"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Tangents gives a function's value, and then its derivative along each of some directions. The program has a port for each
// argument, and then one for each direction, which holds a change of all the arguments. The function calls no network.
func Tangents(f *graph.Func, directions int) (*lane.Program, error) {
	source, err := emit(f, maxInstructions, true)
	if err != nil {
		return nil, err
	}
	if len(source.Calls()) > 0 {
		return nil, errors.New("a network has no derivative along a direction")
	}
	firsts, width := make([]int, f.Args), 0
	for i, size := range source.Ports {
		firsts[i], width = width, width+size
	}
	b := lane.NewBuilder(append(slices.Clone(source.Ports), slices.Repeat([]int{width}, directions)...)...)
	outputs := carryForward(b, source, directions, b.Input, func(direction, port, index int) lane.Ref {
		return b.Input(f.Args+direction, firsts[port]+index)
	})
	return b.Finish(outputs...), checkLength(b.Len(), maxInstructions)
}

// carryForward inlines a program, and returns its outputs and then their tangents. Each rule is linear in what it is
// given, so it takes a tangent forward just as it takes an adjoint back.
func carryForward(b *lane.Builder, source *lane.Program, directions int, input func(port, index int) lane.Ref, tangent func(direction, port, index int) lane.Ref) []lane.Ref {
	values, zero := b.Inline(source, input), b.Const(0)
	value := func(at lane.Ref) term { return term{b, values[at]} }
	tangents := make([][]lane.Ref, directions)
	for d := range tangents {
		tangents[d] = slices.Repeat([]lane.Ref{zero}, len(source.Code))
	}
	ofLoops := map[lane.Ref][]lane.Ref{}
	for i := range source.Code {
		in := &source.Code[i]
		if in.Loop != nil {
			ofLoops[lane.Ref(i)] = widenLoop(b, in.Loop, values, tangents)
		}
		for d, of := range tangents {
			switch {
			case in.Op == lane.Input:
				of[i] = tangent(d, int(in.Port), int(in.Index))
			case in.Op == lane.Element:
				of[i] = ofLoops[in.Args[0]][(d+1)*source.Code[in.Args[0]].Results()+int(in.Index)]
			case rules[in.Op] != nil:
				for j, operand := range in.Operands() {
					if of[operand] == zero {
						continue
					}
					if share := rules[in.Op](term{b, of[operand]}, value(lane.Ref(i)), value(in.Args[0]), value(in.Args[1]))[j]; share.b != nil {
						of[i] = b.Apply(lane.Add, of[i], share.ref)
					}
				}
			}
		}
	}
	return withTangents(source.Outputs, values, tangents)
}

func withTangents(places, values []lane.Ref, tangents [][]lane.Ref) (all []lane.Ref) {
	for _, of := range append([][]lane.Ref{values}, tangents...) {
		for _, place := range places {
			all = append(all, of[place])
		}
	}
	return all
}

// widenLoop runs a loop again, with the tangents behind its state and behind its fixed values.
func widenLoop(b *lane.Builder, loop *lane.Loop, values []lane.Ref, tangents [][]lane.Ref) []lane.Ref {
	state, fixed := withTangents(loop.Port(lane.LoopState), values, tangents), withTangents(loop.Port(lane.LoopFixed), values, tangents)
	inner, input := b.Inside(fixed, len(state), len(fixed))
	body := inner.Finish(carryForward(inner, loop.Body, len(tangents), input, func(direction, port, index int) lane.Ref {
		return input(port, (direction+1)*loop.Body.Ports[port]+index)
	})...)
	return b.Repeat(values[loop.Operands[0]], body, loop.Stops, state, fixed)
}
