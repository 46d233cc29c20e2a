package main

// A long tape lies beyond the L2 cache, and waiting for it would take a quarter of a gradient's time. So on AVX-512,
// Rows fetches the next step's record meanwhile, a line for each column. R12 is that line. R13 holds the
// strides from it, in four words that take turns, and is 0 in a run with no tape.

// lookAhead follows a Wind by the amount in AX: the next Wind will go as far again.
func (r *routine) lookAhead() {
	if r.target != avx512 {
		return
	}
	last := r.VectorBytes
	if r.halfFull() {
		last += r.SlotBytes() / 2
	}
	strides := last<<16 | r.VectorBytes<<48 | r.VectorBytes<<32 | r.VectorBytes
	r.write(sprintLines("ADDL %d(R8), AX; LEAQ (DI)(AX*%d), R12; MOVQ $%#x, R13", frameTape, r.size, strides))
}

func (r *routine) fetchAhead() {
	switch {
	case r.target != avx512:
	case r.halfFull():
		r.write(sprintLines("PREFETCHT1 (R12); MOVWLZX R13, R10; ROLQ $16, R13; ADDQ R10, R12"))
	default:
		r.write(sprintLines("PREFETCHT1 (R12); MOVBLZX R13, R10; ADDQ R10, R12"))
	}
}

func (r *routine) halfFull() bool { return 2*r.live == r.Vectors }
