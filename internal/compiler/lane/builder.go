package lane

import (
	"math"
	"slices"
)

// Builder appends instructions, simplifying each as it comes and sharing equal ones.
type Builder struct {
	// KeepsMarks makes Copy keep the marks for the way back.
	KeepsMarks bool

	ports []int
	code  []Instr
	sites int
	// plain is a hash table of the instructions that their fields describe, and others holds those with a table, a call or a loop.
	plain  []slot
	filled int
	others map[otherKey]Ref
}

// slot is an entry of an open hash table. A map's keys would be five times as large, and take most of the time of a long program.
type slot struct {
	hash  uint32
	after Ref // one more than the instruction's place, so 0 if the slot is free
}

// plainKey holds a constant's bits, so that NaN equals itself and 0 differs from -0.
type plainKey struct {
	op          Op
	args        [3]Ref
	port, index int32
	bits        uint64
}

type otherKey struct {
	plainKey
	table *Table
	parts string // of a loop or a call
}

// NewBuilder starts a program whose ports have these widths.
func NewBuilder(ports ...int) *Builder {
	return &Builder{ports: ports, plain: make([]slot, 64), others: map[otherKey]Ref{}}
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

// Value reports whether x is a constant, and which.
func (b *Builder) Value(x Ref) (float64, bool) { return b.code[x].Value, b.code[x].Op == Const }

// Lookup reads a table.
func (b *Builder) Lookup(table *Table, place Ref) Ref {
	if value, constant := b.Value(place); constant {
		return b.Const(table.At(value))
	}
	return b.share(Instr{Op: Lookup, Args: [3]Ref{place}, Table: table})
}

// Element is one result of a call or a loop.
func (b *Builder) Element(call Ref, index int) Ref {
	if outputs := b.folded(&b.code[call]); outputs != nil {
		return b.Const(outputs[index])
	}
	return b.share(Instr{Op: Element, Args: [3]Ref{call}, Index: int32(index)})
}

// Copy adds an instruction of another program, whose operands have been renamed to this one's.
func (b *Builder) Copy(in Instr) Ref {
	switch {
	case in.Op.Marks() && !b.KeepsMarks:
		return in.Args[0]
	case in.IsTrained():
		return b.add(in)
	case in.Loop != nil:
		return b.copyLoop(in.Loop)
	case in.Op == Lookup:
		return b.Lookup(in.Table, in.Args[0])
	case in.Op == Element:
		return b.Element(in.Args[0], int(in.Index))
	case in.Op == Const || in.Op == Input || in.IsFixed():
		return b.share(in)
	default:
		return b.Apply(in.Op, in.Operands()...)
	}
}

// Inline copies a program whose inputs are given, and returns where each of its values now is.
func (b *Builder) Inline(p *Program, input func(port, index int) Ref) []Ref {
	values := make([]Ref, len(p.Code))
	for i, in := range p.Code {
		if in.Op == Input {
			values[i] = input(int(in.Port), int(in.Index))
		} else {
			values[i] = b.Copy(in.Renamed(func(arg Ref) Ref { return values[arg] }))
		}
	}
	return values
}

func (b *Builder) add(in Instr) Ref {
	if len(b.code) == cap(b.code) { // append alone grows a long list by too little
		b.code = slices.Grow(b.code, len(b.code))
	}
	b.code = append(b.code, in)
	return Ref(len(b.code) - 1)
}

func (in *Instr) plainKey() plainKey {
	key := plainKey{in.Op, in.Args, in.Port, in.Index, math.Float64bits(in.Value)}
	if (in.Op == Add || in.Op == Mul) && key.args[0] > key.args[1] {
		key.args[0], key.args[1] = key.args[1], key.args[0]
	}
	return key
}

func (k plainKey) hash() uint32 {
	const odd = 0x9e3779b97f4a7c15 // 2⁶⁴ over the golden ratio
	h := k.bits
	for _, word := range [...]uint64{uint64(k.args[0])<<32 ^ uint64(k.args[1]), uint64(k.args[2])<<32 ^ uint64(k.index), uint64(k.port)<<8 ^ uint64(k.op)} {
		h = (h^h>>32)*odd + word
	}
	return uint32((h ^ h>>32) * odd >> 32)
}

// share adds an instruction unless an equal one is there.
func (b *Builder) share(in Instr) Ref {
	if in.Table != nil || in.HasElements() {
		return b.shareOther(in)
	}
	if 2*b.filled >= len(b.plain) {
		b.growPlain()
	}
	key := in.plainKey()
	hash := key.hash()
	for i := int(hash); ; i++ {
		switch s := &b.plain[i&(len(b.plain)-1)]; {
		case s.after == 0:
			*s, b.filled = slot{hash, b.add(in) + 1}, b.filled+1
			return s.after - 1
		case s.hash == hash && b.code[s.after-1].plainKey() == key:
			return s.after - 1
		}
	}
}

func (b *Builder) growPlain() {
	old := b.plain
	b.plain = make([]slot, 2*len(old))
	for _, s := range old {
		for i := int(s.hash); s.after != 0; i++ {
			if free := &b.plain[i&(len(b.plain)-1)]; free.after == 0 {
				*free = s
				break
			}
		}
	}
}

func (b *Builder) shareOther(in Instr) Ref {
	key := otherKey{plainKey: in.plainKey(), table: in.Table}
	if in.Loop != nil {
		key.parts = string(in.appendKey(nil))
	} else if in.Call != nil {
		key.parts = string(in.Call.appendKey(nil))
	}
	ref, ok := b.others[key]
	if !ok {
		ref = b.add(in)
		b.others[key] = ref
	}
	return ref
}

// Finish returns the program of these outputs, without the code that they don't need.
func (b *Builder) Finish(outputs ...Ref) *Program {
	live := make([]bool, len(b.code))
	for _, out := range outputs {
		live[out] = true
	}
	length := 0
	for i := len(b.code) - 1; i >= 0; i-- {
		// Until the marks go, an unused call may yet turn out to be the first of several equal ones, whose Site they take.
		live[i] = live[i] || b.code[i].IsTrained() || b.code[i].IsFixed() && b.KeepsMarks
		if !live[i] {
			continue
		}
		length++
		for _, arg := range b.code[i].Operands() {
			live[arg] = true
		}
	}
	p := &Program{Ports: b.ports, Code: slices.Grow([]Instr(nil), length), Outputs: make([]Ref, len(outputs))}
	moved, taken := make([]Ref, len(b.code)), map[Ref]bool{}
	for i, in := range b.code {
		if !live[i] {
			continue
		}
		if in = in.Renamed(func(arg Ref) Ref { return moved[arg] }); in.Op == Backward && in.IsFixed() {
			p.ownForward(in.Call, taken)
		}
		moved[i], p.Code = Ref(len(p.Code)), append(p.Code, in)
	}
	for i, out := range outputs {
		p.Outputs[i] = moved[out]
	}
	return p
}

// FirstOutputs is the program of so many of the outputs.
func (p *Program) FirstOutputs(count int) *Program {
	return (&Builder{ports: p.Ports, code: p.Code}).Finish(p.Outputs[:count]...)
}
