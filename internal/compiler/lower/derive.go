package lower

import (
	"errors"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// reverse derives a plan's way back. plain is its step as that runs, without the marks.
func reverse(plan *engine.Plan, plain *lane.Program) (*engine.Reverse, error) {
	var parts [3]*lane.Program
	var errs [3]error
	parts[0], errs[0] = emit(plan.Loss, maxInstructions, true)
	parts[1], errs[1] = emit(plan.Step, maxInstructions, true)
	parts[2], errs[2] = Func(plan.Adjust)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	loss, step, adjust := parts[0], parts[1], parts[2]
	if slices.ContainsFunc(slices.Concat(loss.Code, adjust.Code), func(in lane.Instr) bool { return in.IsTrained() }) {
		return nil, errors.New("of the way back, only the step may call a network that is not fixed")
	}
	keepSites(adjust, &lane.Program{}) // its own numbers would be taken for the step's
	r := &engine.Reverse{Seed: seed(loss, len(adjust.Outputs)), Back: back(step, adjust), Notes: len(adjust.Outputs) - len(step.Outputs)}
	keepSites(r.Back, plain)
	return r, checkLength(len(r.Back.Code), maxInstructions)
}

// keepSites takes the Site from each call of a new program that repeats none of a step's. Marks may be all that need it.
func keepSites(p, step *lane.Program) {
	sites := map[int]bool{}
	for _, at := range step.Calls() {
		sites[step.Code[at].Call.Site] = true
	}
	for _, at := range p.Calls() {
		if call := p.Code[at].Call; !sites[call.Site] {
			call.Site = lane.NoSite
		}
	}
}

// seed is the loss's derivative in the last carry, then notes of 0, and the loss's spoilage.
func seed(loss *lane.Program, width int) *lane.Program {
	b := lane.NewBuilder(loss.Ports...)
	s := newSweep(b, loss, b.Input)
	s.spoilage = s.number(0)
	s.give(loss.Outputs[0], s.number(1))
	s.watch(s.values[loss.Outputs[0]])
	s.run()
	return s.b.Finish(append(s.adjointsOf(engine.PortCarry, width), s.spoilage.ref)...)
}

// back takes an adjoint through one step, and then through the method's adjustment.
func back(step, adjust *lane.Program) *lane.Program {
	width := len(adjust.Outputs)
	b := lane.NewBuilder(append(slices.Clone(step.Ports), width+1)...)
	s := newSweep(b, step, b.Input)
	s.spoilage = term{s.b, s.b.Input(engine.PortAdjoint, width)}
	for i, out := range step.Outputs {
		s.give(out, term{s.b, s.b.Input(engine.PortAdjoint, i)})
	}
	s.run()
	pulled := s.adjointsOf(engine.PortCarry, len(step.Outputs))
	adjusted := s.b.Inline(adjust, func(port, index int) lane.Ref {
		if port == engine.PortAdjoint && index < len(pulled) {
			return pulled[index]
		}
		return s.b.Input(port, index)
	})
	var outputs []lane.Ref
	for _, out := range adjust.Outputs {
		outputs = append(outputs, adjusted[out])
	}
	return s.b.Finish(append(outputs, s.spoilage.ref)...)
}

// sweep applies the rules to a program's instructions, from the last to the first.
type sweep struct {
	b                *lane.Builder
	source           *lane.Program
	values, adjoints []term
	elements         map[lane.Ref][]term // the adjoints of the results of each call or loop
	sloped           []bool              // the values that may want an adjoint, once a loop has asked
	spoilage         term                // 0 while all that the gradient is made of is finite, else NaN
}

func newSweep(b *lane.Builder, source *lane.Program, input func(port, index int) lane.Ref) *sweep {
	s := &sweep{b: b, source: source, adjoints: make([]term, len(source.Code)), elements: map[lane.Ref][]term{}}
	for _, ref := range b.Inline(source, input) {
		s.values = append(s.values, term{b, ref})
	}
	return s
}

func (s *sweep) number(value float64) term { return term{b: s.b}.number(value) }

func (s *sweep) give(to lane.Ref, share term) {
	if share.b == nil {
		return
	}
	if value, constant := s.b.Value(share.ref); constant && value == 0 {
		return
	}
	if s.adjoints[to].b != nil {
		share = s.adjoints[to].add(share)
	}
	s.adjoints[to] = share
}

func (s *sweep) watch(value term) { s.spoilage = s.spoilage.add(value.sub(value)) }

// adjointsOf returns a port's adjoints after a run, and zeros up to a width.
func (s *sweep) adjointsOf(port, width int) []lane.Ref {
	adjoints := slices.Repeat([]lane.Ref{s.b.Const(0)}, width)
	for i, in := range s.source.Code {
		if in.Op == lane.Input && int(in.Port) == port && s.adjoints[i].b != nil {
			adjoints[in.Index] = s.adjoints[i].ref
		}
	}
	return adjoints
}

func (s *sweep) run() {
	for i := len(s.source.Code) - 1; i >= 0; i-- {
		switch in, g := &s.source.Code[i], s.adjoints[i]; {
		case in.Op == lane.Forward && in.IsFixed():
			s.pullThroughFixed(lane.Ref(i), in.Call)
		case in.Op == lane.Forward:
			s.pullThrough(lane.Ref(i), in.Call)
		case in.Op == lane.Repeat:
			s.unwind(lane.Ref(i), in.Loop)
		case g.b == nil:
		case in.Op == lane.Element:
			if s.elements[in.Args[0]] == nil {
				s.elements[in.Args[0]] = slices.Repeat([]term{s.number(0)}, s.source.Code[in.Args[0]].Results())
			}
			s.elements[in.Args[0]][in.Index] = g
		case rules[in.Op] != nil:
			shares := rules[in.Op](g, s.values[i], s.values[in.Args[0]], s.values[in.Args[1]])
			for j, operand := range in.Operands() {
				s.give(operand, shares[j])
			}
		}
	}
}

// pullThroughFixed follows the rules of the other ops: adjoints of 0 give 0 whatever the units hold, and others
// give NaN where the value is not finite. The backends differ on the ramp's slope at NaN, so neither is left to them.
func (s *sweep) pullThroughFixed(at lane.Ref, call *lane.Call) {
	if s.elements[at] == nil {
		return
	}
	forward, size := s.values[at].ref, s.number(0)
	var sent []lane.Ref
	for _, g := range s.elements[at] {
		sent, size = append(sent, g.ref), size.add(g.op(lane.Abs))
	}
	backward, output := s.b.Backward(forward, sent), term{s.b, s.b.Element(forward, 0)} // each output reads every unit
	for i, input := range call.Operands {
		s.give(input, term{s.b, s.b.Element(backward, i)}.add(output.sub(output)).where(size))
	}
}

// pullThrough takes a network's adjoints back to its inputs. A lane that is spoiled already sends zeros.
func (s *sweep) pullThrough(at lane.Ref, call *lane.Call) {
	if s.elements[at] == nil {
		return
	}
	forward, total := s.values[at].ref, s.number(0)
	var sent []lane.Ref
	for i, g := range s.elements[at] {
		sent = append(sent, g.unless(s.spoilage).ref)
		total = total.add(g).add(term{s.b, s.b.Element(forward, i)})
	}
	s.watch(total)
	backward := s.b.Backward(forward, sent)
	for i, input := range call.Operands {
		s.give(input, term{s.b, s.b.Element(backward, i)})
	}
}
