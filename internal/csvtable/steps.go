package csvtable

import (
	"cmp"
	"iter"

	"github.com/dpgpd/dpgpd/internal/fault"
)

// steps is what a table keeps with Options.Steps, which the methods of this file need.
type steps struct {
	text  []byte // labels are read from it again, which costs less than keeping every cell
	lines []int32
	gaps  []Gap
}

// Gap is a stretch of empty rows between two others. It starts on Line, and Row is the one under it.
type Gap struct{ Row, Line int }

// readSteps adds no row for an empty one, and notes where it was.
func (t *Table) readSteps(text []byte) (err error) {
	t.steps = steps{text: text, lines: make([]int32, 0, t.mostRows)}
	empty := 0 // the first empty line since the last row
	t.records(text, t.delimiter, func(r row) bool {
		if r.line < t.start {
			return true
		}
		if t.rows == 0 && count(r.cells, t.isMissing) == len(r.cells) { // units such as -,- or a logger's first try
			t.start = r.line + 1
			return true
		}
		if r.blanks > 0 || r.cells == nil {
			empty = cmp.Or(empty, r.line-r.blanks)
		}
		if r.cells == nil {
			return true
		}
		if empty > 0 && t.rows > 0 {
			t.steps.gaps = append(t.steps.gaps, Gap{t.rows, empty})
		}
		err, empty = t.check(r), 0
		t.add(r)
		t.steps.lines = append(t.steps.lines, int32(r.line))
		return err == nil
	})
	return err
}

// Rows counts those that are not empty.
func (t *Table) Rows() int { return t.rows }

// Line is where a row stands in the file.
func (t *Table) Line(row int) int { return int(t.steps.lines[row]) }

// Gaps lists the empty rows that were passed over.
func (t *Table) Gaps() []Gap { return t.steps.gaps }

// Header gives the columns' names, and any doubt that these are the names.
func (t *Table) Header() (names []string, doubt error) { return t.header.cells, t.doubt }

// HasText reports whether a column has a cell that is neither a number nor a missing value.
func (t *Table) HasText(place int) bool { return t.columns[place].text.line > 0 }

// Numbers gives a column's own values, not a copy.
func (t *Table) Numbers(place int) ([]float64, error) {
	if err := t.settle(place); err != nil {
		return nil, fault.Input("%s: %w", t.file, err)
	}
	return t.columns[place].values, nil
}

// Cells gives a column's text, row by row.
func (t *Table) Cells(place int) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		next := 0
		t.records(t.steps.text, t.delimiter, func(r row) bool {
			if r.line < t.start || r.cells == nil {
				return true
			}
			next++
			return yield(next-1, r.cell(place))
		})
	}
}
