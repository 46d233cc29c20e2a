package main

import (
	"fmt"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
)

// network writes the handlers that work on runs of slots.
func (r *routine) network(op code.Op) {
	switch {
	case op >= code.Outer:
		r.outer(int(op-code.Outer) + 1)
	case op >= code.Rows:
		r.rows(int(op-code.Rows) + 1)
	case op == code.Spin:
		r.spin()
	case op == code.RampBack:
		r.rampBack()
	default:
		r.convey(op)
	}
	r.write(r.dispatch())
}

// count runs body as often as a field of the instruction says, which may be never.
func (r *routine) count(field uintptr, body func(), strides ...stride) {
	label := fmt.Sprint("loop", len(r.steps))
	r.write(r.repeatBy(label, field))
	body()
	for _, s := range strides {
		r.write(r.point(s.pointer, address{s.pointer, s.bytes}))
	}
	r.write(append(r.again(label), label+"_end:"))
}

func (r *routine) open(p pointer, field uintptr, onTape bool) {
	r.write(r.decode(p, field, r.size))
	if onTape {
		r.write(r.offsetBy(p, frameTape, r.size))
	}
}

// vector is the address of vector n of a slot.
func (r *routine) vector(p pointer, slot, n int) address {
	return address{p, slot*r.SlotBytes() + n*r.VectorBytes}
}

// convey writes the ops that take slots from A to Dst, one of which may be on the tape.
func (r *routine) convey(op code.Op) {
	r.open(pointerA, fieldA, op == code.Restore || op == code.RampAgain)
	r.open(pointerDst, fieldDst, op == code.Save || op == code.RampSave)
	r.count(fieldCount, func() {
		var ramp func(vec) vec
		if op != code.Save && op != code.Restore {
			ramp = r.ramp()
		}
		for n := range r.live {
			x, to := r.load(r.vector(pointerA, 0, n)), r.vector(pointerDst, 0, n)
			if op == code.RampSave {
				r.store(to, x)
				to.base = pointerA
			}
			if ramp != nil {
				x = ramp(x)
			}
			r.store(to, x)
		}
	}, stride{pointerA, r.SlotBytes()}, stride{pointerDst, r.SlotBytes()})
}

func (r *routine) rampSlope() func(z vec) vec {
	zero, one := r.number(0), r.number(1)
	return func(z vec) vec { return r.op(opMin, r.op(opMax, z, zero), one) }
}

func (r *routine) ramp() func(z vec) vec {
	slopeOf, half := r.rampSlope(), r.number(0.5)
	return func(z vec) vec {
		slope := slopeOf(z)
		return r.mul(slope, r.fnma(slope, half, z))
	}
}

func (r *routine) rampBack() {
	r.open(pointerA, fieldA, true)
	r.open(pointerB, fieldB, false)
	r.open(pointerDst, fieldDst, false)
	r.count(fieldCount, func() {
		slopeOf, sum := r.rampSlope(), r.load(at(pointerB, 0))
		for n := range r.live {
			adjoint := r.mul(slopeOf(r.load(r.vector(pointerA, 0, n))), r.load(r.vector(pointerDst, 0, n)))
			r.store(r.vector(pointerDst, 0, n), adjoint)
			sum = r.add(sum, adjoint)
		}
		r.store(at(pointerB, 0), sum)
	}, stride{pointerA, r.SlotBytes()}, stride{pointerB, r.VectorBytes}, stride{pointerDst, r.SlotBytes()})
}

// accumulateBlock adds lefts × rights to the pinned registers, which hold the block by rows.
func (r *routine) accumulateBlock(height, width int, left, right func(i int) vec) {
	var lefts []vec
	for row := range height {
		lefts = append(lefts, left(row))
	}
	for column := range width {
		x := right(column)
		for row, factor := range lefts {
			r.pin(row*width+column, r.fma(factor, x, r.register(row*width+column)))
		}
	}
}

// rows keeps a block of rows by vectors in registers, while it passes over all the columns.
func (r *routine) rows(height int) {
	width := code.BlockWidth
	if 2*height <= r.Height {
		width *= 2
	}
	weight := func(row int) vec { return r.broadcast(address{pointerB, row * r.size}) }
	nextWeights := stride{pointerB, height * r.size}
	r.open(pointerDst, fieldDst, false)
	for first := 0; first < r.live; first += width {
		width = min(width, r.live-first)
		r.reserved = max(r.reserved, height*width)
		r.open(pointerB, fieldB, false)
		for n := range height * width {
			r.pin(n, weight(n/width))
		}
		r.write(r.point(pointerB, address{pointerB, nextWeights.bytes}))
		for _, run := range [][2]uintptr{{fieldA, fieldCount}, {fieldC, fieldMore}} {
			r.open(pointerA, run[0], false)
			r.count(run[1], func() {
				r.accumulateBlock(height, width, weight, func(n int) vec { return r.load(r.vector(pointerA, 0, first+n)) })
				r.fetchAhead()
			}, stride{pointerA, r.SlotBytes()}, nextWeights)
		}
		for n := range height * width {
			r.store(r.vector(pointerDst, n/width, first+n%width), r.register(n))
		}
	}
}

// outer keeps a block of rows by columns in registers, while it passes over all the lanes.
func (r *routine) outer(height int) {
	r.reserved = height * code.BlockWidth
	r.open(pointerA, fieldA, false)
	r.open(pointerB, fieldB, false)
	r.open(pointerDst, fieldDst, false)
	r.count(fieldCount, func() {
		for n := range r.reserved {
			r.pin(n, r.load(r.vector(pointerDst, 0, n)))
		}
		for n := range r.live {
			of := func(p pointer) func(int) vec { return func(slot int) vec { return r.load(r.vector(p, slot, n)) } }
			r.accumulateBlock(height, code.BlockWidth, of(pointerA), of(pointerB))
		}
		for n := range r.reserved {
			r.store(r.vector(pointerDst, 0, n), r.register(n))
		}
	}, stride{pointerB, code.BlockWidth * r.SlotBytes()}, stride{pointerDst, r.reserved * r.VectorBytes})
}

func (r *routine) spin() {
	r.reserved = r.Height*code.BlockWidth + 1
	for n := range r.reserved {
		r.pin(n, r.number(1))
	}
	r.count(fieldCount, func() {
		for n := 1; n < r.reserved; n++ {
			r.pin(n, r.fma(r.register(0), r.register(0), r.register(n)))
		}
	})
}
