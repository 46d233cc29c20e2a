package lane

import "math"

// Builder appends instructions, simplifying each as it comes and sharing equal ones.
type Builder struct {
	ports []int
	code  []Instr
	known map[instrKey]Ref
}

// instrKey holds a constant's bits, so that NaN equals itself and 0 differs from -0.
type instrKey struct {
	op          Op
	args        [3]Ref
	port, index int32
	bits        uint64
}

// NewBuilder starts a program whose ports have these widths.
func NewBuilder(ports ...int) *Builder {
	return &Builder{ports: ports, known: map[instrKey]Ref{}}
}

// Len is the number of instructions so far, dead ones included.
func (b *Builder) Len() int { return len(b.code) }

// Const is a number.
func (b *Builder) Const(value float64) Ref { return b.share(Instr{Op: Const, Value: value}) }

// Input is one element of a port.
func (b *Builder) Input(port, index int) Ref {
	return b.share(Instr{Op: Input, Port: int32(port), Index: int32(index)})
}

// Apply is op on its operands, or something simpler with the same value.
func (b *Builder) Apply(op Op, operands ...Ref) Ref {
	in := Instr{Op: op}
	copy(in.Args[:], operands)
	if simpler, ok := b.simplify(in); ok {
		return simpler
	}
	return b.share(in)
}

func (b *Builder) share(in Instr) Ref {
	key := instrKey{in.Op, in.Args, in.Port, in.Index, math.Float64bits(in.Value)}
	if (in.Op == Add || in.Op == Mul) && key.args[0] > key.args[1] {
		key.args[0], key.args[1] = key.args[1], key.args[0]
	}
	ref, ok := b.known[key]
	if !ok {
		ref = Ref(len(b.code))
		b.code = append(b.code, in)
		b.known[key] = ref
	}
	return ref
}

// Finish returns the program of these outputs, without the code that they don't need.
func (b *Builder) Finish(outputs ...Ref) *Program {
	live := make([]bool, len(b.code))
	for _, out := range outputs {
		live[out] = true
	}
	for i := len(b.code) - 1; i >= 0; i-- {
		for _, arg := range b.code[i].Operands() {
			live[arg] = live[arg] || live[i]
		}
	}
	p := &Program{Ports: b.ports, Outputs: make([]Ref, len(outputs))}
	moved := make([]Ref, len(b.code))
	for i, in := range b.code {
		if !live[i] {
			continue
		}
		for j, arg := range in.Operands() {
			in.Args[j] = moved[arg]
		}
		moved[i] = Ref(len(p.Code))
		p.Code = append(p.Code, in)
	}
	for i, out := range outputs {
		p.Outputs[i] = moved[out]
	}
	return p
}
