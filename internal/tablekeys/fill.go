package tablekeys

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/fault"
)

// fill gives a missing value that lies a share of the way between two known ones.
type fill func(before, after, share float64) float64

var fills = map[string]fill{
	"hold":        func(before, _, _ float64) float64 { return before },
	"interpolate": func(before, after, share float64) float64 { return before + (after-before)*share },
	"zero":        func(_, _, _ float64) float64 { return 0 },
}

// fillIn replaces each NaN of a matrix. At either end of a column, the nearest value stands on both sides.
func fillIn(values []float64, columns []string, with fill) error {
	width := len(columns)
	for first := range values {
		if !math.IsNaN(values[first]) {
			continue
		}
		end := first
		for end < len(values) && math.IsNaN(values[end]) {
			end += width
		}
		before, after := first-width, end
		if before < 0 && after >= len(values) {
			return fault.Input("every value of %.60q is missing", columns[first])
		} else if before < 0 {
			before = after
		} else if after >= len(values) {
			after = before
		}
		for i := first; i < end; i += width {
			values[i] = with(values[before], values[after], float64(i-first+width)/float64(end-first+width))
		}
	}
	return nil
}
