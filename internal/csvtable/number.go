package csvtable

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// mark is a set of decimal marks.
type mark uint8

const (
	point mark = 1 << iota
	comma
)

// number is a cell that holds one.
type number struct {
	value float64
	// mark is the decimal mark that the cell shows, or that value assumes if the cell is ambiguous, as 1,234 is.
	mark      mark
	ambiguous bool
}

var (
	groupedWithPoint = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}((,\d{3})+|([ '’\x{a0}\x{202f}]\d{3})+)(\.\d*)?$`)
	groupedWithComma = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}((\.\d{3})+|([ '’\x{a0}\x{202f}]\d{3})+)(,\d*)?$`)
	// decorated is an amount that is more than a number, such as 5%, $5 or (5).
	decorated = regexp.MustCompile(`^[-+(]*\p{Sc}? ?-?\d+([ ,.]\d{3})*([.,]\d+)? ?[%\p{Sc}]?[-)]?$`)
)

func parseNumber(cell string) (n number, ok bool) {
	if rest, minus := strings.CutPrefix(cell, "−"); minus {
		cell = "-" + rest
	}
	if cell == "" || !strings.Contains("0123456789+-.,", cell[:1]) {
		return n, false
	}
	if n, ok = parsePlain(cell); ok {
		return n, true
	}
	for decimal, pattern := range map[mark]*regexp.Regexp{point: groupedWithPoint, comma: groupedWithComma} {
		if !pattern.MatchString(cell) {
			continue
		}
		sign := map[mark]rune{point: '.', comma: ','}[decimal]
		n, ok = parsePlain(strings.Map(func(r rune) rune {
			if r == sign || r == '-' || r >= '0' && r <= '9' {
				return r
			}
			return -1
		}, cell))
		if n.ambiguous = false; strings.ContainsAny(cell, ".,") {
			n.mark = decimal
		}
	}
	return n, ok
}

// parsePlain reads a number with no separators of thousands.
func parsePlain(cell string) (n number, ok bool) {
	at := -1
	for i := range len(cell) {
		switch c := cell[i]; {
		case c == '.':
			at, n.mark = i, point
		case c == ',':
			at, n.mark = i, comma
		case (c < '0' || c > '9') && c != '-' && c != '+' && c != 'e' && c != 'E':
			return n, false
		}
	}
	if n.mark == comma {
		cell = cell[:at] + "." + cell[at+1:]
	}
	var err error
	if n.value, err = strconv.ParseFloat(cell, 64); err != nil {
		return n, false
	}
	if at >= 0 && len(cell)-at == len(".234") && !strings.ContainsAny(cell, "eE") {
		whole := strings.TrimLeft(cell[:at], "+-")
		n.ambiguous = whole != "" && len(whole) <= 3 && whole[0] != '0'
	}
	return n, true
}

func isNumber(cell string) bool {
	_, ok := parseNumber(cell)
	return ok
}

// isBlank holds for an empty cell, and for what programs write in place of one.
func isBlank(cell string) bool {
	return len(cell) < 9 && slices.Contains([]string{"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf", "#div/0!", "#value!"}, strings.ToLower(cell))
}

func whyNoNumber(cell string) string {
	if cell == "" {
		return "the cell is empty"
	}
	return fmt.Sprintf("%.40q is not a number", cell)
}

// cellAt is a cell and its line, which is 0 for none.
type cellAt struct {
	text string
	line int
}

// unsure is an ambiguous cell.
type unsure struct {
	row, line int
	mark      mark
	grouped   float64 // its value if the mark separates thousands
}

func (u unsure) text(value float64) string {
	text := strconv.FormatFloat(value, 'f', 3, 64)
	if u.mark == comma {
		return strings.Replace(text, ".", ",", 1)
	}
	return text
}

// column gathers the cells under one name.
type column struct {
	values         []float64 // until the first bad cell
	unsure         []unsure
	shown          mark
	bad            cellAt // the first that is not a number
	amounts, texts int
}

func (c *column) add(cell string, line int) {
	n, ok := parseNumber(cell)
	switch {
	case ok || len(cell) < 40 && c.amounts >= c.texts-8 && decorated.MatchString(cell):
		c.amounts++
	case !isBlank(cell):
		c.texts++
	}
	switch {
	case c.bad.line > 0:
		return
	case !ok:
		c.bad, c.values, c.unsure = cellAt{strings.Clone(cell), line}, nil, nil
		return
	case n.ambiguous:
		c.unsure = append(c.unsure, unsure{len(c.values), line, n.mark, math.Round(1000 * n.value)})
	default:
		c.shown |= n.mark
	}
	c.values = append(c.values, n.value)
}

// numeric tells a column of numbers, which may have faults, from one of dates or notes.
func (c *column) numeric() bool { return c.amounts > 0 && c.amounts >= c.texts }
