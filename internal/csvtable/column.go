package csvtable

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/internal/fault"
)

// cellAt is a cell and its line, which is 0 for none.
type cellAt struct {
	text string
	line int
}

// column gathers the cells under one name, with the first of each kind that may be at fault.
type column struct {
	values                        []float64 // NaN where one is missing
	text, missing, open, sentinel cellAt
	numeric                       bool
}

func (t *Table) add(r row) {
	for i := range t.columns {
		c, cell := &t.columns[i], cellAt{r.cell(i), r.line}
		value, ok := parseNumber(cell.text, cmp.Or(t.Decimal, "."))
		if t.Decimal == "" && strings.ContainsAny(cell.text, ".,") {
			var point, comma bool
			value, point, comma = readings(cell.text)
			if ok = point || comma; point && comma || point && t.delimiter != undivided && date.MatchString(cell.text) {
				c.open = cmp.Or(c.open, cell)
			}
		}
		switch c.numeric = c.numeric || ok; {
		case c.text.line > 0:
			continue
		case (!ok || t.Markers != nil) && (t.isMissing(cell.text) || ok && slices.Contains(t.Markers, fmt.Sprint(value))):
			value, c.missing = math.NaN(), cmp.Or(c.missing, cell)
		case !ok:
			c.text, c.values = cell, nil
			continue
		case math.Abs(value) > 99 && t.Markers == nil && !t.Complete && c.sentinel.line == 0 && slices.Contains(sentinels, value):
			c.sentinel = cell
		}
		if c.values == nil {
			c.values = make([]float64, 0, t.mostRows)
		}
		c.values = append(c.values, value)
	}
	t.rows++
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
	if err == nil && (places == nil || len(places)*t.rows > MaxCells) {
		err = fmt.Errorf("it has %d columns of numbers to take; state columns, of at most %d cells", len(places), MaxCells)
	} else if err == nil {
		values = make([]float64, len(places)*t.rows)
	}
	for j := 0; err == nil && j < len(places); j++ {
		err, names = t.settle(places[j]), append(names, t.name(places[j]))
		odd := instant(t.columns[places[j]].sentinel.text)
		for k, value := range t.columns[places[j]].values {
			if values[k*len(places)+j] = value; value == odd {
				values[k*len(places)+j] = math.NaN()
			}
		}
	}
	if err != nil {
		return nil, nil, fault.Input("%s: %w", t.file, err)
	}
	return values, names, nil
}

func (t *Table) name(i int) string { return cmp.Or(t.header.cell(i), fmt.Sprint("column ", i)) }

func (t *Table) places(columns []any) (places []int, err error) {
	confirmed := false
	for _, wanted := range columns {
		name, named := wanted.(string)
		if place, _ := wanted.(int64); !named && int(place) < len(t.columns) {
			places = append(places, int(place))
		} else if found := t.Find(name); named && len(found) == 1 {
			places, confirmed = append(places, found[0]), true
		} else {
			return nil, cmp.Or(t.doubt, fmt.Errorf("there is no column %#.60v%s, or more than one; the header is %.60q, and columns also takes places from 0 to %d",
				wanted, fault.Hint(name, t.header.cells), t.header.cells[:min(len(t.header.cells), 40)], len(t.columns)-1))
		}
	}
	if t.doubt != nil && !confirmed {
		return nil, t.doubt
	}
	const firstSerialDate = 25569 // 1970, to a spreadsheet. Unix times and 20250131 lie above it too
	for i := 0; len(columns) == 0 && i < len(t.columns); i++ {
		c, name, cell := t.columns[i], t.header.cell(i), cellAt{t.typical.cell(i), t.typical.line}
		_, isTruth := truths[strings.ToLower(cell.text)]
		unnamed := c.numeric && !t.AsFormat2 && t.header.line > 0 && (i == 0 && name == "" || strings.HasPrefix(name, "Unnamed: "))
		switch {
		case !c.numeric && c.text.line > 0 && (date.MatchString(c.text.text) || !amount.MatchString(c.text.text)): // labels
		case !c.numeric && c.text.line == 0 && name+c.missing.text == "" && (t.header.line > 0 || i >= len(t.typical.cells)): // padding
		case unnamed && len(c.values) == t.rows && c.values[0] <= 1 && c.values[t.rows-1]-c.values[0] == float64(t.rows-1), isTruth && t.AsFormat2:
		case unnamed || dateName.MatchString(name) && c.values != nil && slices.Min(c.values) >= firstSerialDate:
			return nil, t.refuse(i, cell, "could be a row's label or date, or a number; state the columns to take")
		default:
			places = append(places, i)
		}
	}
	return places, nil
}

func (t *Table) refuse(place int, cell cellAt, why string) error {
	return fmt.Errorf("line %d, %.60s: %.40q %s", cell.line, t.name(place), cell.text, why)
}

// settle refuses a column that is at fault.
func (t *Table) settle(place int) error {
	c := &t.columns[place]
	if odd := instant(c.sentinel.text); slices.ContainsFunc(c.values, func(value float64) bool { return value != odd && value/odd > 0.5 }) {
		c.sentinel = cellAt{} // it is a number like those near it
	}
	switch missing := cmp.Or(c.missing, c.sentinel); {
	case c.text.line > 0:
		return t.refuse(place, c.text, "is not a number; mend it, or state columns, decimal, skip or missing")
	case c.open.line > 0:
		return t.refuse(place, c.open, `could have a decimal mark, or be a date or thousands; state decimal = "." or decimal = ","`)
	case missing.line > 0 && (!t.Lossy || !c.numeric):
		return t.refuse(place, missing, "stands for a missing value; "+t.IfMissing)
	}
	return nil
}
