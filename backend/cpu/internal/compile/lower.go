package compile

import (
	"slices"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// nothing is what the accumulator holds when it holds no value of the program.
const nothing lane.Ref = -1

// lowering writes one routine. A value that is read once flows through the accumulator, and never
// touches memory.
type lowering struct {
	*compiler
	pass     pass
	source   []lane.Instr
	outputs  []lane.Ref
	facts    []fact
	matrices map[lane.Ref]*rows
	constant []lane.Ref // where a value that depends on params alone is among the constants
	places   []operand  // where each value is, once it is in memory
	timed    []lane.Ref // the values that must be picked from the clock's tables
	held     lane.Ref   // the value in the accumulator
	list     []instr
	values   int // the next number for a value in memory

	temporaries int      // the first slot of its own
	depth       int      // how many loops it lies within
	waiting     []func() // to compile its loops' programs, once its own slots are settled
}

// lower starts a routine that computes p. The ports given vary between lanes.
func (c *compiler) lower(p *lane.Program, pass pass, ports ...int) *lowering {
	return c.lowerSome(p, p.Outputs, analyze(p, p.Outputs, ports, true, pass), pass)
}

func (c *compiler) newLowering(p *lane.Program, outputs []lane.Ref, facts []fact, pass pass) *lowering {
	l := &lowering{
		compiler: c, source: p.Code, outputs: outputs, pass: pass, facts: facts, held: nothing, values: c.shared, temporaries: c.shared,
		constant: make([]lane.Ref, len(p.Code)), places: make([]operand, len(p.Code)),
	}
	if c.shape.Rows {
		l.matrices = findRows(p.Code, l.facts)
	}
	classify(p.Code, l.facts, l.matrices)
	return l
}

func (c *compiler) lowerSome(p *lane.Program, outputs []lane.Ref, facts []fact, pass pass) *lowering {
	l := c.newLowering(p, outputs, facts, pass)
	for i := range p.Code {
		switch in, f := &p.Code[i], l.facts[i]; {
		case f.uses == 0:
		case f.varying && in.Op == lane.Input:
			l.places[i] = slot(c.slot(in))
		case !f.varying && !f.timed:
			l.constant[i] = l.hoist(in)
		}
	}
	l.computeDeep()
	return l
}

func (l *lowering) computeDeep() {
	for i, f := range l.facts {
		switch {
		case !f.deep:
		case l.source[i].Call != nil:
			l.call(lane.Ref(i))
		case l.source[i].Loop != nil:
			l.loop(lane.Ref(i))
		default:
			l.inSlot(lane.Ref(i))
		}
	}
}

// hoist copies an instruction to the constants.
func (l *lowering) hoist(in *lane.Instr) lane.Ref {
	return l.constants.Copy(in.Renamed(func(arg lane.Ref) lane.Ref { return l.constant[arg] }))
}

func (l *lowering) emit(op code.Op, a, b operand) {
	l.push(instr{op: op, a: a, b: b})
}

func (l *lowering) newValue() operand {
	l.values++
	return slot(l.values - 1)
}

// store copies the accumulator to a new place.
func (l *lowering) store() operand {
	dst := l.newValue()
	l.list = append(l.list, instr{op: code.Store, dst: dst})
	return dst
}

func (l *lowering) placed(v lane.Ref) bool { return l.places[v].mode != code.None }

// free reports whether v can be an operand at no cost of its own.
func (l *lowering) free(v lane.Ref) bool {
	f := &l.facts[v]
	return !f.varying || f.kept || f.view != code.None || l.placed(v)
}

// operand makes v readable in one of the modes, which include Slot. It may lose the accumulator.
func (l *lowering) operand(v lane.Ref, modes []code.Mode) operand {
	switch f := &l.facts[v]; {
	case !f.varying && slices.Contains(modes, code.Cell):
		return l.inCell(v)
	case f.view != code.None && !l.placed(v) && slices.Contains(modes, f.view):
		return operand{mode: f.view, n: l.inSlot(l.source[v].Args[0]).n}
	default:
		return l.inSlot(v)
	}
}

func (l *lowering) inCell(v lane.Ref) operand {
	switch {
	case l.placed(v):
	case l.facts[v].timed:
		l.places[v] = l.newCell(l.constants.Const(0))
		l.timed = append(l.timed, v)
	default:
		l.places[v] = l.newCell(l.constant[v])
	}
	return l.places[v]
}

func (l *lowering) inSlot(v lane.Ref) operand {
	switch in := &l.source[v]; {
	case !l.facts[v].varying:
		l.load(v)
		return l.store()
	case l.placed(v):
	case l.matrices[v] != nil:
		l.multiply(l.matrices[v])
	case in.Op == lane.Lookup:
		place := l.inSlot(in.Args[0])
		l.places[v], l.tables = l.newValue(), append(l.tables, in.Table)
		l.push(instr{op: code.Lookup, a: place, b: operand{region: inTables, n: len(l.tables) - 1}, dst: l.places[v]})
	case isFunction(in.Op):
		var args [2]operand
		for i, arg := range in.Operands() {
			args[i] = l.inSlot(arg)
		}
		l.places[v] = l.newValue()
		l.push(instr{op: functionOps[in.Op], a: args[0], b: args[1], dst: l.places[v]})
	default:
		if l.load(v); !l.placed(v) {
			l.places[v] = l.store()
		}
	}
	return l.places[v]
}

// load brings v to the accumulator.
func (l *lowering) load(v lane.Ref) {
	switch f := &l.facts[v]; {
	case l.held == v:
	case !f.varying || f.view != code.None || l.placed(v) || isFunction(l.source[v].Op) || l.matrices[v] != nil:
		modes, _ := code.Load.Modes()
		l.emit(code.Load, l.operand(v, modes), operand{})
	default:
		if l.compute(&l.source[v]); f.kept {
			l.places[v] = l.store()
		}
	}
	l.held = v
}

// apply runs op with x in the accumulator. Any of x, a and b may be nothing.
func (l *lowering) apply(op code.Op, x, a, b lane.Ref) {
	var first, second operand
	aModes, bModes := op.Modes()
	if a != nothing {
		first = l.operand(a, aModes)
	}
	if b != nothing {
		second = l.operand(b, bModes)
	}
	if x != nothing {
		l.load(x)
	}
	l.emit(op, first, second)
}
