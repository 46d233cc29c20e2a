package arrays

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// Multiply implements update.Machine.
func (m *Machine) Multiply(op *engine.Op, memory []float64) {
	to, left, right := op.Views[0], op.Views[1], op.Views[2]
	group, depth := m.path.Group, left.Columns
	m.left, m.right = pack(m.left, memory, left.T(), group), pack(m.right, memory, right, group)
	for top := 0; top < to.Rows; top += group / 2 {
		for column := 0; column < to.Columns; column += group {
			clear(m.block[:group*group/2])
			if depth > 0 {
				m.path.Multiply(&m.block[0], &m.left[(top-top%group)*depth+top%group], &m.right[column*depth], depth)
			}
			for row := range min(group/2, to.Rows-top) {
				cells, sums := memory[to.Cell(top+row, column):][:min(group, to.Columns-column)], m.block[row*group:]
				if op.Keep == 0 {
					copy(cells, sums)
					continue
				}
				for j, cell := range cells {
					cells[j] = sums[j] + op.Keep*cell
				}
			}
		}
	}
}

// pack cuts a matrix into groups of columns, and stores each group row by row. What fills the last group is never used.
func pack(packed, memory []float64, v engine.View, group int) []float64 {
	size := (v.Columns + group - 1) / group * group * v.Rows
	packed = slices.Grow(packed[:0], size)[:size]
	for column := 0; column < v.Columns; column += group {
		for row := range v.Rows {
			move(packed[column*v.Rows+row*group:], 1, memory[v.Cell(row, column):], v.Across, min(group, v.Columns-column))
		}
	}
	return packed
}
