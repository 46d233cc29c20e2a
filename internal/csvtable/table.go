// Package csvtable reads tables of numbers from text. What a file settles is read. What it leaves open
// is refused, with the line and the key of Options that settles it.
package csvtable

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"

	"github.com/dpgpd/dpgpd/internal/fault"
)

// The limits on a table.
const (
	MaxCells   = 16_000_000
	MaxColumns = 100_000
	MaxBytes   = 400 << 20
)

// Options settle what a file leaves open. The zero value settles nothing.
type Options struct {
	Decimal   string   // "." or ","
	SkipTop   *int     // if set, the row under those lines is data unless it is all text
	SkipLines []int    // from 1
	AllData   bool     // no row is a summary, whatever its label
	Markers   []string // what stands for a missing value, in place of numbers such as -999
	Complete  bool     // no empty row, and no number such as -999, stands for a missing value
	Lossy     bool     // a missing value is NaN, and not refused
	IfMissing string   // what to advise then
	Trials    bool     // each row is a trial, so that none may go unseen
	Steps     bool     // each row is a step in time: the caller judges empty rows and empty columns
	AsFormat2 bool     // row numbers and months are numbers, and truth values are not, as in the runs stored in that format
}

// Table is a file's columns. A fault in a column is reported only when that column is asked for.
type Table struct {
	Options
	file                   string
	delimiter              rune
	header, units, typical row
	doubt                  error   // about the header, which asking for one of its names settles
	step                   float64 // of a first column that counts evenly
	start, rows, mostRows  int     // start is the data's first line
	columns                []column
	steps                  steps
}

// Parse reads a file's contents. Its name appears in errors, which all match fault.ErrInput.
func Parse(file string, data []byte, options Options) (*Table, error) {
	t := &Table{Options: options, file: file}
	if err := t.parse(data); err != nil {
		return nil, fault.Input("%s: %w", file, err)
	}
	return t, nil
}

func (t *Table) parse(text []byte) (err error) {
	// The library looks at one kilobyte, in which plain ASCII would tell it nothing.
	if first := slices.IndexFunc(text, func(b byte) bool { return b > 127 }); first >= 0 {
		encoding, _, _ := charset.DetermineEncoding(text[first:], "text/csv")
		text, _ = encoding.NewDecoder().Bytes(text) // what it cannot decode, it replaces
		text = bytes.TrimPrefix(text, []byte("\ufeff"))
	}
	if !bytes.Contains(text, []byte("\n")) || bytes.Contains(text, []byte("\r\r\n")) {
		text = []byte(strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(string(text)))
	}
	head := text[:min(len(text), 64*MaxColumns)]
	if bytes.IndexByte(head, 0) >= 0 {
		return fmt.Errorf("this is not a text file; save the table as CSV")
	}
	if t.delimiter, err = t.findDelimiter(head); err == nil {
		err = t.findLayout(t.sample(head, t.delimiter))
	}
	t.mostRows = bytes.Count(bytes.TrimRight(text, "\n"), []byte("\n")) + 2 - t.start
	if width := len(t.columns); width > MaxColumns || t.mostRows*width > MaxCells || len(text) > MaxBytes {
		return fmt.Errorf("the table is too large: the limit is %d cells, in %d columns and %d MB", MaxCells, MaxColumns, MaxBytes>>20)
	} else if err != nil {
		return err
	}
	if t.Decimal == "" {
		t.Decimal = t.findDecimal(text)
	}
	if t.Steps {
		return t.readSteps(text)
	}
	return t.read(text)
}

func (t *Table) read(text []byte) (err error) {
	last, empty := cellAt{}, gap{} // the first cell of the last row, and the empty rows since
	t.records(text, t.delimiter, func(r row) bool {
		if r.blanks > 0 && (r.line > t.start || r.line == t.start && t.header.line > 0) {
			empty = gap{cmp.Or(empty.line, r.line-r.blanks), empty.rows + r.blanks, empty.suspect || len(t.columns) == 1}
		}
		if r.line >= t.start && r.cells == nil {
			empty = gap{cmp.Or(empty.line, r.line), empty.rows + 1, true}
		} else if r.line >= t.start {
			if err = t.check(r); err == nil && empty.rows > 0 {
				err, empty = t.bridge(empty, instant(r.cells[0])-instant(last.text), t.rows == 0), gap{}
			}
			t.add(r)
			last = cellAt{r.cells[0], r.line}
		}
		return err == nil
	})
	if bare := t.columns[0].missing; err == nil && !t.AllData && t.typical.cell(0) != "" && bare.text == "" && !t.Trials && !t.Lossy &&
		(bare.line == t.start || last.text == "" && bare.line >= last.line-2) {
		return fmt.Errorf("line %d has no label, as a row of totals may; state skip = [%[1]d], or skip = [] if it is data", bare.line)
	} else if err == nil && empty.rows > 0 {
		return t.bridge(empty, math.NaN(), true)
	}
	return err
}

