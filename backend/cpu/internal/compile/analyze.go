package compile

import (
	"slices"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// maxDepth bounds the recursion over an expression, and so the operands that wait on it.
const maxDepth = 160

// fact is what the lowering knows about a value before it starts.
type fact struct {
	uses    int32
	depth   int32     // of its expression, down to the last deep value
	varying bool      // it differs between lanes
	timed   bool      // it differs between steps
	kept    bool      // it will have a slot, whoever reads it
	deep    bool      // it is computed ahead of its readers
	view    code.Mode // if not None, reading its operand in this mode gives it
}

// functionOps is the inverse of code.Functions.
var functionOps = func() (ops [lane.NumOps]code.Op) {
	for op, definition := range code.Functions {
		ops[definition] = op
	}
	return ops
}()

func isFunction(op lane.Op) bool {
	return op == lane.Lookup || op < lane.NumOps && functionOps[op] != code.Halt
}

func isSquare(in *lane.Instr) bool { return in.Op == lane.Mul && in.Args[0] == in.Args[1] }

// reads lists an instruction's operands, with that of a square once.
// On the way back, a Forward that the step has run reads the tape instead.
func reads(in *lane.Instr, p pass) []lane.Ref {
	if isRestored(in, p) {
		return nil
	}
	if isSquare(in) {
		return in.Args[:1]
	}
	return in.Operands()
}

// analyze finds how the values that the outputs need are used, and what they depend on. The carry,
// the adjoint, the noise, the networks and the loops vary between lanes, and so do the ports given.
func analyze(p *lane.Program, outputs []lane.Ref, ports []int, withCalls bool, pass pass) []fact {
	varying := p.Reads(append(ports, engine.PortCarry, engine.PortUniforms, engine.PortNormals, engine.PortAdjoint)...)
	for i := range p.Code {
		in := &p.Code[i]
		varying[i] = varying[i] || in.HasElements() || slices.ContainsFunc(in.Operands(), func(arg lane.Ref) bool { return varying[arg] })
	}
	return countUses(p, outputs, varying, p.Reads(engine.PortIndex), withCalls, pass)
}

func countUses(p *lane.Program, outputs []lane.Ref, varying, timed []bool, withCalls bool, pass pass) []fact {
	facts := make([]fact, len(p.Code))
	for i := range p.Code {
		if p.Code[i].Call != nil && withCalls {
			facts[i].uses, facts[i].deep = 1, true
		}
	}
	for _, out := range outputs {
		facts[out].uses++
		facts[out].kept = true
	}
	for i := range slices.Backward(p.Code) {
		facts[i].varying, facts[i].timed = varying[i], timed[i]
		for _, arg := range reads(&p.Code[i], pass) {
			facts[arg].uses += min(facts[i].uses, 1)
		}
	}
	return facts
}

// classify settles which values get slots.
func classify(source []lane.Instr, facts []fact, matrices map[lane.Ref]*rows) {
	inner := make([]bool, len(source))
	for value, r := range matrices {
		facts[value].kept = true
		for _, d := range r {
			for _, partial := range d.partials[:len(d.partials)-1] {
				inner[partial] = true
			}
		}
	}
	for i := range source {
		if facts[i].varying && facts[i].uses > 0 {
			facts[i].classify(&source[i], facts, inner[i])
		}
	}
}

// classify takes an inner value, a partial sum of some rows, to add no depth.
func (f *fact) classify(in *lane.Instr, facts []fact, inner bool) {
	for _, arg := range in.Operands() {
		if !facts[arg].deep {
			f.depth = max(f.depth, facts[arg].depth+1)
		}
	}
	if inner {
		f.depth--
	}
	f.deep = f.deep || in.Loop != nil || !inner && f.depth >= maxDepth
	if !f.kept && !f.deep && facts[in.Args[0]].kept {
		if in.Op == lane.Abs {
			f.view = code.AbsSlot
		} else if isSquare(in) {
			f.view = code.SquaredSlot
		}
	}
	f.kept = f.view == code.None && (f.kept || f.deep || f.uses > 1 || in.Op == lane.Input || in.Op == lane.Element || isFunction(in.Op))
}
