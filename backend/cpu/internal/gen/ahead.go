package main

// A long tape lies beyond the L2 cache, and waiting for it would take a quarter of a gradient's time. So on amd64,
// the products' loops fetch the next step's record meanwhile, a vector at a time. R12 is that vector. R13 is the
// stride from it, and is 0 in a run with no tape. Where slots are half full, it holds four strides that take turns.

// lookAhead follows a Wind by the amount in AX: the next Wind will go as far again.
func (r *routine) lookAhead() {
	if r.arch != "amd64" {
		return
	}
	strides := r.VectorBytes
	if r.halfFull() {
		strides |= (r.VectorBytes+r.SlotBytes()/2)<<16 | r.VectorBytes<<32 | r.VectorBytes<<48
	}
	r.write(sprintLines("ADDL %d(R8), AX; LEAQ (DI)(AX*%d), R12; MOVQ $%#x, R13", frameTape, r.size, strides))
}

func (r *routine) fetchAhead() {
	switch {
	case r.arch != "amd64":
	case r.halfFull():
		r.write(sprintLines("PREFETCHT1 (R12); MOVWLZX R13, R10; ROLQ $16, R13; ADDQ R10, R12"))
	default:
		r.write(sprintLines("PREFETCHT1 (R12); ADDQ R13, R12"))
	}
}

func (r *routine) halfFull() bool { return 2*r.live == r.Vectors }
