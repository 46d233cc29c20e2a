// Package lift turns a program's constants into params. Programs that differ only in their numbers,
// such as the points of a sweep, then share one compiled kernel, and may share a call.
//
// The numbers have been folded in float64 by then, and a param is rounded just as a constant is.
package lift

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// A sweep must not depend on which numbers happen to be equal, so a constant gets a new param each
// time it is read. A part with more reads than this has one param for each value instead: a stencil
// would repeat too many.
const mostReads = 128

// Program returns p with its constants as further params, and their values.
func Program(p *engine.Program) (general *engine.Program, constants []float64, err error) {
	parts := p.Parts()
	for i, part := range parts {
		l := lifter{first: p.Params() + len(constants)}
		if parts[i] = l.lift(part); len(l.constants) > mostReads {
			l = lifter{first: l.first, byValue: true}
			parts[i] = l.lift(part)
		}
		constants = append(constants, l.constants...)
	}
	for _, part := range parts {
		part.Ports[engine.PortParams] += len(constants)
	}
	general = &engine.Program{Start: parts[0], Step: parts[1], Finish: parts[2], Stats: p.Stats, Products: p.Products, Ends: p.Ends, Precision: p.Precision}
	if p.Reverse != nil {
		general.Reverse = &engine.Reverse{Seed: parts[3], Back: parts[4], Notes: p.Reverse.Notes}
	}
	err = general.Seal()
	general.Key += string(p.Precision)
	return general, constants, err
}

// stays holds for the numbers that shape a program anyway, since the builder simplifies them away.
func stays(value float64) bool {
	return value == 0 || math.Abs(value) == 1 || math.IsInf(value, 0) || math.IsNaN(value)
}

// lifter rewrites one part.
type lifter struct {
	first     int // the param of the first constant
	constants []float64
	byValue   bool

	source *lane.Program
	code   []lane.Instr
	moved  []lane.Ref // where each value of the source now is
}

const nowhere lane.Ref = -1

// lift puts each constant just before its reader, since its old place tells of equal numbers too.
func (l *lifter) lift(part *lane.Program) *lane.Program {
	l.source, l.moved = part, slices.Repeat([]lane.Ref{nowhere}, len(part.Code))
	for i, in := range part.Code {
		if in.Op != lane.Const {
			l.moved[i] = l.add(in.Renamed(l.read))
		}
	}
	outputs := make([]lane.Ref, len(part.Outputs))
	for i, out := range part.Outputs {
		outputs[i] = l.read(out)
	}
	return &lane.Program{Ports: slices.Clone(part.Ports), Code: l.code, Outputs: outputs}
}

func (l *lifter) read(ref lane.Ref) lane.Ref {
	switch in, unseen := l.source.Code[ref], l.moved[ref] == nowhere; {
	case in.Op != lane.Const:
	case stays(in.Value):
		if unseen {
			l.moved[ref] = l.add(in)
		}
	case unseen || !l.byValue:
		l.moved[ref] = l.add(lane.Instr{Op: lane.Input, Port: engine.PortParams, Index: int32(l.first + len(l.constants))})
		l.constants = append(l.constants, in.Value)
	}
	return l.moved[ref]
}

func (l *lifter) add(in lane.Instr) lane.Ref {
	l.code = append(l.code, in)
	return lane.Ref(len(l.code) - 1)
}
