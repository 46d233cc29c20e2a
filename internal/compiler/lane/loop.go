package lane

import "slices"

// The ports of a loop's programs.
const (
	LoopState = iota
	LoopFixed
	LoopAdjoint // of Loop.Back alone
)

const (
	// mostUnrolled is the count up to which a loop is written out, since its way back repeats its work.
	mostUnrolled = 4
	// UsualTurns is a guess at those of a loop that stops.
	UsualTurns = 4
)

// Loop is what a Repeat or an Unwind works on. Its programs have no constant and call no network, and
// each of their operations depends on the state or the adjoint: the rest is computed before the loop.
type Loop struct {
	// Body gives the next state.
	Body *Program
	// Back, of an Unwind, gives the next adjoint.
	Back *Program
	// Stops holds if the state's first element says that the lane has finished. Once that is not 0, Body
	// leaves the state as it is and Back the adjoint, so a backend may end the loop early.
	Stops bool
	// Usual is how many turns it is expected to take, for estimates of work.
	Usual float64
	// Operands are the count, which is the same in every lane, and then each port's first values.
	Operands []Ref
}

// Port is the part of the Operands that a port starts with.
func (l *Loop) Port(port int) []Ref {
	widths, first := l.last().Ports, 1
	for _, width := range widths[:port] {
		first += width
	}
	return l.Operands[first:][:widths[port]]
}

// Programs lists Body, and Back if there is one.
func (l *Loop) Programs() []*Program {
	if l.Back == nil {
		return []*Program{l.Body}
	}
	return []*Program{l.Body, l.Back}
}

// last is the program that gives the results.
func (l *Loop) last() *Program { return l.Programs()[len(l.Programs())-1] }

func (l *Loop) verify(op Op) bool {
	if l.Body == nil || (l.Back != nil) != (op == Unwind) {
		return false
	}
	operands := 1
	for _, width := range l.last().Ports {
		operands += width
	}
	for i, p := range l.Programs() {
		if len(p.Ports) != LoopAdjoint+i || p.Verify() != nil || len(p.Calls()) > 0 || len(p.Outputs) != p.Ports[i*LoopAdjoint] {
			return false
		}
	}
	return len(l.Operands) == operands && len(l.Body.Outputs) > 0 && slices.Equal(l.Body.Ports, l.last().Ports[:LoopAdjoint])
}

// Repeat applies a body to a state count times, and returns the last state.
func (b *Builder) Repeat(count Ref, body *Program, stops bool, state, fixed []Ref) []Ref {
	times, known := b.Value(count)
	if !known || times > mostUnrolled {
		return b.elements(b.enclose(count, Loop{Body: body, Stops: stops}, state, fixed, nil))
	}
	for range int(times) {
		state = b.Call(body, state, fixed)
	}
	return state
}

// Unwind takes an adjoint back through each state that Repeat would give to the body, the last first.
func (b *Builder) Unwind(count Ref, body, back *Program, stops bool, state, fixed, adjoint []Ref) []Ref {
	return b.elements(b.enclose(count, Loop{Body: body, Back: back, Stops: stops}, state, fixed, adjoint))
}

// Call inlines a program on these ports, and returns its outputs.
func (b *Builder) Call(p *Program, ports ...[]Ref) []Ref {
	return pick(b.Inline(p, func(port, index int) Ref { return ports[port][index] }), p.Outputs)
}

func pick(values, places []Ref) []Ref {
	picked := make([]Ref, len(places))
	for i, place := range places {
		picked[i] = values[place]
	}
	return picked
}

func (b *Builder) elements(loop Ref) []Ref {
	results := make([]Ref, b.code[loop].Results())
	for i := range results {
		results[i] = b.Element(loop, i)
	}
	return results
}

// Inside starts a program of a loop. Its input function gives each fixed value that is a constant as one.
func (b *Builder) Inside(fixed []Ref, ports ...int) (inner *Builder, input func(port, index int) Ref) {
	inner = NewBuilder(ports...)
	inner.KeepsMarks = b.KeepsMarks
	return inner, func(port, index int) Ref {
		if port == LoopFixed {
			if value, constant := b.Value(fixed[index]); constant {
				return inner.Const(value)
			}
		}
		return inner.Input(port, index)
	}
}

