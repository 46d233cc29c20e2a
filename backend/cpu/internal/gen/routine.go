package main

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
)

// value is one vector register's worth.
type value struct {
	register int
	pinned   bool     // its register is chosen in advance
	memory   *address // where its reader finds it, if it is never loaded
	reads    int      // that are yet to come
	origin   *step
}

// vec is a value for each interleaved copy of the code, or one that the copies share.
type vec []*value

func (v vec) way(i int) *value { return v[i%len(v)] }

type step struct {
	op    opcode
	size  int // of an element, in bytes
	dst   *value
	args  []*value
	imm   int
	at    address
	lines []string
}

// routine collects the steps of one function.
type routine struct {
	*file
	size     int // of the elements that new steps work on
	ways     int // the copies being interleaved
	reserved int // registers below this are pinned
	steps    []*step
}

func (r *routine) write(lines []string) { r.steps = append(r.steps, &step{op: opText, lines: lines}) }

func (r *routine) record(s step) *value {
	s.size, s.dst = r.size, &value{origin: &s}
	for _, arg := range s.args {
		arg.reads++
	}
	r.steps = append(r.steps, &s)
	return s.dst
}

func (r *routine) withImm(op opcode, imm int, args ...vec) (result vec) {
	ways := 1
	for _, arg := range args {
		ways = max(ways, len(arg))
	}
	for i := range ways {
		s := step{op: op, imm: imm}
		for _, arg := range args {
			s.args = append(s.args, arg.way(i))
		}
		result = append(result, r.record(s))
	}
	return result
}

func (r *routine) op(op opcode, args ...vec) vec { return r.withImm(op, 0, args...) }

func (r *routine) add(a, b vec) vec     { return r.op(opAdd, a, b) }
func (r *routine) sub(a, b vec) vec     { return r.op(opSub, a, b) }
func (r *routine) mul(a, b vec) vec     { return r.op(opMul, a, b) }
func (r *routine) div(a, b vec) vec     { return r.op(opDiv, a, b) }
func (r *routine) fma(a, b, c vec) vec  { return r.op(opFMA, a, b, c) }
func (r *routine) fnma(a, b, c vec) vec { return r.op(opFNMA, a, b, c) }
func (r *routine) and(a, b vec) vec     { return r.op(opAnd, a, b) }
func (r *routine) or(a, b vec) vec      { return r.op(opOr, a, b) }
func (r *routine) xor(a, b vec) vec     { return r.op(opXor, a, b) }
func (r *routine) abs(a vec) vec        { return r.and(r.bits(r.signBit()-1), a) }

func (r *routine) shiftLeft(a vec, n int) vec  { return r.withImm(opShiftLeft, n, a) }
func (r *routine) shiftRight(a vec, n int) vec { return r.withImm(opShiftRight, n, a) }

func (r *routine) xor3(a, b, c vec) vec {
	if r.ternary {
		return r.withImm(opLogic3, 0x96, a, b, c)
	}
	return r.xor(a, r.xor(b, c))
}

// flip negates a where sign's top bit is set.
func (r *routine) flip(a, sign vec) vec {
	if r.ternary {
		return r.withImm(opLogic3, 0x78, a, sign, r.bits(r.signBit()))
	}
	return r.xor(a, r.and(sign, r.bits(r.signBit())))
}

func (r *routine) signBit() uint64 { return 1 << (8*r.size - 1) }

// pick returns the one that suits the routine's precision.
func pick[T any](r *routine, single, double T) T {
	if r.size == 4 {
		return single
	}
	return double
}

func (r *routine) bitsOf(x float64) uint64 {
	return pick(r, uint64(math.Float32bits(float32(x))), math.Float64bits(x))
}

func (r *routine) number(x float64) vec { return r.bits(r.bitsOf(x)) }

func (r *routine) bits(bits uint64) vec {
	if !slices.Contains(r.constants, bits) {
		r.constants = append(r.constants, bits)
	}
	return r.broadcast(address{pointerConstants, 8 * slices.Index(r.constants, bits)})
}

func (r *routine) broadcast(from address) vec { return vec{r.record(step{op: opBroadcast, at: from})} }

func (r *routine) load(from address) vec { return r.loadEach(opLoad, from, r.VectorBytes) }

func (r *routine) loadEach(op opcode, from address, stride int) (v vec) {
	for i := range r.ways {
		v = append(v, r.record(step{op: op, at: address{from.base, from.offset + i*stride}}))
	}
	return v
}

func (r *routine) store(to address, v vec) {
	for i := range r.ways {
		r.record(step{op: opStore, args: []*value{v.way(i)}, at: address{to.base, to.offset + i*r.VectorBytes}})
	}
}

// register is what a pinned register holds now.
func (r *routine) register(n int) vec { return vec{{register: n, pinned: true}} }

// pin makes v, which nothing has read yet, the new content of a register.
func (r *routine) pin(n int, v vec) {
	if v[0].pinned || v[0].origin != r.steps[len(r.steps)-1] {
		v = r.op(opMove, v)
	}
	v[0].register, v[0].pinned = n, true
}

// stride is a pointer that a loop moves on, by so many bytes for each vector.
type stride struct {
	pointer pointer
	bytes   int
}

// maxWays is enough copies to keep two pipes busy through a chain of four-cycle operations.
const maxWays = 8

// loop runs body over this many vectors, interleaving as many copies as the registers can hold.
func (r *routine) loop(vectors int, body func(), strides ...stride) {
	before := r.steps
	for r.ways = min(maxWays, 1<<bits.Len(uint(vectors-1))); r.ways > 1; r.ways /= 2 {
		r.steps = nil
		body()
		if _, fits := r.assemble(); fits {
			break
		}
	}
	r.steps = before
	whole, rest := vectors/r.ways, vectors%r.ways
	if whole > 0 {
		r.interleave(r.ways, whole, body, strides)
	}
	if rest > 0 {
		r.interleave(rest, 1, body, strides)
	}
}

func (r *routine) interleave(ways, times int, body func(), strides []stride) {
	r.ways = ways
	label := fmt.Sprint("loop", len(r.steps))
	r.write(r.repeat(label, times))
	body()
	for _, s := range strides {
		r.write(r.point(s.pointer, address{s.pointer, s.bytes * r.ways}))
	}
	r.write(r.again(label))
	r.ways = 1
}