// check refuses a row that is not one of data.
func (t *Table) check(r row) error {
	swallowsRows := func(cell string) bool {
		_, rest, broken := strings.Cut(cell, "\n")
		return broken && (strings.Count(rest, string(t.delimiter)) >= max(r.width-1, 1) || isNumber(rest))
	}
	sums := slices.IndexFunc(r.cells, func(cell string) bool { return cell > "9" && len(cell) < 30 && summary.MatchString(cell) })
	const advice = "state skip = [%[1]d], or skip = [] if it is data"
	switch label := r.cells[0]; {
	case slices.ContainsFunc(r.cells, swallowsRows):
		return fmt.Errorf("line %d opens a quotation mark that it does not close", r.line)
	case len(t.columns) == 1 || t.AllData:
	case sums >= 0 && (sums == 0 || !summary.MatchString(t.typical.cell(sums))):
		return fmt.Errorf("line %d has %.40q, as a summary does; "+advice, r.line, r.cells[sums])
	case !t.Trials && !isValue(label) && !t.isMissing(label) && (r.width == 1 || isValue(t.typical.cell(0)) && !amount.MatchString(label)):
		return fmt.Errorf("line %d starts with %.40q, as a summary, a note or another header does; "+advice, r.line, label)
	}
	if len(r.cells) > len(t.columns) || t.delimiter == ' ' && len(r.cells) < len(t.typical.cells) {
		return fmt.Errorf("line %d has %d cells, and the table has %d columns; put quotes round a cell with a %q in it, or state skip = [%[1]d]", r.line, len(r.cells), len(t.columns), t.delimiter)
	}
	return nil
}

// gap is a stretch of empty rows. It is suspect unless each is a blank line, where a lost row would have left delimiters.
type gap struct {
	line, rows int
	suspect    bool
}

// bridge skips a gap only where the table shows that nothing is missing. gain is the first column's, across the gap.
func (t *Table) bridge(g gap, gain float64, atAnEnd bool) error {
	keyed := t.step > 0 || len(t.columns) > 1 && !isNumber(t.typical.cell(0)) // a row with no count or label is no record
	lost := g.suspect && (!atAnEnd || !keyed)
	if t.step > 0 && gain > t.step/2 {
		lost, g.rows = gain > 1.5*t.step, int(min(math.Round(gain/t.step)-1, MaxCells))
	}
	if lost = t.Trials || lost && !t.Complete; lost && !t.Lossy {
		return fmt.Errorf(`line %d is empty, so a value is missing; %s`, g.line, t.IfMissing)
	}
	for i := 0; lost && i < g.rows && t.rows*len(t.columns) <= MaxCells; i++ {
		t.add(row{line: g.line + i})
	}
	return nil
}

// Find lists the places of the columns with that name or, failing that, with it in another case or spacing.
func (t *Table) Find(name string) (places []int) {
	plain := func(s string) string { return strings.Join(strings.Fields(strings.TrimLeft(s, "#")), " ") }
	for try := 0; try < 4 && places == nil; try++ {
		for i := range t.columns {
			if cell := []row{t.header, t.units}[try/2].cell(i); cell == name || try%2 == 1 && strings.EqualFold(plain(cell), plain(name)) {
				places = append(places, i)
			}
		}
	}
	return places
}

// Select gives the numbers row by row, of these columns or, for none, of all that hold numbers, and each column's name.
func (t *Table) Select(columns ...any) (values []float64, names []string, err error) {
	places, err := t.places(columns)
	for _, place := range places {
		err, names = cmp.Or(err, t.settle(place)), append(names, t.name(place))
	}
	if err != nil {
		return nil, nil, fault.Input("%s: %w", t.file, err)
	}
	values = make([]float64, len(places)*t.rows)
	for j, place := range places {
		for k, value := range t.columns[place].values {
			values[k*len(places)+j] = value
		}
	}
	return values, names, nil
}

func (t *Table) name(i int) string { return cmp.Or(t.header.cell(i), fmt.Sprint("column ", i)) }

func (t *Table) places(columns []any) (places []int, err error) {
	doubt := t.doubt
	for _, wanted := range columns {
		name, named := wanted.(string)
		if place, _ := wanted.(int64); !named && int(place) < len(t.columns) {
			places = append(places, int(place))
		} else if found := t.Find(name); named && len(found) == 1 {
			places, doubt = append(places, found[0]), nil
		} else {
			return nil, cmp.Or(t.doubt, fmt.Errorf("there is no column %#.60v%s, or more than one; the header is %.60q, and columns also takes places from 0 to %d",
				wanted, fault.Hint(name, t.header.cells), t.header.cells[:min(len(t.header.cells), 40)], len(t.columns)-1))
		}
	}
	for i := 0; doubt == nil && len(columns) == 0 && i < len(t.columns); i++ {
		c, name, cell := t.columns[i], t.header.cell(i), cellAt{t.typical.cell(i), t.typical.line}
		_, isTruth := truths[strings.ToLower(cell.text)]
		unnamed := c.numeric && !t.AsFormat2 && t.header.line > 0 && (i == 0 && name == "" || strings.HasPrefix(name, "Unnamed: "))
		switch {
		case !c.numeric && c.text.line > 0 && (date.MatchString(c.text.text) || dateName.MatchString(name) || !amount.MatchString(c.text.text)): // labels
		case !c.numeric && c.text.line == 0 && name+c.missing.text == "" && (t.header.line > 0 || i >= len(t.typical.cells)): // padding
		case unnamed && len(c.values) == t.rows && c.values[0] <= 1 && c.values[t.rows-1]-c.values[0] == float64(t.rows-1), isTruth && t.AsFormat2:
		case unnamed:
			return nil, t.refuse(i, cell, "could be a row's label, or a number; state the columns to take")
		default:
			places = append(places, i)
		}
	}
	if doubt == nil && (places == nil || len(places)*t.rows > MaxCells) {
		return nil, fmt.Errorf("it has %d columns of numbers to take; state columns, of at most %d cells", len(places), MaxCells)
	}
	return places, doubt
}
