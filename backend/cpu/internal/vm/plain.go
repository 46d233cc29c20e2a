package vm

import (
	"math"
	"unsafe"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

const (
	plainLanes = 32
	plainGroup = 4
)

// plain is the machine in Go. It rounds every product, as in T(a*b), which forbids the compiler to
// fuse it into a sum: so in float64 it gives the bits of the scalar definition.
type plain[T Float] struct {
	sums              [code.Sums][plainLanes]T
	a, b              [plainLanes]T
	uniforms, normals draws
}

// draws is a tile's position in a sequence.
type draws struct {
	stream       philox.Stream
	kind         philox.Kind
	first, block uint32
}

func (m *Machine[T]) runPlain(list []code.Instr, step int) {
	p, memory := &m.plain, m.Memory
	for at, x := 0, &p.sums[0]; ; at++ {
		in := &list[at]
		if in.Op >= code.Lookup {
			m.network(in)
			continue
		}
		a, b := read(&p.a, in.Form.A, memory[in.A:]), read(&p.b, in.Form.B, memory[in.B:])
		switch dst := memory[in.Dst:]; {
		case in.Op == code.Halt:
			return
		case in.Op == code.Jump:
			at += int(in.A)
		case in.Op == code.Pick:
			dst[0] = a[step]
		case in.Op <= code.StoreThird:
			copy(dst, p.sums[in.Op-code.Store][:])
		case in.Op == code.LoadAll:
			for i := range p.sums {
				read(&p.sums[i], code.Cell, memory[int(in.A)+i:])
			}
		case in.Op == code.AddProductAll:
			addProducts(&p.sums, a, memory[in.B:])
		case in.Op == code.Load:
			*x = *a
		case in.Op <= code.Floor:
			unary(in.Op, x)
		case in.Op <= code.Max:
			arithmetic(in.Op, x, a)
		case in.Op <= code.Equal:
			compare(in.Op, x, a)
		case in.Op <= code.MulSubFrom:
			products(in.Op, x, a, b)
		case in.Op <= code.ReplaceIf:
			choose(in.Op, x, a, b)
		case in.Op == code.Uniforms:
			drawBlock(dst, &p.uniforms)
		case in.Op == code.Normals:
			drawBlock(dst, &p.normals)
		default:
			evaluate(code.Functions[in.Op], (*[plainLanes]T)(dst), a, b)
		}
	}
}

// read returns an operand, built in spare unless it is a slot as it stands.
func read[T Float](spare *[plainLanes]T, mode code.Mode, memory []T) *[plainLanes]T {
	slot := (*[plainLanes]T)(memory)
	switch mode {
	case code.Slot:
		return slot
	case code.Cell:
		for i, value := 0, slot[0]; i < plainLanes; i += 4 {
			spare[i], spare[i+1], spare[i+2], spare[i+3] = value, value, value, value
		}
	case code.AbsSlot:
		*spare = *slot
		unary(code.Abs, spare)
	case code.SquaredSlot:
		products(code.Product, spare, slot, slot)
	}
	return spare
}

func unary[T Float](op code.Op, x *[plainLanes]T) {
	switch op {
	case code.Neg:
		for i := range x {
			x[i] = -x[i]
		}
	case code.Abs:
		for i := range x {
			x[i] = T(math.Abs(float64(x[i])))
		}
	case code.Square:
		products(code.Product, x, x, x)
	case code.Sqrt:
		evaluate(lane.Sqrt, x, x, x)
	case code.Floor:
		evaluate(lane.Floor, x, x, x)
	}
}

func arithmetic[T Float](op code.Op, x, a *[plainLanes]T) {
	switch op {
	case code.Add:
		for i := range x {
			x[i] += a[i]
		}
	case code.Sub:
		for i := range x {
			x[i] -= a[i]
		}
	case code.SubFrom:
		for i := range x {
			x[i] = a[i] - x[i]
		}
	case code.Mul:
		products(code.Product, x, x, a)
	case code.Div:
		evaluate(lane.Div, x, x, a)
	case code.DivInto:
		evaluate(lane.Div, x, a, x)
	case code.Min:
		evaluate(lane.Min, x, x, a)
	case code.Max:
		evaluate(lane.Max, x, x, a)
	}
}

func compare[T Float](op code.Op, x, a *[plainLanes]T) {
	switch op {
	case code.Less:
		evaluate(lane.Less, x, x, a)
	case code.LessEq:
		evaluate(lane.LessEq, x, x, a)
	case code.Greater:
		evaluate(lane.Less, x, a, x)
	case code.GreaterEq:
		evaluate(lane.LessEq, x, a, x)
	case code.Equal:
		evaluate(lane.Equal, x, x, a)
	}
}

//nolint:unconvert // the conversions round
func products[T Float](op code.Op, x, a, b *[plainLanes]T) {
	switch op {
	case code.Product:
		for i := range x {
			x[i] = a[i] * b[i]
		}
	case code.AddProduct:
		for i := range x {
			x[i] += T(a[i] * b[i])
		}
	case code.SubProduct:
		for i := range x {
			x[i] -= T(a[i] * b[i])
		}
	case code.MulAdd:
		for i := range x {
			x[i] = b[i] + T(x[i]*a[i])
		}
	case code.MulSubFrom:
		for i := range x {
			x[i] = b[i] - T(x[i]*a[i])
		}
	}
}

//nolint:unconvert // the conversions round
func addProducts[T Float](sums *[code.Sums][plainLanes]T, a *[plainLanes]T, weights []T) {
	first, second, third := weights[0], weights[1], weights[2]
	for i, x := range a {
		sums[0][i] += T(x * first)
		sums[1][i] += T(x * second)
		sums[2][i] += T(x * third)
	}
}

func choose[T Float](op code.Op, x, a, b *[plainLanes]T) {
	condition, then, otherwise := x, a, b
	switch op {
	case code.KeepIf:
		condition, then, otherwise = a, x, b
	case code.ReplaceIf:
		condition, then, otherwise = a, b, x
	}
	for i := range x {
		if condition[i] != 0 {
			x[i] = then[i]
		} else {
			x[i] = otherwise[i]
		}
	}
}

func evaluate[T Float](op lane.Op, dst, a, b *[plainLanes]T) {
	for i := range dst {
		dst[i] = T(op.Eval(float64(a[i]), float64(b[i]), 0))
	}
}

func drawBlock[T Float](dst []T, d *draws) {
	for i := range plainLanes {
		for j, value := range d.stream.Draws(d.kind, d.first+uint32(i), d.block) {
			dst[j*plainLanes+i] = T(value)
		}
	}
	d.block++
}

func multiplyPlain(block, left, right *float64, lanes, leftRow, leftLane, rightLane int) {
	sums := unsafe.Slice(block, plainGroup*plainGroup/2)
	lefts, rights := unsafe.Slice(left, (lanes-1)*leftLane+(plainGroup/2-1)*leftRow+1), unsafe.Slice(right, (lanes-1)*rightLane+plainGroup)
	for row := range plainGroup / 2 {
		sum := (*[plainGroup]float64)(sums[row*plainGroup:])
		s0, s1, s2, s3 := sum[0], sum[1], sum[2], sum[3]
		for lane := range lanes {
			l, r := lefts[lane*leftLane+row*leftRow], (*[plainGroup]float64)(rights[lane*rightLane:])
			s0, s1, s2, s3 = s0+float64(l*r[0]), s1+float64(l*r[1]), s2+float64(l*r[2]), s3+float64(l*r[3])
		}
		*sum = [plainGroup]float64{s0, s1, s2, s3}
	}
}
