package csvtable

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// row is a record, without the empty cells at its end.
type row struct {
	cells          []string
	line, width    int  // with those cells
	blanks         int  // the blank lines just above
	quoted, broken bool // it starts with a quotation mark; it spans lines
}

func (r row) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

func (r row) hasNumber() bool { return slices.ContainsFunc(r.cells, isNumber) }

func count[T any](items []T, holds func(T) bool) int {
	return len(items) - len(slices.DeleteFunc(slices.Clone(items), holds))
}

// records visits each row that is not blank or skipped, until visit returns false.
func (o *Options) records(text []byte, delimiter rune, visit func(row) bool) {
	skips := func(line int) bool {
		return o.SkipTop != nil && line <= *o.SkipTop || slices.Contains(o.SkipLines, line)
	}
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.ReuseRecord, reader.TrimLeadingSpace = delimiter, -1, true, true, delimiter != '\t'
	for next, blanks := 1, 0; ; {
		start := reader.InputOffset()
		cells, err := reader.Read()
		if err != nil { // with lazy quotes, only the end is one
			return
		}
		raw := bytes.TrimSpace(text[start:reader.InputOffset()])
		blank := len(raw) == 0 && (len(cells) == 1 || delimiter == ' ')
		if delimiter == ' ' && cells[0] == "#" && !slices.ContainsFunc(cells, isNumber) { // NumPy's header
			cells = cells[1:]
		}
		r := row{width: len(cells), quoted: len(raw) > 0 && raw[0] == '"', broken: bytes.IndexByte(raw, '\n') >= 0}
		for r.line, _ = reader.FieldPos(0); next <= r.line; next++ {
			if (next < r.line || blank) && !skips(next) {
				blanks++
			}
		}
		for i, cell := range cells {
			if cells[i] = strings.TrimSpace(cell); cells[i] != "" {
				r.cells = cells[:i+1]
			}
		}
		if next += bytes.Count(raw, []byte{'\n'}); !blank && !skips(r.line) {
			if r.blanks, blanks = blanks, 0; !visit(r) {
				return
			}
		}
	}
}

// sample reads the first rows, from which the layout is found.
func (o *Options) sample(text []byte, delimiter rune) (rows []row) {
	const enoughRows, enoughCells, fewestRows = 300, 50_000, 8
	o.records(text, delimiter, func(r row) bool {
		r.cells = slices.Clone(r.cells)
		rows = append(rows, r)
		return len(rows) < max(min(enoughRows, enoughCells/(r.width+1)), fewestRows)
	})
	return rows
}

const undivided = '\x1f' // the delimiter of a table of one column

// findDelimiter takes the first that sets numbers apart in about as many rows as any does.
func (t *Table) findDelimiter(text []byte) (rune, error) {
	const choices = "\t;| , " // the first space is for rows of numbers alone, which may have decimal commas
	lines := t.sample(text, undivided)
	votes := []int{count(lines, row.hasNumber)}
	for i, delimiter := range choices {
		votes = append(votes, count(t.sample(text, delimiter), func(r row) bool {
			n, size := count(r.cells, isNumber), len(r.cells)
			return r.width > 1 && n > 0 && (delimiter != ' ' || size > 1 && (n == size || i == len(choices)-1 && (n > 1 || isNumber(r.cells[size-1]))))
		}))
	}
	best := slices.IndexFunc(votes[1:], func(n int) bool { return n > 0 && 2*n > slices.Max(votes) })
	if best < 0 {
		return undivided, nil
	} else if votes[0] < votes[best+1] {
		return rune(choices[best]), nil
	}
	delimiter, first := rune(choices[best]), slices.IndexFunc(lines, row.hasNumber)
	// Rows such as 1,5 or 1 200 are also one number each. Then the header shows how many columns there are.
	divides := func(r row) bool { return strings.ContainsAny(r.cell(0), "#"+string(delimiter)) }
	switch top := lines[first]; {
	case t.Decimal == "," || first > 0 && top.blanks == 0 && !divides(lines[first-1]):
		return undivided, nil
	case t.Decimal == "" && strings.Count(top.cell(0), string(delimiter)) < 2 && !strings.Contains(top.cell(0), ".") && (delimiter == ' ' || count(lines[:first], divides) == 0):
		return 0, fmt.Errorf(`line %d, %.40q, could be two columns or one number; state decimal = "." for columns, or decimal = ","`, top.line, top.cell(0))
	}
	return delimiter, nil
}

