package main

import (
	"fmt"
	"strings"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
)

// x86 spells AVX2, or AVX-512 if wide. As vm/interpret_amd64.s sets them up, SI is the instruction,
// DI the memory, R8 the frame and R9 the step.
type x86 struct{ wide bool }

var x86Pointers = [...]string{pointerA: "AX", pointerB: "BX", pointerDst: "DX", pointerSpare: "R10", pointerFrame: "R8"}

// x86Plain has the ops that are one instruction with the operands in reverse. In a mnemonic,
// ? stands for the letter of a float's size and # for that of an integer's.
var x86Plain = map[opcode]string{
	opMove: "VMOVAPS", opAdd: "VADDP?", opSub: "VSUBP?", opMul: "VMULP?", opDiv: "VDIVP?", opMin: "VMINP?", opMax: "VMAXP?",
	opSqrt: "VSQRTP?", opScale: "VSCALEFP?", opAnd: "VANDPS", opOr: "VORPS", opXor: "VXORPS",
	opSubInt: "VPSUB#", opToFloat: "VCVTDQ2PS", opMulFirst: "VPMULUDQ",
}

func sprintLines(format string, args ...any) []string {
	return strings.Split(fmt.Sprintf(format, args...), "; ")
}

func (x x86) address(a address) string {
	if a.base == pointerConstants {
		return fmt.Sprintf("constants<>+%d(SB)", a.offset)
	}
	return fmt.Sprintf("%d(%s)", a.offset, x86Pointers[a.base])
}

func (x x86) register(n int) string {
	if x.wide {
		return fmt.Sprint("Z", n)
	}
	return fmt.Sprint("Y", n)
}

func (x x86) spell(s *step, scratch func() int) []string {
	var args [4]string
	for i, arg := range s.args {
		if args[i] = x.register(arg.register); arg.memory != nil {
			args[i] = x.address(*arg.memory)
		}
	}
	sizes := strings.NewReplacer("?", "S", "#", "D")
	if s.size == 8 {
		sizes = strings.NewReplacer("?", "D", "#", "Q")
	}
	text := x.instruction(s, x.register(s.dst.register), args, func() string { return x.register(scratch()) })
	return strings.Split(sizes.Replace(text), "; ")
}

func (x x86) instruction(s *step, dst string, args [4]string, scratch func() string) string {
	a, b, c := args[0], args[1], args[2]
	switch s.op {
	case opLoad:
		return line("VMOVUPS", x.address(s.at), dst)
	case opLoadWiden:
		return line("VCVTPS2PD", x.address(s.at), dst)
	case opBroadcast:
		return line("VBROADCASTS?", x.address(s.at), dst)
	case opStore:
		return line("VMOVUPS", a, x.address(s.at))
	case opFloor:
		return line(x.either("VROUNDP?", "VRNDSCALEP?"), "$9", a, dst)
	case opFMA:
		return x.fused("VFMADD", dst, a, b, c)
	case opFNMA:
		return x.fused("VFNMADD", dst, a, b, c)
	case opLogic3:
		return x.copy(a, dst) + line("VPTERNLOGD", fmt.Sprintf("$%#x", s.imm), c, b, dst)
	case opShiftLeft:
		return line("VPSLL#", fmt.Sprint("$", s.imm), a, dst)
	case opShiftRight:
		return line("VPSRL#", fmt.Sprint("$", s.imm), a, dst)
	case opIfLess, opIfLessEq, opIfEqual:
		return x.blend(s.op, dst, args, scratch)
	case opMulSecond:
		return line("VPSHUFD $0xf5,", a, dst) + "; " + line("VPMULUDQ", b, dst, dst)
	case opHighHalves:
		return line("VSHUFPS $0xdd,", b, a, dst)
	case opLowHalves:
		return line("VSHUFPS $0x88,", b, a, dst)
	case opShuffle:
		return line("VPSHUFD $0xd8,", a, dst)
	case opEscapeOnNaN:
		mask := x.either(a, "K1")
		return line("VCMPP? $3,", a, a, mask) + "; " + line(x.either("VTESTPS", "KORTESTW"), mask, mask) + "; JEQ 2(PC); RET"
	}
	if len(s.args) == 1 {
		return line(x86Plain[s.op], a, dst)
	}
	return line(x86Plain[s.op], b, a, dst)
}

func line(mnemonic string, operands ...string) string {
	return mnemonic + " " + strings.Join(operands, ", ")
}

