// Package code defines the instructions of the tile machine.
//
// The machine works on a tile of lanes at once. Its memory holds slots, with one number for each
// lane, and cells, with one number for all. Its accumulator is a slot that lives in registers.
package code

import (
	"strconv"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Op is an operation on the accumulator x and the operands a and b.
type Op uint8

// The ops. Those from Exp on lose the accumulator.
const (
	Halt          Op = iota
	Jump             // skip A instructions
	Pick             // cell Dst = the current step's element of slot A
	Store            // Dst = x
	StoreSecond      // Dst = the second accumulator
	StoreThird       // Dst = the third
	LoadAll          // the accumulators = the cells from a on
	AddProductAll    // the accumulators += a * the cells from b on
	Load             // x = a
	Neg              // x = -x
	Abs              // x = |x|
	Square           // x = x*x
	Sqrt             // x = √x
	Floor            // x = ⌊x⌋
	Add              // x = x + a
	Sub              // x = x - a
	SubFrom          // x = a - x
	Mul              // x = x * a
	Div              // x = x / a
	DivInto          // x = a / x
	Min              // x = min(x, a)
	Max              // x = max(x, a)
	Less             // x = x < a
	LessEq           // x = x <= a
	Greater          // x = x > a
	GreaterEq        // x = x >= a
	Equal            // x = x == a
	Product          // x = a*b
	AddProduct       // x = x + a*b
	SubProduct       // x = x - a*b
	MulAdd           // x = b + x*a
	MulSubFrom       // x = b - x*a
	Select           // x = x ? a : b
	KeepIf           // x = a ? x : b
	ReplaceIf        // x = a ? b : x
	Exp              // Dst = exp(a)
	Log              // Dst = log(a)
	Sin              // Dst = sin(a)
	Cos              // Dst = cos(a)
	Tanh             // Dst = tanh(a)
	Pow              // Dst = pow(a, b)
	Atan2            // Dst = atan2(a, b)
	Uniforms         // four slots from Dst = the next block of uniforms
	Normals          // four slots from Dst = the next block of normals
	Lookup           // Dst = table number B at a. It returns to Go
	Turns            // loop number B runs a times, on the state from Dst on. It returns to Go
	Wind             // the tape's head moves on by A, which may be negative

	// These work on runs of Count slots. Where an operand is on the tape, it counts from the head.

	Save    // Dst on the tape = A
	Restore // Dst = A on the tape
	Spin    // multiplies and adds in registers, Count times, to measure the processor

	// Rows is the first of the ops on blocks. Each has one for every height h: see Tall.
	// It sets h slots from Dst on to a product z. The weights from B on hold h starting values, and then h
	// factors for each of Count slots from A on, and for each of More slots from C on.
	Rows
	// RowsRamp sets them to ramp(z). It has no More.
	RowsRamp = Rows + MaxHeight
	// RowsRecord is RowsRamp that also leaves z in h slots from Tape on.
	RowsRecord = RowsRamp + MaxHeight
	// RowsBack sets them to z times the ramp's slope at the slots from Tape on, which it replaces with
	// their ramp. Each of h sums from Sums on gains a slot of Dst.
	RowsBack = RowsRecord + MaxHeight
	// Outer adds, to the sums from Sums on, h slots from A on times Count groups of BlockWidth
	// slots from Tape on. A sum is a vector, over which the lanes are spread.
	Outer  = RowsBack + MaxHeight
	numOps = Outer + MaxHeight
)

// Tall is an op on blocks, for this many rows.
func (op Op) Tall(height int) Op { return op + Op(height-1) }

// Block undoes Tall. Any other op has no height.
func (op Op) Block() (kind Op, height int) {
	if op < Rows {
		return op, 0
	}
	extra := (op - Rows) % MaxHeight
	return op - extra, int(extra) + 1
}

// A block of a matrix product has up to MaxHeight rows, and BlockWidth vectors or columns.
const (
	MaxHeight  = 6
	BlockWidth = 4
)

// Sums is the number of accumulators on a path that has Shape.Rows, of which x is the first.
const Sums = 3

// Functions pairs the ops that go from memory to memory with their definitions.
var Functions = map[Op]lane.Op{
	Exp: lane.Exp, Log: lane.Log, Sin: lane.Sin, Cos: lane.Cos, Tanh: lane.Tanh, Pow: lane.Pow, Atan2: lane.Atan2,
}

// Mode is the way an operand is read.
type Mode uint8

// The modes.
const (
	None Mode = iota
	Slot
	Cell
	AbsSlot
	SquaredSlot
)

// Form is an op with the modes of its operands. Each has a handler on every vector path.
type Form struct {
	Op   Op
	A, B Mode
}

var opNames = [numOps]string{
	"Halt", "Jump", "Pick", "Store", "StoreSecond", "StoreThird", "LoadAll", "AddProductAll", "Load",
	"Neg", "Abs", "Square", "Sqrt", "Floor", "Add", "Sub", "SubFrom", "Mul",
	"Div", "DivInto", "Min", "Max", "Less", "LessEq", "Greater", "GreaterEq", "Equal",
	"Product", "AddProduct", "SubProduct", "MulAdd", "MulSubFrom", "Select", "KeepIf", "ReplaceIf", "Exp",
	"Log", "Sin", "Cos", "Tanh", "Pow", "Atan2", "Uniforms", "Normals",
	"Lookup", "Turns", "Wind", "Save", "Restore", "Spin",
	Rows: "Rows", RowsRamp: "RowsRamp", RowsRecord: "RowsRecord", RowsBack: "RowsBack", Outer: "Outer",
}

func (f Form) String() string {
	if kind, height := f.Op.Block(); height > 0 {
		return opNames[kind] + strconv.Itoa(height)
	}
	suffix := [...]string{None: "", Slot: "_slot", Cell: "_cell", AbsSlot: "_abs", SquaredSlot: "_squared"}
	return opNames[f.Op] + suffix[f.A] + suffix[f.B]
}

// Modes lists the modes that the op's operands may have.
func (op Op) Modes() (a, b []Mode) {
	none, slot, plain := []Mode{None}, []Mode{Slot}, []Mode{Slot, Cell}
	switch op {
	case Load, Add, Sub, SubFrom, Mul:
		return []Mode{Slot, Cell, AbsSlot, SquaredSlot}, none
	case Div, DivInto, Min, Max, Less, LessEq, Greater, GreaterEq, Equal:
		return plain, none
	case Product, AddProduct, SubProduct:
		return []Mode{Slot, AbsSlot, SquaredSlot}, plain
	case MulAdd, MulSubFrom, Select, KeepIf, ReplaceIf:
		return plain, plain
	case LoadAll, Turns:
		return []Mode{Cell}, none
	case AddProductAll:
		return slot, []Mode{Cell}
	case Pick, Exp, Log, Sin, Cos, Tanh, Lookup:
		return slot, none
	case Pow, Atan2:
		return slot, slot
	default:
		return none, none
	}
}

// MaxForms is the room in a table of handlers.
const MaxForms = 256

// Forms lists every form, in the order of the paths' tables of handlers.
func Forms() (forms []Form) {
	for op := range numOps {
		as, bs := op.Modes()
		for _, a := range as {
			for _, b := range bs {
				forms = append(forms, Form{op, a, b})
			}
		}
	}
	return forms
}

// Instr is one instruction. Its operands count elements from the start of memory.
type Instr struct {
	Handler      uint64 // the address of the form's machine code, on a vector path
	A, B, C, Dst uint32
	Tape, Sums   uint32 // of an op on blocks. Tape counts from the tape's head
	Count, More  uint16
	Form
}

// Phases is the period with which steps line up with blocks of four draws.
const Phases = 4

// Loop is the code of a lane.Loop.
type Loop struct {
	Body, Back     Routine
	Size           int // of the state, in slots
	Stops, Unwinds bool
}

// Routine is code that runs once for each step, until Halt.
type Routine struct {
	Code    []Instr
	Narrow  [len(Narrow)][]Instr // Code with the handlers for fewer vectors, where it has been given them
	Entries [Phases]uint32       // where step t starts, by t modulo Phases
	Work    int                  // about how many passes over a slot a step makes
}
