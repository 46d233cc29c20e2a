package main

import (
	"slices"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
)

// arm spells NEON. As vm/interpret_arm64.s sets them up, R0 is the instruction, R1 the memory,
// R2 the frame and R3 the step.
type arm struct{}

var armPointers = [...]string{pointerA: "R4", pointerB: "R5", pointerDst: "R6", pointerSpare: "R7", pointerFrame: "R2"}

// encoding is an instruction that Go's assembler may lack. double is the bit that picks 64-bit elements.
type encoding struct {
	name         string
	word, double uint32
}

const sizeBit = 1 << 22

var (
	armPlain = map[opcode]encoding{
		opAdd: {"fadd", 0x4e20d400, sizeBit}, opSub: {"fsub", 0x4ea0d400, sizeBit},
		opMul: {"fmul", 0x6e20dc00, sizeBit}, opDiv: {"fdiv", 0x6e20fc00, sizeBit},
		opMin: {"fmin", 0x4ea0f400, sizeBit}, opMax: {"fmax", 0x4e20f400, sizeBit},
		opSqrt: {"fsqrt", 0x6ea1f800, sizeBit}, opFloor: {"frintm", 0x4e219800, sizeBit},
		opFMA: {"fmla", 0x4e20cc00, sizeBit}, opFNMA: {"fmls", 0x4ea0cc00, sizeBit},
		opAnd: {"and", 0x4e201c00, 0}, opOr: {"orr", 0x4ea01c00, 0}, opXor: {"eor", 0x6e201c00, 0},
		opSubInt:  {"sub", 0x6ea08400, sizeBit},
		opToFloat: {"scvtf", 0x4e21d800, 0}, opLoadWiden: {"fcvtl", 0x0e617800, 0},
		opIfLess: {"fcmgt", 0x6ea0e400, sizeBit}, opIfLessEq: {"fcmge", 0x6e20e400, sizeBit}, opIfEqual: {"fcmeq", 0x4e20e400, sizeBit},
		opMulFirst: {"umull", 0x2ea0c000, 0}, opMulSecond: {"umull2", 0x6ea0c000, 0},
		opLowHalves: {"uzp1", 0x4e801800, 0}, opHighHalves: {"uzp2", 0x4e805800, 0},
	}
	armInsertIfTrue  = encoding{"bit", 0x6ea01c00, 0}
	armInsertIfFalse = encoding{"bif", 0x6ee01c00, 0}
)

// encode takes the destination, then one or two sources.
func (e encoding) encode(size int, registers ...int) []string {
	word := e.word
	if size == 8 {
		word |= e.double
	}
	for i, n := range registers {
		word |= uint32(n) << []int{0, 5, 16}[i]
	}
	return sprintLines("WORD $%#08x // %s %v", word, e.name, registers)
}

func (arm) copy(src, dst int) []string {
	if src == dst {
		return nil
	}
	return sprintLines("VMOV V%d.B16, V%d.B16", src, dst)
}

func (m arm) spell(s *step, scratch func() int) []string {
	dst, e, shape := s.dst.register, armPlain[s.op], map[int]string{4: "S4", 8: "D2"}[s.size]
	var args []int
	for _, arg := range s.args {
		args = append(args, arg.register)
	}
	switch s.op {
	case opLoad:
		return sprintLines("FMOVQ %d(%s), F%d", s.at.offset, armPointers[s.at.base], dst)
	case opLoadWiden:
		return append(sprintLines("FMOVD %d(%s), F%d", s.at.offset, armPointers[s.at.base], dst), e.encode(s.size, dst, dst)...)
	case opBroadcast:
		return append(m.addressTo("R9", s.at), sprintLines("VLD1R (R9), [V%d.%s]", dst, shape)...)
	case opStore:
		return sprintLines("FMOVQ F%d, %d(%s)", args[0], s.at.offset, armPointers[s.at.base])
	case opMove, opShuffle:
		return m.copy(args[0], dst)
	case opShiftLeft:
		return sprintLines("VSHL $%d, V%d.%s, V%d.%[3]s", s.imm, args[0], shape, dst)
	case opShiftRight:
		return sprintLines("VUSHR $%d, V%d.%s, V%d.%[3]s", s.imm, args[0], shape, dst)
	case opFMA, opFNMA:
		sum := dst
		if dst != args[2] && slices.Contains(args, dst) {
			sum = scratch()
		}
		return slices.Concat(m.copy(args[2], sum), e.encode(s.size, sum, args[0], args[1]), m.copy(sum, dst))
	case opIfLess, opIfLessEq, opIfEqual:
		mask := scratch()
		return append(e.encode(s.size, mask, args[1], args[0]), m.blend(dst, mask, args[2], args[3])...)
	case opEscapeOnNaN:
		return append(armPlain[opIfEqual].encode(s.size, args[0], args[0], args[0]),
			sprintLines("VMOV V%d.D[0], R9; VMOV V%[1]d.D[1], R8; AND R8, R9; CMN $1, R9; BEQ 2(PC); RET", args[0])...)
	default:
		return e.encode(s.size, append([]int{dst}, args...)...)
	}
}

