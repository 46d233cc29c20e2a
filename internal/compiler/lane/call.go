package lane

import "fmt"

// WeightsPort is the port that holds the weights of every network that is not fixed.
const WeightsPort = 0

// NoSite is the Site of a Forward that repeats none of another program's.
const NoSite = -1

// Call is what a Forward or a Backward instruction works on.
type Call struct {
	Network
	// Fixed, unless it is nil, holds the weights. They get no gradient, so the call is a value like any
	// other: equal ones are shared, and unused ones are dropped.
	Fixed *Table
	// First is otherwise where the weights start in WeightsPort.
	First int
	// Site numbers the Forward instructions of a program. A derived program keeps the numbers.
	Site int
	// Operands are a Forward's inputs. A Backward's are its Forward, and then the outputs' adjoints.
	Operands []Ref
}

// appendKey leaves out the Site, which has no part in the value.
func (c *Call) appendKey(text []byte) []byte {
	if text = fmt.Appendln(text, c.Network, c.First, c.Operands); c.Fixed != nil {
		text = append(text, c.Fixed.Digest[:]...)
	}
	return text
}

// IsFixed holds for a call of a fixed network.
func (in *Instr) IsFixed() bool { return in.Call != nil && in.Call.Fixed != nil }

// IsTrained holds for a call of a network whose weights are in WeightsPort.
func (in *Instr) IsTrained() bool { return in.Call != nil && in.Call.Fixed == nil }

// Calls lists the program's Forward and Backward instructions.
func (p *Program) Calls() (calls []Ref) {
	for i := range p.Code {
		if p.Code[i].Call != nil {
			calls = append(calls, Ref(i))
		}
	}
	return calls
}

// Forward runs a network whose weights start at first.
func (b *Builder) Forward(network Network, first int, inputs []Ref) Ref {
	return b.forward(Call{Network: network, First: first, Operands: inputs})
}

// FixedForward runs a network on constant weights.
func (b *Builder) FixedForward(network Network, weights *Table, inputs []Ref) Ref {
	return b.forward(Call{Network: network, Fixed: weights, Operands: inputs})
}

// forward spends a Site even on a call that it shares, so that the numbers do not depend on the marks.
func (b *Builder) forward(call Call) Ref {
	call.Site, b.sites = b.sites, b.sites+1
	return b.Copy(Instr{Op: Forward, Call: &call})
}

// Backward takes adjoints back through a Forward.
func (b *Builder) Backward(forward Ref, adjoints []Ref) Ref {
	call := *b.code[forward].Call
	call.Operands = append([]Ref{forward}, adjoints...)
	return b.Copy(Instr{Op: Backward, Call: &call})
}

// folded gives the outputs of a fixed network on constants, and nil for any other instruction.
func (b *Builder) folded(in *Instr) []float64 {
	if in.Op != Forward || !in.IsFixed() {
		return nil
	}
	var inputs []float64
	for _, operand := range in.Call.Operands {
		value, constant := b.Value(operand)
		if !constant {
			return nil
		}
		inputs = append(inputs, value)
	}
	pass := in.Call.NewPass()
	copy(pass.Inputs, inputs)
	pass.Forward(in.Call.Fixed.Values)
	return pass.Outputs
}

// ownForward gives the next Backward of a fixed network a copy of its Forward, if that has been taken
// already: on a backend, the way back uses the units up.
func (p *Program) ownForward(backward *Call, taken map[Ref]bool) {
	forward := &backward.Operands[0]
	if taken[*forward] {
		again := p.Code[*forward].Renamed(func(arg Ref) Ref { return arg })
		again.Call.Site, *forward, p.Code = NoSite, Ref(len(p.Code)), append(p.Code, again)
	}
	taken[*forward] = true
}
