package vm

import (
	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// network runs the ops from Lookup on. Each sum of a gradient is one number here.
func (m *Machine[T]) network(in *code.Instr) {
	size, tape := int(in.Count)*plainLanes, m.Memory[m.frame.Tape:]
	switch op, height := in.Op.Block(); {
	case op == code.Outer:
		outerPlain(m.Memory, tape, in, height)
	case op >= code.Rows:
		rowsPlain(m.Memory, in, height)
		finishPlain(m.Memory, tape, in)
	case op == code.Lookup:
		m.lookUp(in, m.lanes)
	case op == code.Turns:
		m.turns(in)
	case op == code.Wind:
		m.frame.Tape += in.A
	case op == code.Save:
		copy(tape[in.Dst:], m.Memory[in.A:][:size])
	case op == code.Restore:
		copy(m.Memory[in.Dst:], tape[in.A:][:size])
	}
}

// finishPlain does what follows the product in an op of the Rows family.
func finishPlain[T Float](memory, tape []T, in *code.Instr) {
	op, height := in.Op.Block()
	block := memory[in.Dst:][:height*plainLanes]
	switch op {
	case code.RowsRamp:
		rampPlain(block)
	case code.RowsRecord:
		copy(tape[in.Tape:], block)
		rampPlain(block)
	case code.RowsBack:
		zs, sums := tape[in.Tape:][:len(block)], memory[in.Sums:]
		for i, z := range zs {
			block[i] *= T(lane.RampSlope(float64(z)))
			sums[i/plainLanes] += block[i]
		}
		rampPlain(zs)
	}
}

func rampPlain[T Float](zs []T) {
	for i, z := range zs {
		zs[i] = T(lane.Ramp(float64(z)))
	}
}

func slotAt[T Float](memory []T, first uint32, n int) *[plainLanes]T {
	return (*[plainLanes]T)(memory[int(first)+n*plainLanes:])
}

//nolint:unconvert // the conversion rounds
func rowsPlain[T Float](memory []T, in *code.Instr, height int) {
	count := int(in.Count)
	for row := range height {
		sum, weights := slotAt(memory, in.Dst, row), memory[int(in.B)+row:]
		read(sum, code.Cell, weights)
		for column := range count + int(in.More) {
			first, n := in.A, column
			if column >= count {
				first, n = in.C, column-count
			}
			weight := weights[(column+1)*height]
			for i, x := range slotAt(memory, first, n) {
				sum[i] += T(weight * x)
			}
		}
	}
}

// outerPlain runs a row's four sums side by side, since each alone would wait for its own additions.
//
//nolint:unconvert // the conversion rounds
func outerPlain[T Float](memory, tape []T, in *code.Instr, height int) {
	for n := range int(in.Count) * height {
		sums, first := (*[code.BlockWidth]T)(memory[int(in.Sums)+n*code.BlockWidth:]), n/height*code.BlockWidth
		x0, x1, x2, x3 := slotAt(tape, in.Tape, first), slotAt(tape, in.Tape, first+1), slotAt(tape, in.Tape, first+2), slotAt(tape, in.Tape, first+3)
		s0, s1, s2, s3 := sums[0], sums[1], sums[2], sums[3]
		for i, adjoint := range slotAt(memory, in.A, n%height) {
			s0, s1, s2, s3 = s0+T(adjoint*x0[i]), s1+T(adjoint*x1[i]), s2+T(adjoint*x2[i]), s3+T(adjoint*x3[i])
		}
		*sums = [...]T{s0, s1, s2, s3}
	}
}