func (b *Builder) copyLoop(l *Loop) Ref {
	var adjoint []Ref
	if l.Back != nil {
		adjoint = l.Port(LoopAdjoint)
	}
	return b.enclose(l.Operands[0], *l, l.Port(LoopState), l.Port(LoopFixed), adjoint)
}

// enclose adds a loop, and moves out of it all that is the same in every turn.
func (b *Builder) enclose(count Ref, l Loop, state, fixed, adjoint []Ref) Ref {
	h := hoister{outer: b, given: fixed, places: map[Ref]int{}}
	in := Instr{Op: Repeat, Loop: &l}
	if times, known := b.Value(count); known && l.Stops {
		l.Usual = min(times, UsualTurns)
	} else if known {
		l.Usual = times
	}
	if l.Body = h.hoist(l.Body); l.Back != nil {
		in.Op, l.Back = Unwind, h.hoist(l.Back)
	}
	for _, p := range l.Programs() {
		p.Ports[LoopFixed] = len(h.fixed)
	}
	l.Operands = slices.Concat([]Ref{count}, state, h.fixed, adjoint)
	return b.share(in)
}

// hoister finds the values that a loop's programs read from outside.
type hoister struct {
	outer        *Builder
	given, fixed []Ref
	places       map[Ref]int // in fixed
}

func (h *hoister) hoist(p *Program) *Program {
	simpler, input := h.outer.Inside(h.given, p.Ports...)
	p = simpler.Finish(pick(simpler.Inline(p, input), p.Outputs)...)
	inner, turning := NewBuilder(slices.Clone(p.Ports)...), p.Reads(LoopState, LoopAdjoint)
	moved := make([]Ref, len(p.Code)) // in inner if the value is turning, and otherwise outside
	read := func(arg Ref) Ref {
		if turning[arg] {
			return moved[arg]
		}
		if _, known := h.places[moved[arg]]; !known {
			h.places[moved[arg]], h.fixed = len(h.fixed), append(h.fixed, moved[arg])
		}
		return inner.Input(LoopFixed, h.places[moved[arg]])
	}
	for i, in := range p.Code {
		switch {
		case turning[i]:
			moved[i] = inner.add(in.Renamed(read))
		case in.Op == Input:
			moved[i] = h.given[in.Index]
		default:
			moved[i] = h.outer.Copy(in.Renamed(func(arg Ref) Ref { return moved[arg] }))
		}
	}
	outputs := make([]Ref, len(p.Outputs))
	for i, out := range p.Outputs {
		outputs[i] = read(out)
	}
	return inner.Finish(outputs...)
}

// Work sums a cost over the instructions, with those of a loop once for each of its usual turns.
func (p *Program) Work(cost func(in *Instr) float64) (work float64) {
	for i := range p.Code {
		in := &p.Code[i]
		if in.Loop == nil {
			work += cost(in)
			continue
		}
		for _, part := range in.Loop.Programs() {
			work += in.Loop.Usual * part.Work(cost)
		}
	}
	return work
}

// Effort is the work of one run, in simple operations. It leaves out the products of networks that are not fixed.
func (p *Program) Effort() float64 {
	const function = 15
	return p.Work(func(in *Instr) float64 {
		if in.IsFixed() {
			return in.Call.Effort()
		}
		switch in.Op {
		case Const, Input:
			return 0
		case Exp, Log, Sin, Cos, Tanh, Pow, Atan2, Lookup:
			return function
		default:
			return 1
		}
	})
}

// Size counts the instructions, with those of each loop once.
func (p *Program) Size() (size int) {
	for range p.All {
		size++
	}
	return size
}

// Length counts the instructions that one run takes, with one for each weight of a fixed network.
func (p *Program) Length() int {
	return int(p.Work(func(in *Instr) float64 {
		if in.IsFixed() {
			return float64(in.Call.Weights())
		}
		return 1
	}))
}

// All yields every instruction, with those of the loops' programs.
func (p *Program) All(yield func(*Instr) bool) { p.all(yield) }

func (p *Program) all(yield func(*Instr) bool) bool {
	for i := range p.Code {
		in := &p.Code[i]
		if !yield(in) || in.Loop != nil && slices.ContainsFunc(in.Loop.Programs(), func(part *Program) bool { return !part.all(yield) }) {
			return false
		}
	}
	return true
}
