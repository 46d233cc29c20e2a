package main

import (
	"math"
	"unsafe"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// Only their layouts are used.
var (
	frame code.Frame
	noise code.Noise
)

// draw writes Uniforms or Normals. Pointer A holds the sequence, and B walks over its lanes.
func (r *routine) draw(op code.Op) {
	sequence := unsafe.Offsetof(frame.Uniforms)
	if op == code.Normals {
		sequence = unsafe.Offsetof(frame.Normals)
	}
	r.write(r.point(pointerA, at(pointerFrame, sequence)))
	r.write(r.point(pointerB, at(pointerFrame, sequence)))
	if r.size == 4 {
		r.loop(r.live, func() { r.drawSingles(op) }, stride{pointerB, r.VectorBytes}, stride{pointerDst, r.VectorBytes})
	} else {
		r.drawDoubles(op)
	}
	r.write(r.increment(at(pointerA, unsafe.Offsetof(noise.Block))))
}

func (r *routine) storeDraw(i int, v vec) { r.store(address{pointerDst, i * r.SlotBytes()}, v) }

func (r *routine) drawSingles(op code.Op) {
	words := r.philox()
	for i := 0; i < 4; i += 2 {
		if op == code.Uniforms {
			r.storeDraw(i, r.uniform(words[i]))
			r.storeDraw(i+1, r.uniform(words[i+1]))
			continue
		}
		radius := r.xor(r.radius(r.radiusInput(words[i])), r.shiftLeft(words[i], 31))
		r.turn(i, radius, r.op(opToFloat, words[i+1]))
	}
}

// drawDoubles passes the words through the frame as the float32 values that the draws start from.
func (r *routine) drawDoubles(op code.Op) {
	word := func(i int) address { return address{pointerSpare, i * int(unsafe.Sizeof(frame.Words[0]))} }
	r.size = 4
	r.write(r.point(pointerSpare, at(pointerFrame, unsafe.Offsetof(frame.Words))))
	r.loop(r.Vectors/2, func() {
		for i, w := range r.philox() {
			switch {
			case op == code.Uniforms:
				r.store(word(i), r.uniform(w))
			case i%2 == 0:
				r.store(word(i), r.xor(r.radiusInput(w), r.shiftLeft(w, 31)))
			default:
				r.store(word(i), r.op(opToFloat, w))
			}
		}
	}, stride{pointerB, r.VectorBytes}, stride{pointerSpare, r.VectorBytes})

	r.size = 8
	widen := func(i int) vec { return r.loadEach(opLoadWiden, word(i), r.VectorBytes/2) }
	r.write(r.point(pointerSpare, at(pointerFrame, unsafe.Offsetof(frame.Words))))
	r.loop(r.Vectors, func() {
		for i := 0; i < 4; i += 2 {
			if op == code.Uniforms {
				r.storeDraw(i, widen(i))
				r.storeDraw(i+1, widen(i+1))
				continue
			}
			signed := widen(i)
			r.turn(i, r.flip(r.radius(r.abs(signed)), signed), widen(i+1))
		}
	}, stride{pointerSpare, r.VectorBytes / 2}, stride{pointerDst, r.VectorBytes})
}

// philox returns the words of the sequence's next block, from what code.Noise has prepared.
// A product's halves come shuffled, so words 0 and 1 are kept shuffled, and words 2 and 3 in order.
func (r *routine) philox() [4]vec {
	shared := func(offset uintptr) vec { return r.broadcast(at(pointerA, offset)) }
	perLane := func(offset uintptr) vec { return r.load(at(pointerB, offset)) }
	var w [4]vec
	high, low := r.mulHalves(r.xor(shared(unsafe.Offsetof(noise.First)), shared(unsafe.Offsetof(noise.Block))), r.bits(philox.Multiplier0))
	w[0], w[1] = r.mulHalves(r.xor(high, perLane(unsafe.Offsetof(noise.Second))), r.bits(philox.Multiplier1))
	w[0] = r.xor(w[0], r.op(opShuffle, perLane(unsafe.Offsetof(noise.Third0))))
	w[2], w[3] = r.xor(low, perLane(unsafe.Offsetof(noise.Third2))), perLane(unsafe.Offsetof(noise.Third3))
	for round := uintptr(3); round < philox.Rounds; round++ {
		key := unsafe.Offsetof(noise.Keys) + round*unsafe.Sizeof(noise.Keys[0])
		high0, low0 := r.mulHalves(w[0], r.bits(philox.Multiplier0))
		next2 := r.xor3(high0, w[3], shared(key+4))
		high1, low1 := r.mulHalves(w[2], r.bits(philox.Multiplier1))
		w = [4]vec{r.xor3(high1, w[1], shared(key)), low1, next2, low0}
	}
	return [4]vec{r.op(opShuffle, w[0]), r.op(opShuffle, w[1]), w[2], w[3]}
}

// mulHalves finishes each copy before the next, so that one pair of products is live at a time.
func (r *routine) mulHalves(words, multiplier vec) (high, low vec) {
	for _, word := range words {
		second := r.op(opMulSecond, vec{word}, multiplier)
		first := r.op(opMulFirst, vec{word}, multiplier)
		high, low = append(high, r.op(opHighHalves, first, second)...), append(low, r.op(opLowHalves, first, second)...)
	}
	return high, low
}

func (r *routine) uniform(word vec) vec {
	return r.fma(r.op(opToFloat, r.shiftRight(word, 9)), r.number(0x1p-23), r.number(0x1p-24))
}

// radiusInput is 2³¹ times the uniform behind a radius.
func (r *routine) radiusInput(word vec) vec {
	return r.op(opToFloat, r.or(r.shiftRight(word, 1), r.bits(1)))
}

func (r *routine) radius(input vec) vec {
	f, exponent, unit := r.normalize(input, 31)
	whole := r.mul(exponent, r.number(-2*math.Ln2*unit))
	ratio, f := r.log1p(f, -2, 2*r.ulp())
	return r.op(opSqrt, r.fma(ratio, f, whole))
}

// turn stores draws i and i + 1, at the angle of π * word / 2³².
func (r *routine) turn(i int, radius, word vec) {
	const reach = 2.46875 // a little over (π/2)²
	angle := r.mul(word, r.number(math.Pi*0x1p-32))
	z := r.mul(angle, angle)
	r.storeDraw(i, r.mul(r.polynomial(z, cosOfZ.fit(0, reach, r.ulp())), radius))
	r.storeDraw(i+1, r.mul(r.polynomial(z, sinOverXOfZ.fit(0, reach, r.ulp())), r.mul(angle, radius)))
}
