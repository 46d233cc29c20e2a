package main

import (
	"unsafe"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
)

// target is an instruction set.
type target struct {
	name, arch string
	code.Shape
	registers int
	// ternary says that opLogic3 exists, and scales that opScale does.
	ternary, scales bool
	speller
}

var (
	avx512 = &target{name: "avx512", arch: "amd64", Shape: code.AVX512, registers: 32, ternary: true, scales: true, speller: x86{wide: true}}
	avx2   = &target{name: "avx2", arch: "amd64", Shape: code.AVX2, registers: 16, speller: x86{}}
	neon   = &target{name: "neon", arch: "arm64", Shape: code.NEON, registers: 32, speller: arm{}}
)

// speller writes the lines of assembly for an architecture.
type speller interface {
	// spell writes a step whose values have their registers. scratch returns a register that is free.
	spell(s *step, scratch func() int) []string
	// ties lists the operands whose register the result may take, the best first.
	ties(op opcode) []int
	// folds reports whether the op can read its second operand from memory.
	folds(op opcode) bool

	// decode points p at the operand whose address is at this offset in the instruction.
	decode(p pointer, offset uintptr, size int) []string
	// point sets p to an address.
	point(p pointer, to address) []string
	// offsetBy moves p on by as many numbers as a word of the frame says.
	offsetBy(p pointer, word uintptr, size int) []string
	increment(word address) []string
	// repeat starts a loop, and again ends it.
	repeat(label string, times int) []string
	// repeatBy is repeat for as many times as a field of the instruction says. For 0 it goes to label_end.
	repeatBy(label string, field uintptr) []string
	again(label string) []string
	// dispatch goes on to the next instruction.
	dispatch() []string
	// control is the whole handler of Halt, Jump, Pick or Lookup, and that of Wind up to its dispatch.
	control(op code.Op, size int) []string
	// enterMultiply loads the arguments of a Multiply, and leaveMultiply returns from it.
	enterMultiply() []string
	leaveMultiply() []string
	// stride moves p on by one of a Multiply's distances.
	stride(p pointer, by distance) []string
}

// distance is one of those that a Multiply takes.
type distance int

const (
	leftRow distance = iota
	leftLane
	rightLane
)

// pointer is a general register that holds an address.
type pointer int

const (
	pointerA pointer = iota
	pointerB
	pointerDst
	pointerSpare
	pointerFrame
	pointerConstants
)

type address struct {
	base   pointer
	offset int
}

func at(base pointer, offset uintptr) address { return address{base, int(offset)} }

const (
	instrBytes = unsafe.Sizeof(code.Instr{})
	fieldA     = unsafe.Offsetof(code.Instr{}.A)
	fieldB     = unsafe.Offsetof(code.Instr{}.B)
	fieldDst   = unsafe.Offsetof(code.Instr{}.Dst)
	fieldC     = unsafe.Offsetof(code.Instr{}.C)
	fieldTape  = unsafe.Offsetof(code.Instr{}.Tape)
	fieldSums  = unsafe.Offsetof(code.Instr{}.Sums)
	fieldCount = unsafe.Offsetof(code.Instr{}.Count)
	fieldMore  = unsafe.Offsetof(code.Instr{}.More)
	frameTape  = unsafe.Offsetof(code.Frame{}.Tape)
)

// opcode is an operation on vectors.
type opcode int

const (
	opText opcode = iota // lines that use no vector
	opLoad
	opLoadWiden // float32 in memory to float64
	opBroadcast
	opStore
	opMove
	opAdd
	opSub
	opMul
	opDiv
	opMin // where an operand is NaN, either NaN or the second operand
	opMax
	opSqrt
	opFloor
	opFMA   // c + a*b
	opFNMA  // c - a*b
	opScale // a * 2^b
	opAnd
	opOr
	opXor
	opLogic3 // the bitwise function of three operands whose truth table is imm
	opSubInt
	opShiftLeft
	opShiftRight
	opToFloat // from int32
	opIfLess  // a < b ? c : d
	opIfLessEq
	opIfEqual
	// The 64-bit products of 32-bit words come in two vectors, and their halves are gathered from both.
	// Gathering may shuffle the lanes, in a way that undoes itself, and that opShuffle repeats.
	opMulFirst
	opMulSecond
	opHighHalves
	opLowHalves
	opShuffle
	opEscapeOnNaN // return to Go, which repairs the instruction's result, if any lane is NaN
)
