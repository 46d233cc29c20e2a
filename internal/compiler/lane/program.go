package lane

import (
	"fmt"
	"slices"
)

// Ref names the value of the instruction at that position.
type Ref int32

// Instr computes one value from earlier ones.
type Instr struct {
	Op          Op
	Args        [3]Ref
	Port, Index int32   // of an Input
	Value       float64 // of a Const
}

// Operands returns the Args that the op reads.
func (in *Instr) Operands() []Ref { return in.Args[:in.Op.Arity()] }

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
		if in.Op >= NumOps {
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
	}
	for i, out := range p.Outputs {
		if out < 0 || int(out) >= len(p.Code) {
			return fmt.Errorf("output %d is value %d, which does not exist", i, out)
		}
	}
	return nil
}

// Reads marks the values that depend on any of the given ports.
func (p *Program) Reads(ports ...int) []bool {
	reads := make([]bool, len(p.Code))
	for i := range p.Code {
		in := &p.Code[i]
		reads[i] = in.Op == Input && slices.Contains(ports, int(in.Port))
		for _, arg := range in.Operands() {
			reads[i] = reads[i] || reads[arg]
		}
	}
	return reads
}

// Evaluator runs a program in float64, one lane at a time. It serves one goroutine.
type Evaluator struct {
	program *Program
	values  []float64
}

// NewEvaluator prepares to run a verified program.
func NewEvaluator(p *Program) *Evaluator {
	return &Evaluator{p, make([]float64, len(p.Code))}
}

// Eval writes the outputs to dst, which may be one of the ports.
func (e *Evaluator) Eval(dst []float64, ports ...[]float64) {
	v := e.values
	for i := range e.program.Code {
		switch in := &e.program.Code[i]; in.Op {
		case Const:
			v[i] = in.Value
		case Input:
			v[i] = ports[in.Port][in.Index]
		default:
			v[i] = in.Op.Eval(v[in.Args[0]], v[in.Args[1]], v[in.Args[2]])
		}
	}
	for i, out := range e.program.Outputs {
		dst[i] = v[out]
	}
}
