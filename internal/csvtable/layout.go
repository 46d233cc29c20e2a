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
	cells           []string
	line, width     int  // with those cells
	blanks          int  // the blank lines just above
	quoted, comment bool // how it starts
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
		r := row{width: len(cells), quoted: bytes.HasPrefix(raw, []byte(`"`)), comment: bytes.HasPrefix(raw, []byte("#")) || bytes.HasPrefix(raw, []byte("sep="))}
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
	const enoughCells, fewestRows = 50_000, 8
	o.records(text, delimiter, func(r row) bool {
		r.cells = slices.Clone(r.cells)
		rows = append(rows, r)
		return len(rows) < max(min(sampleRows, enoughCells/(r.width+1)), fewestRows)
	})
	return rows
}

const (
	undivided  = '\x1f' // the delimiter of a table of one column
	sampleRows = 300
)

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
	} else if votes[0] == 0 || votes[0] < min(votes[best+1], count(lines, func(r row) bool { return isValue(r.cell(0)) })) {
		return rune(choices[best]), nil
	}
	delimiter, first := rune(choices[best]), slices.IndexFunc(lines, row.hasNumber)
	// Rows such as 1,5 or 1 200 are also one number each. Then the header shows how many columns there are.
	top, named := lines[first], first > 0 && strings.ContainsRune(lines[first-1].cell(0), delimiter)
	switch text := top.cell(0); {
	case t.Decimal == "," || first > 0 && !named && top.blanks == 0 && !lines[first-1].comment:
		return undivided, nil
	case t.Decimal == "" && strings.Count(text, string(delimiter)) < 2 && !strings.Contains(text, ".") && (delimiter == ' ' || !named):
		return 0, fmt.Errorf(`line %d, %.40q, could be two columns or one number; state decimal = "." for columns, or decimal = ","`, top.line, text)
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
	for first > 0 && t.holdsValues(rows[first-1], rows[:first-1]) {
		first--
	}
	above, data := rows[:first], rows[first:]
	if n := len(above); n > 1 && !t.Trials && t.spans(above[n-2]) && 2*t.overNumbers(above[n-1], t.isUnit) >= t.overNumbers(t.typical, isNumber) {
		t.units, above = above[n-1], above[:n-1]
	}
	switch n := len(above) - 1; {
	case n >= 0 && above[n].quoted && data[0].quoted && len(above[n].cells) == len(t.typical.cells)-1 && data[0].cell(0) == "1":
		t.header, above = above[n], above[:n] // R gives its column of row numbers no name
		t.header.cells, t.header.width = slices.Insert(t.header.cells, 0, ""), t.typical.width
	case n >= 0 && t.delimiter == ' ' && !above[n].comment && len(above[n].cells) == len(t.typical.cells)-1:
		return fmt.Errorf("line %d could be a title, or a header with a name too few; state skip = %[1]d, and the columns by place", above[n].line)
	case (n < 0 || !t.spans(above[n])) && len(data) > 1 && t.spans(data[0]) && t.namedByNumbers(data[0], data[1:]):
		t.header, data = data[0], data[1:]
	case n >= 0 && (t.spans(above[n]) || t.delimiter != ' ' && above[n].width > 1):
		t.header, above = above[n], above[:n]
	}
	for _, r := range above { // a blank line sets a title apart
		if t.Trials && r.cell(0) == t.header.cell(0) && t.spans(r) {
			return fmt.Errorf("the header of line %d comes again on line %d; %s", r.line, t.header.line, t.IfMissing)
		} else if t.header.blanks == 0 && t.spans(r) && !r.hasNumber() && !r.comment && (t.typical.width > 1 || r.line == t.header.line-1) {
			t.doubt = fmt.Errorf("line %d could be the header, or line %d; if either is no data, state skip = [%[1]d] or skip = [%[2]d]", r.line, cmp.Or(t.header.line, r.line+1))
		}
	}
	if t.Trials && first > 0 {
		t.doubt = fmt.Errorf("line %d could be a header or a trial; name the columns, or state skip = %[1]d if it is no trial", rows[first-1].line)
	}
	t.start, t.columns, t.step = data[0].line, make([]column, cmp.Or(t.header.width, t.typical.width)), t.findStep(data)
	return nil
}

func (t *Table) spans(r row) bool {
	return len(r.cells) >= len(t.typical.cells) && len(r.cells) <= t.typical.width
}

// overNumbers counts a row's cells of some kind, in the columns where a typical row has a number.
func (t *Table) overNumbers(r row, holds func(string) bool) (n int) {
	for i, cell := range t.typical.cells {
		if isNumber(cell) && holds(r.cell(i)) {
			n++
		}
	}
	return n
}

// holdsValues includes a damaged row, so that it is reported and never taken for a title.
func (t *Table) holdsValues(r row, above []row) bool {
	lost := t.overNumbers(r, t.isMissing) == t.overNumbers(t.typical, isNumber) && r.width == t.typical.width && slices.ContainsFunc(above, t.spans)
	return (isValue(r.cell(0)) || r.hasNumber()) && (t.delimiter != ' ' || isValue(r.cell(0)) || t.spans(r)) || count(r.cells, t.isMissing) == len(r.cells) || lost
}

func (t *Table) isUnit(cell string) bool { return units.MatchString(cell) && !t.isMissing(cell) }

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
	worded := len(top.cells) > 1 && !top.hasNumber() && count(top.cells, t.isMissing) == 0 && isNumber(rest[0].cell(0)) // as 10%,90% is
	if corner == "" && counting == len(top.cells)-1 || labelled && isValue(rest[0].cell(0)) || worded && !t.Trials {
		return true
	}
	spoiled := !isNumber(corner) && !t.isMissing(corner) && isNumber(rest[0].cell(0)) // as the name "2m wind" is
	if spoiled || t.SkipTop == nil && (labelled || numbered || corner == "" && rest[0].cell(0) != "") {
		t.doubt = fmt.Errorf("line %d could be a header or data; state skip = %[1]d for a header, or skip = %d for data", top.line, top.line-1)
		return true
	}
	return false
}

// findDecimal takes the mark that the rows show, if they agree. A date or a time, such as 01.2024 or 8.00, shows none.
func (t *Table) findDecimal(text []byte) string {
	if t.delimiter == ',' && !bytes.ContainsRune(text, '"') || t.delimiter == ' ' && !bytes.ContainsRune(text, ',') || !bytes.ContainsAny(text, ".,") {
		return "."
	}
	var points, commas, anyComma bool
	t.records(text, t.delimiter, func(r row) bool {
		for i, cell := range r.cells {
			if r.line >= t.start && strings.ContainsAny(cell, ".,") {
				_, point, comma := readings(cell)
				label := date.MatchString(cell) || i == 0 && r.width > 1 && t.delimiter != ',' && clock.MatchString(cell)
				points, commas, anyComma = points || point && !comma && !label, commas || comma && !point, anyComma || comma && strings.Contains(cell, ",")
			}
		}
		return r.line < t.start+sampleRows || !points && !commas
	})
	if commas && !points {
		return ","
	} else if !commas && (points && (t.delimiter != ';' || !anyComma) || !anyComma && t.delimiter == ',') {
		return "."
	}
	return ""
}

// findStep is what the first of several columns gains from row to row, and 0 unless that is always the same.
func (t *Table) findStep(data []row) (step float64) {
	for i := 1; i < len(data) && t.typical.width > 1; i++ {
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
