// Package vm runs the code of the tile machine, in vector assembly or in plain Go.
package vm

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
)

// Float is the type of a machine's numbers.
type Float interface{ float32 | float64 }

// Path is one implementation of the machine.
type Path struct {
	Name string
	code.Shape
	// Multiply adds left × rightᵀ for each lane, in order, to a block of Group/2 rows and Group columns.
	// The last three are distances within the factors. The right one's columns lie side by side.
	Multiply func(block, left, right *float64, lanes, leftRow, leftLane, rightLane int)

	handlers32, handlers64 *handlers   // nil for plain Go
	narrow32               []*handlers // for each of code.Narrow, or none
}

// handlers holds an address for each of code.Forms.
type handlers [code.MaxForms]uint64

// Paths lists those that this processor has, the fastest first.
func Paths() []*Path {
	return append(vectorPaths(), &Path{Name: "plain", Shape: code.Shape{Vectors: plainLanes, Group: plainGroup, Rows: true, Height: code.MaxHeight}, Multiply: multiplyPlain})
}

func (p *Path) isPlain() bool { return p.handlers32 == nil }

func sizeOf[T Float]() int { return int(unsafe.Sizeof(T(0))) }

// Lanes is the width of the path's tiles.
func Lanes[T Float](p *Path) int {
	if p.isPlain() {
		return plainLanes
	}
	return p.SlotBytes() / sizeOf[T]()
}

// Bind gives each instruction its handler on the path.
func Bind[T Float](p *Path, routines ...*code.Routine) {
	table := p.handlers32
	if sizeOf[T]() == 8 {
		table = p.handlers64
	}
	if table == nil {
		return
	}
	for _, routine := range routines {
		table.bind(routine.Code)
	}
}

// BindNarrow gives the routines that a tile spends its time in the path's handlers for fewer vectors.
func BindNarrow[T Float](p *Path, routines ...*code.Routine) {
	if sizeOf[T]() != 4 {
		return
	}
	for i, table := range p.narrow32 {
		for _, routine := range routines {
			routine.Narrow[i] = slices.Clone(routine.Code)
			table.bind(routine.Narrow[i])
		}
	}
}

var formNumbers = sync.OnceValue(func() map[code.Form]int {
	numbers := map[code.Form]int{}
	for i, form := range code.Forms() {
		numbers[form] = i
	}
	return numbers
})

func (h *handlers) bind(list []code.Instr) {
	numbers := formNumbers()
	for i := range list {
		list[i].Handler = h[numbers[list[i].Form]]
	}
}

const cacheLine = 64

// Aligned returns n zeros that start on a cache line.
func Aligned[T Float](n int) []T {
	memory := make([]T, n+cacheLine/sizeOf[T]())
	skip := int(-uintptr(unsafe.Pointer(&memory[0]))%cacheLine) / sizeOf[T]()
	return memory[skip : skip+n]
}
