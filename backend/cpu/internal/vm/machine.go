package vm

import (
	"unsafe"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

const instrBytes = uint32(unsafe.Sizeof(code.Instr{}))

// Machine runs one tile at a time. It serves one goroutine.
type Machine[T Float] struct {
	Memory []T
	path   *Path
	lanes  int
	narrow int // the place in code.Narrow that suits the tile, or -1
	live   int // its lanes
	used   int // those of them that hold a lane of the task
	frame  *code.Frame
	plain  plain[T]
	tables []*lane.Table
	loops  []*code.Loop
	states []T // those that a loop's way back has yet to read
}

// New returns a machine with this many numbers of memory.
func New[T Float](path *Path, size int, tables []*lane.Table, loops ...*code.Loop) *Machine[T] {
	// The plain path reads a cell as the first element of a slot, which must be there.
	return &Machine[T]{Memory: Aligned[T](size + plainLanes), path: path, lanes: Lanes[T](path), narrow: -1, frame: new(code.Frame), tables: tables, loops: loops}
}

// Reserve grows the memory to a size, keeping what it holds, and returns it.
func (m *Machine[T]) Reserve(size int) []T {
	if size += plainLanes; len(m.Memory) < size {
		grown := Aligned[T](max(size, 2*len(m.Memory))) // episodes that lengthen step by step seldom allocate
		preferHugePages(grown)
		copy(grown, m.Memory)
		m.Memory = grown
	}
	return m.Memory
}

// WindTo puts the tape's head at an address.
func (m *Machine[T]) WindTo(address int) { m.frame.Tape = uint32(address) }

// Slot returns the slot at an address.
func (m *Machine[T]) Slot(address int) []T { return m.Memory[address : address+m.lanes] }

// Seek moves the uniforms or the normals to a block of a sequence, for the lanes from first on.
func (m *Machine[T]) Seek(stream philox.Stream, kind philox.Kind, first int, block uint32) {
	noise, sequence := &m.frame.Uniforms, &m.plain.uniforms
	if kind == philox.StartNormal || kind == philox.StepNormal {
		noise, sequence = &m.frame.Normals, &m.plain.normals
	}
	if m.path.isPlain() {
		*sequence = draws{stream: stream, kind: kind, first: uint32(first), block: block}
	} else {
		noise.Reset(stream, kind, first, m.lanes, block)
	}
}

// Fill says how many lanes the tile has, and returns how many of them a narrow routine will run.
// The rest of each slot then keeps whatever it held.
func (m *Machine[T]) Fill(lanes int) int {
	m.narrow, m.live, m.used = -1, m.lanes, lanes
	for i := len(m.path.narrow32) - 1; i >= 0 && sizeOf[T]() == 4; i-- {
		if live := code.Narrow[i] * m.path.VectorLanes(m.lanes); lanes <= live {
			m.narrow, m.live = i, live
		}
	}
	return m.live
}

// Run runs a bound routine for the steps from first up to end, which is at most the tile's width.
func (m *Machine[T]) Run(r *code.Routine, first, end int) {
	if m.path.isPlain() {
		for step := first; step < end; step++ {
			m.runPlain(r.Code[r.Entries[step%code.Phases]:], step)
		}
		return
	}
	f, list, live := m.frame, r.Code, m.lanes
	if m.narrow >= 0 && r.Narrow[m.narrow] != nil {
		list, live = r.Narrow[m.narrow], m.live
	}
	for phase, entry := range r.Entries {
		f.Entries[phase] = entry * instrBytes
	}
	f.Next, f.Step, f.End = f.Entries[first%code.Phases], uint32(first), uint32(end)
	for {
		interpret(&list[0], unsafe.Pointer(&m.Memory[0]), f)
		if f.Step == f.End {
			return
		}
		switch in := &list[f.Next/instrBytes]; in.Op {
		case code.Lookup:
			m.lookUp(in, live)
		case code.Turns:
			m.turns(in)
		default:
			m.repair(in, live)
		}
		f.Next += instrBytes
	}
}

func (m *Machine[T]) lookUp(in *code.Instr, live int) {
	table, dst := m.tables[in.B], m.Slot(int(in.Dst))
	for i, place := range m.Slot(int(in.A))[:live] {
		dst[i] = T(table.At(float64(place)))
	}
}

// repair finishes a function whose vector form left its hard cases, such as the sine of 1e30, as NaN.
func (m *Machine[T]) repair(in *code.Instr, live int) {
	op, a, b, dst := code.Functions[in.Op], m.Slot(int(in.A)), m.Slot(int(in.B)), m.Slot(int(in.Dst))
	for i, value := range dst[:live] {
		if value != value {
			dst[i] = T(op.Eval(float64(a[i]), float64(b[i]), 0))
		}
	}
}
