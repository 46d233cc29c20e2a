package fit

import (
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// remark notes what a user should look into.
func (f *fitter) remark(o *Outcome, job Job) {
	note := func(format string, args ...any) { o.Notes = append(o.Notes, fmt.Sprintf(format, args...)) }
	for i, place := range f.free {
		value, first := o.Values[place-f.StateSize], f.start.x[place]
		if value == f.low[i] || value == f.high[i] {
			note("%s ended on its limit, %v", f.names()[place], value)
		} else if math.IsInf(o.StdErrs[place-f.StateSize], 0) && first != 0 && math.Abs(value) > 100*math.Abs(first) {
			note("%s ran away from %v, to where it has no effect: give it limits, or start nearer the truth", f.names()[place], first)
		}
	}
	for c, name := range model.ElementNames(f.Measured) {
		if !(o.FitError[c] < 0.5*f.readingSpreads[c]) {
			note("the model explains little of %s: its error is %.3g, and the readings' own spread is %.3g. Check the formulas, the units and the starting values", name, o.FitError[c], f.readingSpreads[c])
		}
		if f.periods[c] > 0 {
			note("%s wraps round, so it was compared as an angle, with a turn of %.4g", name, f.periods[c])
		}
	}
	columns := Columns(f.Open)
	for i, name := range columns.Actions {
		slack := 0.01 * spreadOf(within(f.given[i], f.logs))
		for _, e := range job.Logs {
			if row := slices.IndexFunc(e.Actions[i], func(value float64) bool { return value < f.Min[i]-slack || value > f.Max[i]+slack }); row >= 0 {
				note("%s has %s = %v in its row %d, outside the limits of %v to %v. It was taken as it stands: check its unit, and that the plant did not clip it", e.Name, name, e.Actions[i][row], row+1, f.Min[i], f.Max[i])
				break
			}
		}
	}
	for _, place := range f.feltNoises {
		if f.given[f.ActionSize+place-f.fixedSize] == nil {
			note("%s has no column, so it was taken to have its mean in every experiment. If it differed, the params are off: log it, or make it a state that keeps its value", columns.Noises[place-f.fixedSize])
		}
	}
}
