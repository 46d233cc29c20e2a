package arrays

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// Multiply implements update.Machine.
func (m *Machine) Multiply(op *engine.Op, memory []float64) {
	height, width, block, keep := m.path.Group/2, m.path.Group, m.block, op.Keep
	to, rows, columns, down := memory[op.Views[0].At:], op.Views[0].Rows, op.Views[0].Columns, op.Views[0].Down
	left, right, depth := &op.Views[1], &op.Views[2], op.Views[1].Columns
	lefts, leftLane, leftRow := readable(memory[left.At:], depth, rows, left.Across, left.Down, height, false, &m.left)
	rights, rightLane, _ := readable(memory[right.At:], depth, columns, right.Down, right.Across, width, true, &m.right)
	for top := 0; top < rows; top += height {
		for column := 0; column < columns; column += width {
			clear(block)
			if depth > 0 {
				m.path.Multiply(&block[0], &lefts[top*leftRow], &rights[column], depth, leftRow, leftLane, rightLane)
			}
			count := min(width, columns-column)
			for row := range min(height, rows-top) {
				addScaled(to[(top+row)*down+column:][:count], keep, block[row*width:][:count])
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

// readable returns a matrix, and the distances between its rows and its columns. Whole groups of its columns can be read,
// side by side if need be, so it may be a copy. What lies past its last column is never used.
func readable(cells []float64, rows, columns, down, across, group int, sideBySide bool, room *[]float64) (_ []float64, _, _ int) {
	padded := (columns + group - 1) / group * group
	if rows == 0 || (across == 1 || !sideBySide) && (rows-1)*down+(padded-1)*across < len(cells) {
		return cells, down, across
	}
	*room = slices.Grow((*room)[:0], rows*padded)[:rows*padded]
	for row := range rows {
		move((*room)[row*padded:], 1, cells[row*down:], across, columns)
	}
	return *room, padded, 1
}
