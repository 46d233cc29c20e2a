#include "go_asm.h"
#include "textflag.h"

#define FLUSH_SUBNORMALS 0x8040

// Handlers jump to one another. Halt returns with SI zero, and an escape with SI at its instruction.
TEXT ·interpret(SB), NOSPLIT, $8-24
	MOVQ    first+0(FP), R11
	MOVQ    memory+8(FP), DI
	MOVQ    frame+16(FP), R8
	STMXCSR saved-8(SP)
	MOVL    saved-8(SP), AX
	ORL     $FLUSH_SUBNORMALS, AX
	MOVL    AX, flushing-4(SP)
	LDMXCSR flushing-4(SP)
	MOVQ    DI, R12 // see gen/ahead.go
	XORL    R13, R13
	MOVL    const_frameStep(R8), R9
	MOVL    const_frameNext(R8), SI

step:
	ADDQ  R11, SI
	MOVQ  (SI), CX
	CALL  CX
	TESTQ SI, SI
	JNE   leave
	INCL  R9
	MOVL  R9, AX
	ANDL  $3, AX
	MOVL  const_frameEntries(R8)(AX*4), SI
	CMPL  R9, const_frameEnd(R8)
	JNE   step

leave:
	SUBQ    R11, SI
	MOVL    SI, const_frameNext(R8)
	MOVL    R9, const_frameStep(R8)
	LDMXCSR saved-8(SP)
	VZEROUPPER
	RET
