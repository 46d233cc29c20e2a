package arrays

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// Multiply implements update.Machine.
func (m *Machine) Multiply(op *engine.Op, memory []float64) {
	to, height, width := op.Views[0], m.path.Group/2, m.path.Group
	lefts, left := readable(memory, op.Views[1].T(), height, false, &m.left)
	rights, right := readable(memory, op.Views[2], width, true, &m.right)
	for top := 0; top < to.Rows; top += height {
		for column := 0; column < to.Columns; column += width {
			clear(m.block)
			if left.Rows > 0 {
				m.path.Multiply(&m.block[0], &lefts[left.Cell(0, top)], &rights[right.Cell(0, column)], left.Rows, left.Across, left.Down, right.Down)
			}
			for row := range min(height, to.Rows-top) {
				cells := memory[to.Cell(top+row, column):][:min(width, to.Columns-column)]
				addScaled(cells, op.Keep, m.block[row*width:][:len(cells)])
			}
		}
	}
}

func addScaled(cells []float64, keep float64, sums []float64) {
	if keep == 0 {
		copy(cells, sums)
		return
	}
	for j, sum := range sums {
		cells[j] = sum + keep*cells[j]
	}
}

// readable returns a matrix of which whole groups of columns can be read, and side by side if need be: the one in
// memory, or else a copy. What lies past its last column is never used.
func readable(memory []float64, v engine.View, group int, sideBySide bool, room *[]float64) ([]float64, engine.View) {
	columns := (v.Columns + group - 1) / group * group
	if (v.Across == 1 || !sideBySide) && v.Cell(v.Rows-1, columns-1) < len(memory) {
		return memory, v
	}
	*room = slices.Grow((*room)[:0], v.Rows*columns)[:v.Rows*columns]
	for column := range v.Columns {
		move((*room)[min(column, len(*room)):], columns, memory[v.Cell(0, column):], v.Down, v.Rows)
	}
	return *room, engine.View{}.Part(0, v.Rows, columns)
}