func (m arm) blend(dst, mask, then, otherwise int) []string {
	if dst == then {
		return armInsertIfFalse.encode(0, dst, otherwise, mask)
	}
	return append(m.copy(otherwise, dst), armInsertIfTrue.encode(0, dst, then, mask)...)
}

func (arm) ties(op opcode) []int {
	if op == opFMA || op == opFNMA {
		return []int{2}
	}
	return []int{2, 3, 0, 1}
}

func (arm) folds(opcode) bool { return false }

func (arm) decode(p pointer, offset uintptr, size int) []string {
	return sprintLines("MOVWU %d(R0), %s; ADD %[2]s<<%d, R1, %[2]s", offset, armPointers[p], 1+size/4)
}

func (arm) addressTo(register string, a address) []string {
	if a.base == pointerConstants {
		return sprintLines("MOVD $constants<>+%d(SB), %s", a.offset, register)
	}
	return sprintLines("ADD $%d, %s, %s", a.offset, armPointers[a.base], register)
}

func (m arm) point(p pointer, to address) []string { return m.addressTo(armPointers[p], to) }

func (arm) increment(word address) []string {
	return sprintLines("MOVWU %d(%s), R9; ADDW $1, R9; MOVW R9, %[1]d(%[2]s)", word.offset, armPointers[word.base])
}

func (arm) repeat(label string, times int) []string {
	return sprintLines("MOVD $%d, R8; %s:", times, label)
}

func (arm) repeatBy(label string, field uintptr) []string {
	return sprintLines("MOVHU %d(R0), R8; CBZ R8, %s_end; %[2]s:", field, label)
}

func (arm) offsetBy(p pointer, word uintptr, size int) []string {
	return sprintLines("MOVWU %d(R2), R9; ADD R9<<%d, %s, %[3]s", word, 1+size/4, armPointers[p])
}

func (arm) again(label string) []string { return sprintLines("SUBS $1, R8; BNE %s", label) }

func (arm) dispatch() []string { return sprintLines("MOVD.W %d(R0), R9; JMP (R9)", instrBytes) }

func (m arm) control(op code.Op, size int) []string {
	switch op {
	case code.Halt:
		return sprintLines("MOVD ZR, R0; RET")
	case code.Lookup, code.Turns:
		return sprintLines("RET")
	case code.Wind:
		return sprintLines("MOVWU %d(R0), R4; MOVWU %d(R2), R9; ADDW R4, R9; MOVW R9, %[2]d(R2)", fieldA, frameTape)
	case code.Jump:
		return append(sprintLines("MOVWU %d(R0), R4; MOVD $%d, R5; MUL R5, R4; ADD R4, R0", fieldA, instrBytes), m.dispatch()...)
	default:
		move := map[int]string{4: "MOVW", 8: "MOVD"}[size]
		return slices.Concat(m.decode(pointerA, fieldA, size), m.decode(pointerDst, fieldDst, size),
			sprintLines("%s (R4)(R3<<%d), R9; %[1]s R9, (R6)", move, 1+size/4), m.dispatch())
	}
}

func (arm) enterMultiply() []string {
	return sprintLines("MOVD block+0(FP), R6; MOVD left+8(FP), R4; MOVD right+16(FP), R5; MOVD lanes+24(FP), R8; " +
		"MOVD leftRow+32(FP), R11; MOVD leftLane+40(FP), R12; MOVD rightLane+48(FP), R13")
}

func (arm) stride(p pointer, by distance) []string {
	return sprintLines("ADD R%d<<3, %s, %[2]s", 11+by, armPointers[p])
}

func (arm) leaveMultiply() []string { return sprintLines("RET") }
