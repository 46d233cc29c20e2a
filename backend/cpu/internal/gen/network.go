package main

import (
	"fmt"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
)

// network writes the handlers that work on runs of slots.
func (r *routine) network(op code.Op) {
	switch kind, height := op.Block(); {
	case kind == code.Outer:
		r.outer(height)
	case kind >= code.Rows:
		r.rows(kind, height)
	case kind == code.Spin:
		r.spin()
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

// convey writes Save or Restore.
func (r *routine) convey(op code.Op) {
	r.open(pointerA, fieldA, op == code.Restore)
	r.open(pointerDst, fieldDst, op == code.Save)
	r.count(fieldCount, func() {
		for n := range r.live {
			r.store(r.vector(pointerDst, 0, n), r.load(r.vector(pointerA, 0, n)))
		}
	}, stride{pointerA, r.SlotBytes()}, stride{pointerDst, r.SlotBytes()})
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
func (r *routine) rows(kind code.Op, height int) {
	width := code.BlockWidth
	if 2*height <= r.Height {
		width *= 2
	}
	weight := func(row int) vec { return r.broadcast(address{pointerB, row * r.size}) }
	nextWeights := stride{pointerB, height * r.size}
	runs := [][2]uintptr{{fieldA, fieldCount}, {fieldC, fieldMore}}
	if kind == code.RowsRamp || kind == code.RowsRecord {
		runs = runs[:1]
	}
	r.open(pointerDst, fieldDst, false)
	for first := 0; first < r.live; first += width {
		width = min(width, r.live-first)
		r.reserved = max(r.reserved, height*width)
		r.open(pointerB, fieldB, false)
		for n := range height * width {
			r.pin(n, weight(n/width))
		}
		r.write(r.point(pointerB, address{pointerB, nextWeights.bytes}))
		for _, run := range runs {
			r.open(pointerA, run[0], false)
			r.count(run[1], func() {
				r.accumulateBlock(height, width, weight, func(n int) vec { return r.load(r.vector(pointerA, 0, first+n)) })
				if kind != code.RowsRamp {
					r.fetchAhead()
				}
			}, stride{pointerA, r.SlotBytes()}, nextWeights)
		}
		r.finishBlock(kind, height, first, width)
	}
}

// finishBlock takes a block from the registers to memory. Its vectors are those of a slot from first on.
func (r *routine) finishBlock(kind code.Op, height, first, width int) {
	if kind == code.RowsRecord || kind == code.RowsBack {
		r.open(pointerA, fieldTape, true)
	}
	if kind == code.RowsBack {
		r.open(pointerB, fieldSums, false)
	}
	var one, half vec
	if kind != code.Rows {
		one, half = r.number(1), r.number(0.5)
	}
	// AVX2 has no register left to keep the zero in.
	slopeAt := func(z vec) vec { return r.op(opMin, r.op(opMax, z, r.number(0)), one) }
	ramp := func(z, slope vec) vec { return r.mul(slope, r.fnma(slope, half, z)) }
	for n := range height * width {
		row, column := n/width, n%width
		x, dst, tape := r.register(n), r.vector(pointerDst, row, first+column), r.vector(pointerA, row, first+column)
		switch kind {
		case code.Rows:
			r.store(dst, x)
		case code.RowsRecord:
			r.store(tape, x)
			fallthrough
		case code.RowsRamp:
			r.store(dst, ramp(x, slopeAt(x)))
		default:
			z := r.load(tape)
			slope := slopeAt(z)
			r.pin(n, r.mul(slope, x))
			r.store(dst, x)
			r.store(tape, ramp(z, slope))
		}
	}
	if kind == code.RowsBack {
		for row := range height {
			bias := r.vector(pointerB, 0, row)
			sum := r.load(bias)
			for column := range width {
				sum = r.add(sum, r.register(row*width+column))
			}
			r.store(bias, sum)
		}
	}
}

// bandHeight is the most rows that outer works on at once. The stores of a taller band's sums come in
// a burst too long for the processor to hide behind the next band's arithmetic.
const bandHeight = 3

// outer takes each group of columns through the block's bands, while the group is in the L1 cache.
func (r *routine) outer(height int) {
	r.open(pointerA, fieldA, false)
	r.open(pointerB, fieldTape, true)
	r.open(pointerDst, fieldSums, false)
	r.count(fieldCount, func() {
		for top, rows := range code.Cut(height, bandHeight) {
			r.outerBand(top, rows)
		}
	}, stride{pointerB, code.BlockWidth * r.SlotBytes()}, stride{pointerDst, height * code.BlockWidth * r.VectorBytes})
}

// outerBand keeps the sums of some rows by a group of columns in registers, while it passes over all the lanes.
func (r *routine) outerBand(top, height int) {
	sums := height * code.BlockWidth
	sum := func(n int) address { return r.vector(pointerDst, 0, top*code.BlockWidth+n) }
	r.reserved = max(r.reserved, sums)
	for n := range sums {
		r.pin(n, r.load(sum(n)))
	}
	for n := range r.live {
		r.accumulateBlock(height, code.BlockWidth,
			func(row int) vec { return r.load(r.vector(pointerA, top+row, n)) },
			func(column int) vec { return r.load(r.vector(pointerB, column, n)) })
		if n%code.BlockWidth == 0 {
			r.fetchAhead()
		}
	}
	for n := range sums {
		r.store(sum(n), r.register(n))
	}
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
