package lane

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// Ref names the value of the instruction at that position.
type Ref int32

// Instr computes one value from earlier ones.
type Instr struct {
	Op          Op
	Args        [3]Ref
	Port, Index int32   // of an Input; Index also of an Element
	Value       float64 // of a Const
	Table       *Table  // of a Lookup
	Call        *Call   // of a Forward or a Backward
	Loop        *Loop   // of a Repeat or an Unwind
}

// HasElements holds for a call or a loop, whose results are read through Elements.
func (in *Instr) HasElements() bool { return in.Call != nil || in.Loop != nil }

// Operands returns the values that the op reads.
func (in *Instr) Operands() []Ref {
	if in.Call != nil {
		return in.Call.Operands
	}
	if in.Loop != nil {
		return in.Loop.Operands
	}
	return in.Args[:in.Op.Arity()]
}

// Eval is the value of an instruction that needs neither ports nor a call.
func (in *Instr) Eval(a, b, c float64) float64 {
	if in.Op == Lookup {
		return in.Table.At(a)
	}
	return in.Op.Eval(a, b, c)
}

// Results counts the Elements of a call or a loop.
func (in *Instr) Results() int {
	if in.Loop != nil {
		return len(in.Loop.last().Outputs)
	}
	if in.Op == Backward {
		return in.Call.Inputs
	}
	return in.Call.Outputs
}

// Renamed is the instruction on other operands.
func (in Instr) Renamed(rename func(Ref) Ref) Instr {
	if in.Call != nil {
		call := *in.Call
		call.Operands = slices.Clone(call.Operands)
		in.Call = &call
	}
	if in.Loop != nil {
		loop := *in.Loop
		loop.Operands = slices.Clone(loop.Operands)
		in.Loop = &loop
	}
	operands := in.Operands()
	for i, operand := range operands {
		operands[i] = rename(operand)
	}
	return in
}

// Program maps input vectors, its ports, to one output vector. It is immutable once built.
// An output may repeat, and may be a Const or an Input.
type Program struct {
	Ports   []int // the width of each input vector
	Code    []Instr
	Outputs []Ref
}

// Verify checks that every op, operand, input and output exists.
func (p *Program) Verify() error {
	if slices.ContainsFunc(p.Ports, func(width int) bool { return width < 0 }) {
		return fmt.Errorf("a port has a negative width: %v", p.Ports)
	}
	for i := range p.Code {
		in := &p.Code[i]
		if !in.Op.known() {
			return fmt.Errorf("instruction %d has unknown op %d", i, in.Op)
		}
		if in.Op == Input && (in.Port < 0 || int(in.Port) >= len(p.Ports) || in.Index < 0 || int(in.Index) >= p.Ports[in.Port]) {
			return fmt.Errorf("instruction %d reads element %d of port %d, which does not exist", i, in.Index, in.Port)
		}
		for _, arg := range in.Operands() {
			if arg < 0 || int(arg) >= i {
				return fmt.Errorf("instruction %d reads value %d, which is not an earlier one", i, arg)
			}
		}
		if !p.verifyParts(in) {
			return fmt.Errorf("instruction %d is a malformed %v", i, in.Op)
		}
	}
	for i, out := range p.Outputs {
		if out < 0 || int(out) >= len(p.Code) {
			return fmt.Errorf("output %d is value %d, which does not exist", i, out)
		}
	}
	return nil
}

// AppendKey appends a text that is equal for two programs only if they are.
func (p *Program) AppendKey(text []byte) []byte {
	text = fmt.Appendln(text, p.Ports, p.Outputs, len(p.Code))
	for i := range p.Code {
		text = p.Code[i].appendKey(text)
	}
	return text
}

func (in *Instr) appendKey(text []byte) []byte {
	for _, n := range [...]int32{int32(in.Op), int32(in.Args[0]), int32(in.Args[1]), int32(in.Args[2]), in.Port, in.Index} {
		text = binary.AppendVarint(text, int64(n))
	}
	switch text = binary.AppendUvarint(text, math.Float64bits(in.Value)); {
	case in.Call != nil:
		text = fmt.Appendln(in.Call.appendKey(text), in.Call.Site)
	case in.Table != nil:
		text = append(text, in.Table.Digest[:]...)
	case in.Loop != nil:
		text = fmt.Appendln(text, in.Loop.Stops, in.Loop.Operands)
		for _, part := range in.Loop.Programs() {
			text = part.AppendKey(text)
		}
	}
	return text
}

// Reads marks the values that depend on any of the given ports.
func (p *Program) Reads(ports ...int) []bool {
	reads := make([]bool, len(p.Code))
	for i := range p.Code {
		in := &p.Code[i]
		reads[i] = in.Op == Input && slices.Contains(ports, int(in.Port)) || in.IsTrained() && slices.Contains(ports, WeightsPort)
		for _, arg := range in.Operands() {
			reads[i] = reads[i] || reads[arg]
		}
	}
	return reads
}

// verifyParts checks what an instruction with valid operands holds beside them.
func (p *Program) verifyParts(in *Instr) bool {
	call := in.Call
	if (call != nil) != (in.Op == Forward || in.Op == Backward) || (in.Table != nil) != (in.Op == Lookup) || (in.Loop != nil) != (in.Op == Repeat || in.Op == Unwind) {
		return false
	}
	switch in.Op {
	case Lookup:
		return len(in.Table.Values) > 0 && len(in.Table.Values) <= MaxTable
	case Forward:
		if call.Fixed != nil {
			return len(call.Operands) == call.Inputs && call.First == 0 && len(call.Fixed.Values) == call.Weights()
		}
		return len(call.Operands) == call.Inputs && call.First >= 0 && len(p.Ports) > WeightsPort && call.First+call.Weights() <= p.Ports[WeightsPort]
	case Backward:
		return len(call.Operands) == 1+call.Outputs && p.Code[call.Operands[0]].Op == Forward
	case Repeat, Unwind:
		return in.Loop.verify(in.Op)
	case Element:
		of := &p.Code[in.Args[0]]
		return of.HasElements() && in.Index >= 0 && int(in.Index) < of.Results()
	default:
		return true
	}
}
