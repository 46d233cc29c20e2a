package csvtable

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// writer saves a table as some tool does.
type writer struct {
	delimiter string
	spell     func(value float64, decimals int) string
	// above gives the lines over the numbers, from the columns' names joined by the delimiter.
	above func(names string, width int) string
	label func(row int) string // the first cell, if any
	below string
	codec encoding.Encoding
	// byDefault holds for a tool's own settings, which must be read.
	byDefault bool
}

func shortest(value float64, _ int) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func fixed(value float64, decimals int) string { return strconv.FormatFloat(value, 'f', decimals, 64) }

func python(value float64, decimals int) string {
	if value == math.Floor(value) && decimals > 0 {
		return fixed(value, 1)
	}
	return shortest(value, 0)
}

func printf(format string) func(float64, int) string {
	return func(value float64, _ int) string { return fmt.Sprintf(format, value) }
}

var thousands = regexp.MustCompile(`^(-?\d+)(\d{3})`)

// local spells a number with a locale's marks, in quotes if one of them is the delimiter.
func local(spell func(float64, int) string, decimal, group, delimiter string) func(float64, int) string {
	return func(value float64, decimals int) string {
		text := strings.Replace(spell(value, decimals), ".", decimal, 1)
		if text = thousands.ReplaceAllString(text, "${1}"+group+"${2}"); strings.Contains(text, delimiter) {
			return `"` + text + `"`
		}
		return text
	}
}

func lines(format string) func(string, int) string {
	return func(names string, _ int) string { return strings.ReplaceAll(format, "NAMES", names) }
}

func quotedNames(corner, delimiter string) func(string, int) string {
	return func(names string, _ int) string {
		return corner + `"` + strings.ReplaceAll(names, delimiter, `"`+delimiter+`"`) + "\"\n"
	}
}

func counted(corner string) func(string, int) string {
	return func(_ string, width int) string { return corner + "0,1,2,3"[:2*width-1] + "\n" }
}

func labels(format string, first int) func(int) string {
	return func(row int) string { return fmt.Sprintf(format, first+row) }
}

func writers() map[string]writer {
	named := lines("NAMES\n")
	all := map[string]writer{
		"pandas":             {",", python, lines(",NAMES\n"), labels("%d", 0), "", nil, true},
		"pandas of an array": {",", python, counted(","), labels("%d", 0), "", nil, true},
		"pandas with dates":  {",", python, lines(",NAMES\n"), labels("2024-05-%02d", 1), "", nil, true},
		"pandas, no index":   {",", python, named, nil, "", nil, false},
		"pandas, no names":   {",", python, counted(""), nil, "", nil, false},
		"pandas, tabs":       {"\t", python, named, nil, "", nil, false},
		"NumPy":              {" ", printf("%.18e"), lines(""), nil, "", nil, true},
		"NumPy, a header":    {",", printf("%.18e"), lines("# NAMES\n"), nil, "", nil, true},
		"NumPy, fixed":       {" ", fixed, lines("# NAMES\n"), nil, "", nil, false},
		"R's write.csv":      {",", shortest, quotedNames(`"",`, ","), labels(`"%d"`, 1), "", nil, true},
		"R's write.csv2":     {";", local(shortest, ",", "", ";"), quotedNames(`"";`, ";"), labels(`"%d"`, 1), "", nil, true},
		"R's write.table":    {" ", shortest, quotedNames("", " "), labels(`"%d"`, 1), "", nil, true},
		"MATLAB's matrix":    {",", shortest, lines(""), nil, "", nil, true},
		"MATLAB's table":     {",", shortest, named, nil, "", nil, true},
		"MATLAB's save":      {"", printf("%25.16e"), lines(""), nil, "", nil, true},
		"a logger":           {",", fixed, lines("Logger 7\nRate,10 Hz\n\nat,NAMES\n"), labels("2024-05-01T10:00:%02dZ", 0), "", nil, true},
		"a logger of units": {"\t", fixed, func(names string, width int) string {
			return "at\t" + names + "\nhh:mm" + strings.Repeat("\t°C", width) + "\n"
		}, labels("10:%02d", 0), "", charmap.Windows1252, false},
		"a logger's footer": {";", fixed, lines("at;NAMES\n"), labels("10:%02d", 0), "Samples;12\n", nil, false},
	}
	for _, locale := range [][4]string{{"US", ",", ".", ","}, {"German", ";", ",", "."}, {"French", ";", ",", "\u00a0"}, {"Swiss", ";", ".", "’"}, {"French, online", ",", ",", "\u00a0"}} {
		name, delimiter, decimal, group := "a spreadsheet, "+locale[0], locale[1], locale[2], locale[3]
		all[name] = writer{delimiter, local(shortest, decimal, "", delimiter), named, nil, "", charmap.Windows1252, true}
		all[name+", bare"] = writer{delimiter, local(shortest, decimal, "", delimiter), lines(""), nil, "", unicode.UTF8BOM, false}
		all[name+", grouped"] = writer{delimiter, local(fixed, decimal, group, delimiter), named, nil, "", charmap.Windows1252, false}
		all[name+", months"] = writer{delimiter, local(fixed, decimal, group, delimiter), lines("month" + delimiter + "NAMES\n"), labels(map[string]string{".": "%02d/2024", ",": "%02d.2024"}[decimal], 1), "", nil, false}
		all[name+", as text"] = writer{"\t", local(fixed, decimal, group, "\t"), named, nil, "", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), false}
	}
	return all
}

func (w writer) write(values []float64, width, decimals int) string {
	text := w.above(strings.Join([]string{"load", "wind", "price", "rain"}[:width], w.delimiter), width)
	for row, numbers := range slices.Collect(slices.Chunk(values, width)) {
		var cells []string
		if w.label != nil {
			cells = append(cells, w.label(row))
		}
		for _, value := range numbers {
			cells = append(cells, w.spell(value, decimals))
		}
		text += strings.Join(cells, w.delimiter) + "\n"
	}
	if text += w.below; w.codec != nil {
		text, _ = w.codec.NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	}
	return text
}

func TestEveryToolsTableGivesItsNumbersOrIsRefused(t *testing.T) {
	random, all := rand.New(rand.NewPCG(20, 1)), writers()
	for range 200 {
		width, decimals, scale, least := 1+random.IntN(4), random.IntN(5), math.Pow(10, float64(random.IntN(5))), -float64(random.IntN(2))
		values := make([]float64, width*(2+random.IntN(11)))
		for i := range values {
			values[i], _ = strconv.ParseFloat(fixed(1+scale*(least+2*random.Float64()), decimals), 64)
		}
		// Some files cannot show what they mean: 1,250 alone, or 1,5 or 0,1,2 with no header.
		showsItsMark := slices.ContainsFunc(values, func(v float64) bool { return v != math.Floor(v) && (math.Abs(v) < 1 || decimals != 3) })
		for name, w := range all {
			text := w.write(values, width, decimals)
			got, err := read(text, "")
			if err == nil && !slices.Equal(got, values) {
				t.Fatalf("%s: %q is read as %v", name, text, got)
			}
			if err != nil && w.byDefault && (showsItsMark || decimals == 0 && width > 2) && values[0] != 0 {
				t.Fatalf("%s: %q is refused: %v", name, text, err)
			}
		}
	}
}