func (x x86) either(narrow, wide string) string {
	if x.wide {
		return wide
	}
	return narrow
}

func (x x86) copy(src, dst string) string {
	if src == dst {
		return ""
	}
	return line("VMOVAPS", src, dst) + "; "
}

func (x x86) fused(name, dst, a, b, c string) string {
	switch {
	case dst == a && dst != c:
		return line(name+"132P?", b, c, dst)
	case dst == b && dst != c:
		return line(name+"132P?", a, c, dst)
	default:
		return x.copy(c, dst) + line(name+"231P?", b, a, dst)
	}
}

func (x x86) blend(op opcode, dst string, args [4]string, scratch func() string) string {
	test := map[opcode]string{opIfEqual: "$0", opIfLess: "$1", opIfLessEq: "$2"}[op]
	if x.wide {
		return line("VCMPP?", test, args[1], args[0], "K1") + "; " + line("VBLENDMP?", args[2], args[3], "K1", dst)
	}
	mask := scratch()
	return line("VCMPP?", test, args[1], args[0], mask) + "; " + line("VBLENDVP?", mask, args[2], args[3], dst)
}

func (x86) ties(op opcode) []int {
	if op == opLogic3 || op == opMulSecond {
		return []int{0}
	}
	return []int{2, 0, 1, 3}
}

func (x86) folds(op opcode) bool {
	switch op {
	case opAdd, opSub, opMul, opDiv, opFMA, opFNMA, opAnd, opXor, opIfLess, opIfLessEq, opIfEqual:
		return true
	default:
		return false
	}
}

func (x86) decode(p pointer, offset uintptr, size int) []string {
	return sprintLines("MOVL %d(SI), %s; LEAQ (DI)(%[2]s*%d), %[2]s", offset, x86Pointers[p], size)
}

func (x x86) point(p pointer, to address) []string {
	return sprintLines("LEAQ %s, %s", x.address(to), x86Pointers[p])
}

func (x x86) increment(word address) []string { return sprintLines("INCL %s", x.address(word)) }

func (x86) repeat(label string, times int) []string {
	return sprintLines("MOVL $%d, CX; %s:", times, label)
}

func (x86) repeatBy(label string, field uintptr) []string {
	return sprintLines("MOVWLZX %d(SI), CX; TESTL CX, CX; JEQ %s_end; %[2]s:", field, label)
}

func (x86) offsetBy(p pointer, word uintptr, size int) []string {
	return sprintLines("MOVL %d(R8), CX; LEAQ (%s)(CX*%d), %[2]s", word, x86Pointers[p], size)
}

func (x86) again(label string) []string { return sprintLines("DECQ CX; JNE %s", label) }

func (x86) dispatch() []string {
	return sprintLines("MOVQ %d(SI), CX; ADDQ $%[1]d, SI; JMP CX", instrBytes)
}

func (x x86) control(op code.Op, size int) []string {
	switch op {
	case code.Halt:
		return sprintLines("XORL SI, SI; RET")
	case code.Lookup, code.Turns:
		return sprintLines("RET")
	case code.Wind:
		return sprintLines("MOVL %d(SI), AX; ADDL AX, %d(R8)", fieldA, frameTape)
	case code.Jump:
		return append(sprintLines("MOVL %d(SI), AX; IMULQ $%d, AX; ADDQ AX, SI", fieldA, instrBytes), x.dispatch()...)
	default:
		move := map[int]string{4: "MOVL", 8: "MOVQ"}[size]
		return append(sprintLines("MOVL %d(SI), AX; MOVL %d(SI), DX; ADDQ R9, AX; %s (DI)(AX*%d), AX; %[3]s AX, (DI)(DX*%[4]d)",
			fieldA, fieldDst, move, size), x.dispatch()...)
	}
}

func (x86) enterMultiply() []string {
	return sprintLines("MOVQ block+0(FP), DX; MOVQ left+8(FP), AX; MOVQ right+16(FP), BX; MOVQ lanes+24(FP), CX; " +
		"MOVQ leftRow+32(FP), R11; MOVQ leftLane+40(FP), R12; MOVQ rightLane+48(FP), R13")
}

func (x86) stride(p pointer, by distance) []string {
	return sprintLines("LEAQ (%s)(R%d*8), %[1]s", x86Pointers[p], 11+by)
}

func (x86) leaveMultiply() []string { return sprintLines("VZEROUPPER; RET") }
