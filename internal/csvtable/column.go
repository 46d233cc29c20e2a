package csvtable

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const unit = `([pnµμumcdhkg]?([mgsakwvjnlt]|wh|var?|pa|bar|hz|mol|rad|ω|ohm|nm|ah)|(°|deg)? ?[cf]|°|deg|%|1|h|min|sec|d|rpm|mph|ppm|psi|lb|ft|eur|usd|ct|\p{Sc})(\^?-?[0-9²³])?`

var (
	// grouped holds, for each decimal mark, the numbers whose thousands are set apart.
	grouped = map[string]*regexp.Regexp{
		".": regexp.MustCompile(`^[-+]?[1-9]\d{0,2}((,\d{3})+|(['’\p{Zs}]\d{3})+)(\.\d*)?$`),
		",": regexp.MustCompile(`^[-+]?[1-9]\d{0,2}((\.\d{3})+|(['’\p{Zs}]\d{3})+)(,\d+)?$`),
	}
	// amount is a number with something more, such as 5%, $5, (5) or 10 kW. Any other text is a label.
	amount    = regexp.MustCompile(`^(\S*[(\[]|[-+−~<>≈='" ]|\p{Sc}|EUR|USD|CHF)*[.,]?\p{Nd}[\p{Nd}.,'’\p{Zs}]*([eEdD][-+]?\d+)?(\D*[ms]\^?[23])?\D*$`)
	date      = regexp.MustCompile(`(?i)^\d+\.\d\d?\.|^(0?[1-9]|[12]\d|3[01])(\.(0[1-9]|1[0-2]|(19|20)\d\d)|[-. ]*([ap]m|st|nd|rd|th|(jan|feb|m[aä][riy]|apr|ju[nl]|aug|sep|o[ck]t|nov|de[cz])\pL*\.?))$`)
	units     = regexp.MustCompile(`(?i)^([\[(](1|1/.*|[^\d.].*)[\])]|[ymdhs][-ymdhs:./ ]{3,}|` + unit + `([/*·. ]` + unit + `)*)$`)
	clock     = regexp.MustCompile(`^[1-9]\d{0,3}\.\d\d?$`)
	summary   = regexp.MustCompile(`(?i)^((\pL+ |sub)?totale?s?|sum|summe|somme|(ins)?gesamt\pL*|average|avg|mean|median|mittel(wert)?|moyenne)\b|^(all|ergebnis|std|m(ax|in)(imum)?)$`)
	dateName  = regexp.MustCompile(`(?i)^(date|datum|day|time|zeit|(date|time)[ _]?(time|stamp))\b`)
	truths    = map[string]float64{"true": 1, "false": 0, "wahr": 1, "falsch": 0, "vrai": 1, "faux": 0, "verdadero": 1, "vero": 1, "falso": 0}
	blanks    = strings.Split("|-|--|?|na|<na>|n/a|nan|-nan|null|none|inf|-inf|#n/a|#nv|#div/0!|#value!|#wert!|#ref!|#num!", "|")
	sentinels = []float64{-99.9, -99.99, -999, -999.25, -999.9, -999.99, -9999, -9999.9, -99999, -999999, 999.9, 999.99, 9999, 9999.9, 99999, 999999}
)

// parseNumber reads a number with that decimal mark, or a truth value.
func parseNumber(cell, decimal string) (float64, bool) {
	if cell == "" || cell[0] >= 'A' && cell[0] <= 'z' || len(cell) == len("01.2024") && cell[0] == '0' && cell[2] == '.' && date.MatchString(cell) {
		value, ok := truths[strings.ToLower(cell)]
		return value, ok
	}
	pointed := cell
	if at := strings.IndexByte(cell, ','); at >= 0 && decimal == "," {
		pointed = cell[:at] + "." + cell[at+1:]
	}
	value, err := strconv.ParseFloat(pointed, 64)
	switch {
	case err == nil && (decimal == "." || !strings.Contains(cell, ".")):
		return value, !math.IsInf(value, 0) && cell[len(cell)-1] != ','
	case strings.HasPrefix(cell, "−"):
		return parseNumber(strings.Replace(cell, "−", "-", 1), decimal)
	case grouped[decimal].MatchString(cell):
		return parseNumber(strings.Join(strings.FieldsFunc(cell, func(c rune) bool { return !strings.ContainsRune("-0123456789"+decimal, c) }), ""), decimal)
	}
	return 0, false
}

// readings gives a cell's value, and each decimal mark with which it is a number.
func readings(cell string) (value float64, point, comma bool) {
	value, point = parseNumber(cell, ".")
	other, comma := parseNumber(cell, ",")
	return cmp.Or(value, other), point, comma && strings.ContainsAny(cell, ".,")
}

