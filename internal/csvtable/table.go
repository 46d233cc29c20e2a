// Package csvtable reads tables of numbers from CSV, as people and spreadsheets save it.
package csvtable

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dpgpd/dpgpd/internal/fault"
)

// The limits on a table.
const (
	MaxCells   = 16_000_000
	MaxColumns = 100_000
	MaxBytes   = 400 << 20
)

// Table is a file's columns. A fault in a column is reported only when that column is asked for.
type Table struct {
	file string
	layout
	columns []column
	rows    int
}

// Parse reads a file's contents. Its name appears in errors, which all match fault.ErrInput.
func Parse(file string, data []byte) (*Table, error) {
	if len(data) > MaxBytes {
		return nil, fault.Input("%s: the file is too large: the limit is %d MB", file, MaxBytes>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, fault.Input("%s: %w", file, err)
	}
	if bytes.IndexByte(data, '\n') < 0 { // as Excel saves CSV for the Macintosh
		data = bytes.ReplaceAll(data, []byte{'\r'}, []byte{'\n'})
	}
	t := &Table{file: file}
	if t.layout, err = findLayout(data); err == nil {
		err = t.read(data)
	}
	if err != nil {
		return nil, fault.Input("%s: %w", file, err)
	}
	return t, nil
}

// records calls visit with each hole, and each row that is not empty, without the empty cells at its end, until it returns false.
func records(data []byte, delimiter rune, visit func(row) bool) error {
	reader := csv.NewReader(bytes.NewReader(data))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.ReuseRecord = delimiter, -1, true, true
	reader.TrimLeadingSpace = delimiter != '\t'
	for {
		start := reader.InputOffset()
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		line, _ := reader.FieldPos(0)
		r := row{line: line, width: len(cells)}
		for i, cell := range cells {
			if cells[i] = strings.TrimSpace(cell); cells[i] != "" {
				r.cells = cells[:i+1]
			}
		}
		r.hole = r.width == 1 && r.cells == nil && bytes.IndexByte(data[start:reader.InputOffset()], '"') >= 0
		if (r.cells != nil || r.hole) && !visit(r) {
			return nil
		}
	}
}

func (t *Table) read(data []byte) error {
	if cells := bytes.Count(data, []byte{'\n'}) + bytes.Count(data, []byte{byte(t.delimiter)}); cells > MaxCells {
		return fmt.Errorf("the table is too large: it has about %d cells, and the limit is %d", cells, MaxCells)
	}
	t.columns = make([]column, t.width)
	var refusal error
	var last cellAt // the first cell of the last row
	err := records(data, t.delimiter, func(r row) bool {
		switch {
		case r.hole && t.width == 1 && r.line > t.header.line:
			t.columns[0].add("", r.line)
		case r.hole || r.line < t.firstLine:
			return true
		case len(r.cells) > t.width:
			refusal = fmt.Errorf("row %d has %d cells, and the table has %d columns; a number or a text with a %q in it needs quotes", r.line, len(r.cells), t.width, t.delimiter)
		case (t.rows+1)*t.width > MaxCells:
			refusal = fmt.Errorf("the table is too large: the limit is %d cells", MaxCells)
		case slices.ContainsFunc(r.cells, swallowsRows(t.delimiter)):
			refusal = fmt.Errorf("row %d opens a quotation mark that it does not close", r.line)
		default:
			for i := range t.columns {
				t.columns[i].add(r.cell(i), r.line)
			}
			t.rows, last = t.rows+1, cellAt{r.cells[0], r.line}
		}
		return refusal == nil
	})
	if refusal == nil && totalLabel.MatchString(last.text) {
		refusal = fmt.Errorf("row %d, %.40q, looks like a summary of the rows above it, and not data; delete it", last.line, last.text)
	}
	return errors.Join(err, refusal)
}

var totalLabel = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|summe|gesamt|average)\b`)

// swallowsRows finds a cell that holds the rows after it, where a note's own line breaks would be harmless.
func swallowsRows(delimiter rune) func(cell string) bool {
	return func(cell string) bool {
		_, rest, broken := strings.Cut(cell, "\n")
		return broken && strings.ContainsRune(rest, delimiter) && slices.ContainsFunc(strings.FieldsFunc(rest, func(r rune) bool { return r == delimiter || r == '\n' }), isNumber)
	}
}

// Names lists the header's cells. It is empty for a table with no header.
func (t *Table) Names() []string { return slices.Clone(t.header.cells) }

// MatrixNames names the columns that Matrix takes, by number where the header does not.
func (t *Table) MatrixNames() (names []string) {
	for i, c := range t.columns {
		if c.numeric() {
			names = append(names, cmp.Or(t.header.cell(i), fmt.Sprint("column ", i+1)))
		}
	}
	return names
}

// Column returns the column of a name, whatever its letter case and the spaces round it.
func (t *Table) Column(name string) ([]float64, error) {
	found := t.header.find(name)
	switch {
	case len(found) == 1:
		return t.numbers(found[0])
	case len(found) > 1:
		return nil, fault.Input("%s: columns %d and %d are both named %.60q", t.file, found[0]+1, found[1]+1, name)
	}
	for i, r := range slices.Backward(t.above) { // what seemed the header is then a row of units, or of text
		if found := r.find(name); len(found) > 0 {
			below := append(t.above, t.header)[i+1]
			return nil, fault.Input("%s: row %d, column %.60q: %s", t.file, below.line, name, whyNoNumber(below.cell(found[0])))
		}
	}
	if t.header.cells == nil {
		return nil, fault.Input("%s: there is no column %.60q, since the table has no header", t.file, name)
	}
	const shown = 40
	names := fmt.Sprintf("%.60q", t.header.cells[:min(len(t.header.cells), shown)])
	return nil, fault.Input("%s: there is no column %.60q%s; the columns are %s", t.file, name, fault.Hint(name, t.header.cells), names[1:len(names)-1])
}

var spoiledNumber = regexp.MustCompile(`(^|[ ~<>])-?\p{Nd}`)

var dateName = regexp.MustCompile(`(?i)^(date|datum|day|time|zeit|(date|time)[ _]?(time|stamp))\b`)

// firstSerialDate is 1970 in a spreadsheet's count of days. Unix times and 20250131 lie above it too.
const firstSerialDate = 25569

// Matrix returns every column of numbers, row by row, and how many such columns there are.
func (t *Table) Matrix() (values []float64, width int, err error) {
	// Over one column, a title and a name look the same as a name and a first cell that is at fault.
	if name := t.header.cell(0); t.width == 1 && len(t.above) > 0 && spoiledNumber.MatchString(name) {
		return nil, 0, fault.Input("%s: row %d, column 1: %s; if it is the header, state it as the column", t.file, t.header.line, whyNoNumber(name))
	}
	var columns [][]float64
	for i, c := range t.columns {
		if c.numeric() {
			numbers, err := t.numbers(i)
			if err != nil {
				return nil, 0, err
			}
			if name := t.header.cell(i); dateName.MatchString(name) && slices.Min(numbers) >= firstSerialDate {
				return nil, 0, fault.Input("%s: row %d, column %.60q: %.12g could be a date, which a matrix leaves out, or a number; save the dates as dates, or rename the column",
					t.file, t.firstLine, name, numbers[0])
			}
			columns = append(columns, numbers)
		}
	}
	if len(columns) == 0 {
		return nil, 0, fault.Input("%s: the table has no column of numbers", t.file)
	}
	values = make([]float64, 0, t.rows*len(columns))
	for i := range t.rows {
		for _, c := range columns {
			values = append(values, c[i])
		}
	}
	return values, len(columns), nil
}

// numbers settles a column's ambiguous cells by its own other cells or, failing those, by the file's.
func (t *Table) numbers(i int) ([]float64, error) {
	c := &t.columns[i]
	refuse := func(at cellAt, why string) error {
		name := fmt.Sprint(i + 1)
		if t.header.cell(i) != "" {
			name = fmt.Sprintf("%.60q", t.header.cell(i))
		}
		return fault.Input("%s: row %d, column %s: %s", t.file, at.line, name, why)
	}
	if c.bad.line > 0 {
		return nil, refuse(c.bad, whyNoNumber(c.bad.text))
	}
	if len(c.unsure) == 0 {
		return c.values, nil
	}
	shown := c.shown
	for _, other := range t.columns {
		if c.shown == 0 && other.numeric() {
			shown |= other.shown
		}
	}
	values := slices.Clone(c.values)
	for _, u := range c.unsure {
		decimal := shown
		if shown == 0 && u.mark == point && t.delimiter != ';' {
			decimal = point
		}
		switch decimal {
		case u.mark:
		case point, comma:
			values[u.row] = u.grouped
		default:
			return nil, refuse(cellAt{line: u.line}, fmt.Sprintf("%q could be %v or %v; save the numbers with decimal points, without separators of thousands, and with commas between them",
				u.text(values[u.row]), values[u.row], u.grouped))
		}
	}
	return values, nil
}
