package csvtable

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// row is a record, without the empty cells at its end.
type row struct {
	cells []string
	line  int
	width int // with those cells
	// hole marks a lone "", which is how pandas and others tell an empty cell of one column from an empty row.
	hole bool
}

func (r row) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

func (r row) hasNumber() bool { return slices.ContainsFunc(r.cells, isNumber) }

// find lists the cells that hold a name exactly or, if there are none, in another case or spacing.
func (r row) find(name string) (found []int) {
	plain := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	var near []int
	for i, cell := range r.cells {
		if cell == name {
			found = append(found, i)
		} else if strings.EqualFold(plain(cell), plain(name)) {
			near = append(near, i)
		}
	}
	if found == nil {
		return near
	}
	return found
}

// layout is how a file holds its table.
type layout struct {
	delimiter        rune
	above            []row // titles and notes
	header           row   // with no cells if there is none
	firstLine, width int   // of the data
}

// sample reads the first rows, from which the layout is found.
func sample(data []byte, delimiter rune) (rows []row) {
	const enoughRows, enoughCells, fewestRows = 300, 50_000, 8
	cells := 0
	_ = records(data, delimiter, func(r row) bool { // the whole reading reports any fault
		if r.hole {
			return true
		}
		r.cells = slices.Clone(r.cells)
		rows, cells = append(rows, r), cells+len(r.cells)
		return len(rows) < enoughRows && (cells < enoughCells || len(rows) < fewestRows)
	})
	return rows
}

func countRows(rows []row, holds func(row) bool) int {
	return len(slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !holds(r) }))
}

// findDelimiter prefers a tab or a semicolon that sets numbers apart, since a comma may also be a decimal mark.
func findDelimiter(data []byte) (rune, []row) {
	split := func(r row) bool { return r.width > 1 && r.hasNumber() }
	byCommas := sample(data, ',')
	for _, delimiter := range "\t;" {
		rows := sample(data, delimiter)
		if n := countRows(rows, split); n > 0 && 2*n >= countRows(byCommas, split) {
			return delimiter, rows
		}
	}
	// One name over rows such as 1,5 is one column with decimal commas.
	whole := sample(data, ';')
	if first := slices.IndexFunc(whole, row.hasNumber); first > 0 && first < len(byCommas) && byCommas[first-1].width == 1 &&
		slices.ContainsFunc(whole[first:], func(r row) bool { return isNumber(r.cells[0]) && strings.Contains(r.cells[0], ",") }) {
		return ';', whole
	}
	return ',', byCommas
}

func findLayout(data []byte) (l layout, err error) {
	const longestRow = 32 * MaxColumns
	head := data[:min(len(data), 8*longestRow)]
	switch {
	case bytes.IndexByte(head, 0) >= 0:
		return l, errors.New("this is not a text file; save the table as CSV")
	case len(head) > longestRow && bytes.IndexByte(head[:longestRow], '\n') < 0:
		return l, fmt.Errorf("a row is too long: the limit is %d columns", MaxColumns)
	}
	var rows []row
	l.delimiter, rows = findDelimiter(head)
	if !slices.ContainsFunc(rows, row.hasNumber) {
		return l.withoutNumbers(rows)
	}
	first, headed, err := findData(rows)
	if err != nil {
		return l, err
	}
	if l.firstLine, l.width = rows[first].line, rows[first].width; headed {
		l.above, l.header, l.width = rows[:first-1], rows[first-1], rows[first-1].width
	}
	if l.width > MaxColumns {
		return l, fmt.Errorf("a row is too long: the limit is %d columns", MaxColumns)
	}
	return l, nil
}

// withoutNumbers takes the first of the widest rows as the header, so that a fault can name its cell.
func (l layout) withoutNumbers(rows []row) (layout, error) {
	if len(rows) > 0 {
		l.header = slices.MaxFunc(rows, func(a, b row) int { return len(a.cells) - len(b.cells) })
		l.firstLine, l.width = l.header.line+1, min(l.header.width, MaxColumns)
	}
	if len(rows) == 0 || rows[len(rows)-1].line < l.firstLine {
		return l, errors.New("the table has no rows of numbers")
	}
	return l, nil
}

// pattern is what the rows of data have in common.
type pattern struct {
	numeric []int // the columns in which most of them have a number
	// dated holds if the first column is text with digits, and labelled if it is other text.
	dated, labelled bool
}

func hasDigit(cell string) bool { return strings.ContainsAny(cell, "0123456789") }

func findPattern(rows []row) (p pattern) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !r.hasNumber() })
	var votes []int
	for _, r := range rows {
		votes = append(votes, make([]int, max(len(r.cells)-len(votes), 0))...)
		for i, cell := range r.cells {
			if isNumber(cell) {
				votes[i]++
			}
		}
	}
	for i, count := range votes {
		if 2*count >= slices.Max(votes) {
			p.numeric = append(p.numeric, i)
		}
	}
	if p.numeric[0] > 0 {
		p.dated = 2*countRows(rows, func(r row) bool { return hasDigit(r.cells[0]) }) >= len(rows)
		p.labelled = !p.dated
	}
	return p
}

// numbers counts a row's numbers in the columns that have them.
func (p pattern) numbers(r row) (count int) {
	for _, i := range p.numeric {
		if isNumber(r.cell(i)) {
			count++
		}
	}
	return count
}

// findData returns the first row of data, and whether the row before it is a header. A damaged row
// under the header counts as data, so that it is reported and never skipped.
func findData(rows []row) (first int, headed bool, err error) {
	p := findPattern(rows)
	clean := slices.IndexFunc(rows, func(r row) bool { return p.numbers(r) == len(p.numeric) && (!p.dated || hasDigit(r.cells[0])) })
	if clean < 0 {
		clean = slices.IndexFunc(rows, func(r row) bool { return p.numbers(r) > 0 })
	}
	damaged := func(r row) bool {
		blank := !slices.ContainsFunc(r.cells, func(cell string) bool { return !isBlank(cell) })
		return p.numbers(r) > 0 || blank || p.dated && len(r.cells[0]) > 0 && hasDigit(r.cells[0][:1])
	}
	// A title is one cell, where the header of several columns is more.
	names := func(r row) bool { return len(r.cells) > 1 || len(rows[clean].cells) == 1 }
	for first = clean; first > 0 && damaged(rows[first-1]); {
		first--
	}
	switch top := rows[first]; {
	case first > 0 && names(rows[first-1]) && rows[first-1].width >= len(top.cells):
		return first, true, nil
	case first < clean && !isNumber(rows[clean-1].cells[0]) && names(rows[clean-1]): // names that are numbers, as in day,0,1,2
		return clean, true, nil
	case first > 0 && names(rows[first-1]):
		return first, true, nil
	case p.labelled:
		return 0, false, fmt.Errorf("row %d could be a header or data; give the table a header whose names are not numbers", top.line)
	case first < clean && !names(top):
		return clean, false, nil
	}
	return first, false, nil
}