// findLayout starts at a typical row of numbers, and goes up to the first row of text. That is the header, or its units.
func (t *Table) findLayout(rows []row) error {
	numeric := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !r.hasNumber() })
	if len(numeric) == 0 {
		last := append([]row{{line: 1}}, rows...)[len(rows)]
		return fmt.Errorf("the table has no rows of numbers: line %d is %.60q", last.line, strings.Join(last.cells, ","))
	}
	t.typical = numeric[len(numeric)/2]
	first := slices.IndexFunc(rows, func(r row) bool {
		return r.hasNumber() && r.width == t.typical.width && isValue(r.cell(0)) == isValue(t.typical.cell(0))
	})
	for first > 0 && t.holdsValues(rows[first-1]) {
		first--
	}
	above, data := rows[:first], rows[first:]
	if n := len(above); n > 1 && !t.Trials && t.spans(above[n-2]) && t.holdsUnits(above[n-1]) {
		t.units, above = above[n-1], above[:n-1]
	}
	if n := len(above) - 1; n >= 0 && above[n].width == t.typical.width-1 && (above[n].quoted && data[0].quoted || t.delimiter == ' ' || t.delimiter == '\t' && above[n].width > 1) {
		if t.header, above = above[n], above[:n]; !t.header.quoted { // R gives its column of row names no name
			t.doubt = fmt.Errorf("line %d could be a title, or a header with no name for the first column; state skip = %[1]d, or the columns by name", t.header.line)
		}
		t.header.cells, t.header.width = slices.Insert(t.header.cells, 0, ""), t.typical.width
	} else if (n < 0 || !t.spans(above[n])) && len(data) > 1 && t.spans(data[0]) && t.namedByNumbers(data[0], data[1:]) {
		t.header, data = data[0], data[1:]
	} else if n >= 0 && (t.spans(above[n]) || t.delimiter != ' ' && above[n].width > 1) {
		t.header, above = above[n], above[:n]
	}
	for _, r := range above { // a blank line sets a title apart
		if t.header.blanks == 0 && t.spans(r) && !r.hasNumber() && !strings.HasPrefix(r.cell(0), "#") && !strings.HasPrefix(r.cell(0), "sep=") && (t.typical.width > 1 || r.line == t.header.line-1) {
			t.doubt = fmt.Errorf("line %d could be the header, or line %d; if either is no data, state skip = [%[1]d] or skip = [%[2]d]", r.line, cmp.Or(t.header.line, r.line+1))
		}
	}
	t.start, t.columns = data[0].line, make([]column, cmp.Or(t.header.width, t.typical.width))
	t.Decimal, t.step = cmp.Or(t.Decimal, t.findDecimal(data)), t.findStep(data)
	return nil
}

func (t *Table) spans(r row) bool {
	return len(r.cells) >= len(t.typical.cells) && len(r.cells) <= t.typical.width
}

// holdsValues includes a damaged row, so that it is reported and never taken for a title.
func (t *Table) holdsValues(r row) bool {
	return (isValue(r.cell(0)) || r.hasNumber()) && (t.delimiter != ' ' || isValue(r.cell(0)) || t.spans(r)) || count(r.cells, t.isMissing) == len(r.cells)
}

func (t *Table) holdsUnits(r row) bool {
	return 2*count(r.cells, units.MatchString) >= max(len(r.cells)-count(r.cells, t.isMissing), 1)
}

// namedByNumbers judges a first row that holds numbers, as day,0,1 does, or pandas' 0,1,2.
func (t *Table) namedByNumbers(top row, rest []row) bool {
	corner, counting := top.cell(0), 0 // the cells that count up from the corner
	from, _ := strconv.Atoi(corner)
	for _, cell := range top.cells {
		if cell == strconv.Itoa(from+counting) {
			counting++
		}
	}
	marked := count(rest, func(r row) bool { return strings.ContainsAny(r.cell(0), ".,") }) // pandas' floats all are, and its integers never
	numbered := counting == len(top.cells) && (corner == "0" && marked%len(rest) == 0 || counting > 1 && marked == len(rest))
	labelled := !isValue(corner) && !t.isMissing(corner)
	if corner == "" && counting == len(top.cells)-1 || labelled && isValue(rest[0].cell(0)) {
		return true
	}
	spoiled := !isNumber(corner) && !t.isMissing(corner) && isNumber(rest[0].cell(0)) // as the name "2m wind" is
	if spoiled || t.SkipTop == nil && (labelled || numbered || corner == "" && rest[0].cell(0) != "") {
		t.doubt = fmt.Errorf("line %d could be a header or data; state skip = %[1]d for a header, or skip = %d for data", top.line, top.line-1)
		return true
	}
	return false
}

// findDecimal takes the mark that the rows show, if they agree. A date such as 01.2024 shows none.
func (t *Table) findDecimal(data []row) string {
	var points, commas, anyComma bool
	for _, r := range data {
		for _, cell := range r.cells {
			_, point, comma := readings(cell)
			points = points || point && !comma && strings.ContainsAny(cell, ".,") && !date.MatchString(cell)
			commas, anyComma = commas || comma && !point, anyComma || comma && strings.Contains(cell, ",")
		}
	}
	if commas && !points {
		return ","
	} else if !commas && (points && (t.delimiter != ';' || !anyComma) || !anyComma && (t.delimiter == ',' || t.delimiter == ' ')) {
		return "."
	}
	return ""
}

// findStep is what the first of several columns gains from row to row, and 0 unless that is always the same.
func (t *Table) findStep(data []row) (step float64) {
	for i := 1; i < len(data) && len(t.columns) > 1; i++ {
		if data[i].blanks == 0 && data[i].cell(0) != "" && data[i-1].cell(0) != "" {
			gain := instant(data[i].cell(0)) - instant(data[i-1].cell(0))
			offBeat := isNumber(data[i].cell(0)) && math.Abs(math.Remainder(instant(data[i].cell(0)), gain)) > 1e-6*gain // as 10.5, 11.5 is
			if !(gain > 0) || offBeat || step > 0 && math.Abs(gain-step) > 1e-6*step {
				return 0
			}
			step = gain
		}
	}
	return step
}
