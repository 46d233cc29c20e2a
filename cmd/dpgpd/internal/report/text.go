package report

import (
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// longestName bounds users' text in a label, and so the page's size.
const longestName = 80

func brief(text string) string { return shorten(text, longestName) }

func shorten(text string, most int) string {
	for i := range text {
		if most--; most < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// decade is the power of ten of a number's first digit.
func decade(x float64) int { return int(math.Floor(math.Log10(math.Abs(x)) + 1e-12)) }

// number spells a value to four significant digits.
func number(x float64) string { return significant(x, 4) }

// significant spells a value without trailing zeros, and with an exponent only if it is very large or small.
func significant(x float64, digits int) string {
	var text string
	switch {
	case x == 0:
		return "0"
	case !finite(x):
		text = strings.NewReplacer("+", "", "Inf", "∞").Replace(strconv.FormatFloat(x, 'g', -1, 64))
	case decade(x) < -4 || decade(x) >= max(digits, 6):
		mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(x, 'e', digits-1, 64), "e")
		power, _ := strconv.Atoi(exponent)
		text = trimZeros(mantissa) + "e" + strconv.Itoa(power)
	default:
		text = trimZeros(strconv.FormatFloat(x, 'f', max(digits-1-decade(x), 0), 64))
	}
	return strings.ReplaceAll(text, "-", "−")
}

func trimZeros(text string) string {
	if !strings.Contains(text, ".") {
		return text
	}
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

// resolved spells a value finely enough to show a difference of the given size.
func resolved(x, difference float64) string {
	if x == 0 || difference == 0 || !finite(x) || !finite(difference) {
		return significant(x, 6)
	}
	return significant(x, min(max(decade(x)-decade(difference)+2, 3), 12))
}

// quantity is resolved, with a chance as a percentage.
func quantity(x, difference float64, chance bool) string {
	if chance && finite(x) {
		return resolved(100*x, 100*difference) + "%"
	}
	return resolved(x, difference)
}

// stated spells a value that the user chose, such as a bound, in full.
func stated(x float64, chance bool) string { return quantity(x, x*1e-10, chance) }

// count spells a whole number with commas.
func count[T int | int64](n T) string { return message.NewPrinter(language.English).Sprint(n) }