func isNumber(cell string) bool {
	_, point, comma := readings(cell)
	return point || comma
}

// isValue holds for a number, and for what starts like one, as a date does.
func isValue(cell string) bool {
	return cell != "" && cell[0] >= '0' && cell[0] <= '9' || isNumber(cell)
}

// isMissing holds for an empty cell, and for what programs write in its place.
func (o *Options) isMissing(cell string) bool {
	return slices.Contains(o.Markers, cell) || slices.Contains(blanks, strings.ToLower(cell))
}

// instant is a count or a time as a number, and NaN for anything else.
func instant(cell string) float64 {
	if value, point, comma := readings(cell); point || comma {
		return value
	}
	for _, layout := range usualLayouts {
		if at, ok := parseStamp(layout, cell); ok {
			return float64(at.Unix())
		}
	}
	return math.NaN()
}

// cellAt is a cell and its line, which is 0 for none.
type cellAt struct {
	text string
	line int
}

// column gathers the cells under one name, with the first of each kind that may be at fault.
type column struct {
	values              []float64 // NaN where one is missing
	text, missing, open cellAt
	sentinels           []cellAt
	numeric             bool
}

func (t *Table) add(r row) {
	for i := range t.columns {
		c, cell := &t.columns[i], cellAt{r.cell(i), r.line}
		if c.text.line > 0 && (strings.ContainsAny(cell.text, ":/") || strings.Count(cell.text, "-") == 2) {
			continue // dates are common, and slow to fail as numbers
		}
		value, ok := parseNumber(cell.text, cmp.Or(t.Decimal, "."))
		if t.Decimal == "" && strings.ContainsAny(cell.text, ".,") {
			either, point, comma := readings(cell.text)
			if value, ok = either, point || comma; point && comma || point && t.delimiter != undivided && date.MatchString(cell.text) {
				c.open = cmp.Or(c.open, cell)
			}
		}
		if t.AsFormat2 && !ok && date.MatchString(cell.text) {
			value, ok = parseNumber(strings.TrimPrefix(cell.text, "0"), ".")
		}
		switch c.numeric = c.numeric || ok; {
		case (c.text.line > 0 || !ok && !t.isMissing(cell.text)) && cell.text != "":
			c.text, c.values = cmp.Or(c.text, cell), nil
			continue
		case !ok || t.Markers != nil && (t.isMissing(cell.text) || slices.Contains(t.Markers, fmt.Sprint(value))):
			value, c.missing = math.NaN(), cmp.Or(c.missing, cell)
		case math.Abs(value) > 99 && t.Markers == nil && !t.Complete && slices.Contains(sentinels, value) &&
			!slices.ContainsFunc(c.sentinels, func(known cellAt) bool { return known.text == cell.text }):
			c.sentinels = append(c.sentinels, cell)
		}
		if c.values == nil && c.text.line == 0 {
			c.values = make([]float64, 0, t.mostRows)
		}
		c.values = append(c.values, value)
	}
	t.rows++
}

func (t *Table) refuse(place int, cell cellAt, why string) error {
	return fmt.Errorf("line %d, %.60s: %.40q %s", cell.line, t.name(place), cell.text, why)
}

// settle refuses a column that is at fault. A sentinel is a missing value, unless other numbers come near it.
func (t *Table) settle(place int) error {
	c := &t.columns[place]
	for _, cell := range c.sentinels {
		odd := instant(cell.text)
		alone := !slices.ContainsFunc(c.values, func(value float64) bool { return value/odd > 0.5 && !slices.Contains(sentinels, value) })
		for k := 0; alone && k < len(c.values); k++ {
			if c.values[k] == odd {
				c.values[k], c.missing = math.NaN(), cmp.Or(c.missing, cell)
			}
		}
	}
	switch {
	case c.text.line > 0 && t.Steps:
		return t.refuse(place, c.text, "is not a number; mend it, or state decimal, skip or missing")
	case c.text.line > 0:
		return t.refuse(place, c.text, "is not a number; "+map[bool]string{true: t.IfMissing, false: "mend it, or state columns, decimal, skip or missing"}[t.Trials])
	case c.open.line > 0:
		return t.refuse(place, c.open, `could have a decimal mark, or be a date or thousands; state decimal = "." or decimal = ","`)
	case !c.numeric && !t.Trials && !t.Steps:
		return t.refuse(place, c.missing, "stands for a missing value, as the whole column does; state the columns to take")
	case c.missing.line > 0 && !t.Lossy:
		return t.refuse(place, c.missing, "stands for a missing value; "+t.IfMissing)
	}
	return nil
}
