package compile

import (
	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// loopRoom is the most operands of a loop at each depth of nesting.
func loopRoom(room []int, p *lane.Program, depth int) []int {
	for _, in := range p.Code {
		if in.Loop == nil {
			continue
		}
		if len(room) == depth {
			room = append(room, 0)
		}
		room[depth] = max(room[depth], len(in.Loop.Operands))
		for _, part := range in.Loop.Programs() {
			room = loopRoom(room, part, depth+1)
		}
	}
	return room
}

// outside is a value that a loop's programs read: a slot of the loop's own, or a cell.
type outside struct {
	place    operand
	constant lane.Ref
	timed    bool
}

// loop runs a Repeat or an Unwind in the workspace of its depth, and moves its results out.
func (l *lowering) loop(v lane.Ref) {
	source, next := l.source[v].Loop, l.loopSlots[l.depth]
	var ports [][]outside
	for port := range source.Programs()[len(source.Programs())-1].Ports {
		var values []outside
		for _, operand := range source.Port(port) {
			if f := l.facts[operand]; port == lane.LoopFixed && !f.varying {
				values = append(values, outside{l.inCell(operand), l.constant[operand], f.timed})
				continue
			}
			l.gather([]lane.Ref{operand}, next)
			values, next = append(values, outside{place: slot(next)}), next+1
		}
		ports = append(ports, values)
	}
	loop, state := &code.Loop{Stops: source.Stops, Unwinds: source.Back != nil, Size: len(source.Body.Outputs)}, ports[lane.LoopState][0].place
	l.push(instr{op: code.Turns, a: l.inCell(source.Operands[0]), b: operand{region: inTables, n: len(l.loops)}, dst: fixedSlot(state.n)})
	l.loops = append(l.loops, loop)
	l.waiting = append(l.waiting, func() { l.define(&loop.Body, l.lowerTurn(source.Body, ports).into(state.n), nil) })
	results := state.n
	if loop.Unwinds {
		results = ports[lane.LoopAdjoint][0].place.n
		l.waiting = append(l.waiting, func() { l.define(&loop.Back, l.lowerTurn(source.Back, ports).into(results), nil) })
	}
	l.takeResults(v, results)
}

// lowerTurn starts a program of a loop. Its temporaries lie beyond those of the routine that runs it.
func (l *lowering) lowerTurn(p *lane.Program, ports [][]outside) *lowering {
	varying, timed := make([]bool, len(p.Code)), make([]bool, len(p.Code))
	for i, in := range p.Code {
		if varying[i] = true; in.Op == lane.Input {
			varying[i], timed[i] = ports[in.Port][in.Index].place.isSlot(), ports[in.Port][in.Index].timed
		}
	}
	turn := l.newLowering(p, p.Outputs, countUses(p, p.Outputs, varying, timed, false, passPlain), passPlain)
	turn.depth, turn.temporaries = l.depth+1, l.slots
	for i, in := range p.Code {
		if in.Op == lane.Input {
			turn.places[i], turn.constant[i] = ports[in.Port][in.Index].place, ports[in.Port][in.Index].constant
		}
	}
	turn.computeDeep()
	return turn
}
