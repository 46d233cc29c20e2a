package csvtable

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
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
	date      = regexp.MustCompile(`^\d+\.\d\d?\.|^(0?[1-9]|[12]\d|3[01])\.(0[1-9]|1[0-2]|(19|20)\d\d)$`)
	units     = regexp.MustCompile(`(?i)^([\[(].*[\])]|` + unit + `([/*·. ]` + unit + `)*)$`)
	summary   = regexp.MustCompile(`(?i)^((grand |sub)?totale?s?|sum|summe|somme|gesamt\pL*|average|avg|mean|median|mittel(wert)?|moyenne)\b`)
	dateName  = regexp.MustCompile(`(?i)^(date|datum|day|time|zeit|(date|time)[ _]?(time|stamp))\b`)
	truths    = map[string]float64{"true": 1, "false": 0, "wahr": 1, "falsch": 0, "vrai": 1, "faux": 0, "verdadero": 1, "vero": 1, "falso": 0}
	blanks    = strings.Split("|-|--|?|na|<na>|n/a|nan|-nan|null|none|inf|-inf|#n/a|#nv|#div/0!|#value!|#wert!|#ref!|#num!", "|")
	sentinels = []float64{-99.9, -99.99, -999, -999.25, -999.9, -999.99, -9999, -9999.9, -99999, -999999, 999.9, 999.99, 9999, 9999.9, 99999, 999999}
)

// parseNumber reads a number with that decimal mark, or a truth value.
func parseNumber(cell, decimal string) (float64, bool) {
	if cell == "" || cell[0] >= 'A' && cell[0] <= 'z' || cell[0] == '0' && len(cell) == len("01.2024") && cell[2] == '.' && date.MatchString(cell) {
		value, ok := truths[strings.ToLower(cell)]
		return value, ok
	}
	digits, scale, plain := 0.0, 1.0, len(cell) < 16 && cell[len(cell)-1]-'0' <= 9
	for i, marked := 0, false; plain && i < len(cell); i++ {
		if c := cell[i]; c-'0' <= 9 {
			digits = 10*digits + float64(c-'0')
		} else if c == '-' {
			scale, plain = -1, i == 0
		} else {
			scale, plain, marked = scale*math.Pow10(len(cell)-1-i), c == decimal[0] && !marked, true
		}
	}
	if plain { // so few digits are exact, as a small power of ten is, so one division gives the nearest float
		return digits / scale, true
	}
	foreign := func(c rune) bool {
		return (c < '0' || c > '9') && c != rune(decimal[0]) && !strings.ContainsRune("-+eE", c)
	}
	if cell = strings.Replace(cell, "−", "-", 1); strings.ContainsFunc(cell, foreign) {
		if !grouped[decimal].MatchString(cell) {
			return 0, false
		}
		cell = strings.Join(strings.FieldsFunc(cell, foreign), "")
	}
	value, err := strconv.ParseFloat(strings.Replace(cell, decimal, ".", 1), 64)
	return value, err == nil && cell[len(cell)-1] != ','
}

// readings gives a cell's value, and each decimal mark with which it is a number.
func readings(cell string) (value float64, point, comma bool) {
	if value, point = parseNumber(cell, "."); !strings.ContainsAny(cell, ".,") {
		return value, point, false
	}
	other, comma := parseNumber(cell, ",")
	if !point {
		value = other
	}
	return value, point, comma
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
	for _, day := range []string{"", "2006-1-2", "2006/1/2", "2.1.2006", "1/2/2006"} {
		for _, hour := range []string{"", "15:04", "15:04:05", "15:04:05Z07:00"} {
			if t, err := time.Parse(strings.TrimSpace(day+" "+hour), strings.Replace(cell, "T", " ", 1)); err == nil && cell != "" {
				return float64(t.Unix())
			}
		}
	}
	return math.NaN()
}
