package fit

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// periodOf is a whole turn, in radians or degrees, if a column spans just that and jumps from one end to the other, but otherwise
// moves by little. For any other column it is 0.
func periodOf(column *lane.Table, stretches []stretch) float64 {
	all := within(column, stretches)
	for _, turn := range []float64{2 * math.Pi, 360} {
		if len(all) == 0 || math.Abs(slices.Max(all)-slices.Min(all)-turn) > 0.05*turn {
			continue
		}
		wraps, leaps := 0, 0
		for _, s := range stretches {
			values := within(column, []stretch{s})
			for i := 1; i < len(values); i++ {
				if step := math.Abs(values[i]-values[i-1]) / turn; step > 0.75 {
					wraps++
				} else if step > 0.25 {
					leaps++
				}
			}
		}
		if wraps > 10*leaps {
			return turn
		}
	}
	return 0
}

// miss is a reading's residual, by the shorter way round for an angle.
func (f *fitter) miss(reading int, difference float64) float64 {
	if f.periods[reading] == 0 {
		return difference
	}
	return math.Remainder(difference, f.periods[reading])
}

// misses is miss for all the readings.
func (f *fitter) misses(differences graph.Expr) graph.Expr {
	each := make([]graph.Expr, len(f.periods))
	for c, period := range f.periods {
		if each[c] = differences.At(c); period > 0 {
			each[c] = each[c].Sub(each[c].Div(period).Add(0.5).Floor().Mul(period))
		}
	}
	return graph.Concat(each...)
}
