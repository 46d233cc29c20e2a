package fit

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// startShare of a run's rows may show where it starts, when its error is measured.
const startShare = 0.05

// Run is what a model shows at each row of some stretch, reading by reading.
type Run [][]float64

// freeRuns is the mean of the members' runs over each stretch, which start again at every so many rows. Each start
// is estimated from the first rows of its run.
func (f *fitter) freeRuns(ctx context.Context, members []member, stretches []stretch, restart int) ([]Run, error) {
	runs := make([]Run, len(stretches))
	for i, s := range stretches {
		for range f.shows {
			runs[i] = append(runs[i], make([]float64, s.rows))
		}
	}
	parts := cut(stretches, restart)
	heads, fewest := make([]stretch, len(parts)), f.shortest(stretches)/3
	for i, s := range parts {
		heads[i] = s.part(0, min(max(int(startShare*float64(s.rows)), fewest), s.rows, longShot))
	}
	for _, m := range members {
		e, err := f.startsOf(ctx, m, stretches, heads, len(parts) > len(stretches))
		if err != nil {
			return nil, err
		}
		k := 0
		for i, s := range parts {
			for s.first < stretches[k].first || s.first >= stretches[k].end() {
				k++
			}
			f.host.run(m.weights, shot{s, e.shots[i].x}, func(row int, _ []float64) {
				for c, shown := range f.host.shown {
					runs[k][c][row-stretches[k].first] += shown / float64(len(members))
				}
			})
		}
	}
	return runs, ctx.Err()
}

// startsOf estimates those of some heads, which lie in the stretches.
func (f *fitter) startsOf(ctx context.Context, m member, stretches, heads []stretch, restarts bool) (estimate, error) {
	if !restarts {
		stretches = heads
	}
	if err := f.firstTrack(m, stretches); err != nil || len(f.estimated) == 0 {
		return f.onTrack(m, heads), err
	}
	e := f.onTrack(m, heads)
	for i := range e.shots { // the first few rows have no false minimum
		e.shots[i].rows = min(e.shots[i].rows, len(f.estimated))
	}
	e, err := f.newton(ctx, e, startsOnly)
	if err != nil {
		return e, err
	}
	for i := range e.shots {
		e.shots[i].stretch = heads[i]
	}
	return f.newton(ctx, e, startsOnly)
}

// errorOf is the root mean square of each reading's residuals, and NaN for one that has none.
func (f *fitter) errorOf(runs []Run, stretches []stretch) []float64 {
	errors := make([]float64, len(f.shows))
	for c, column := range f.readings {
		var residuals []float64
		for i, s := range stretches {
			for row, reading := range column.Values[s.first:s.end()] {
				if !math.IsNaN(reading) {
					residuals = append(residuals, f.miss(c, reading-runs[i][c][row]))
				}
			}
		}
		if errors[c] = floats.Norm(residuals, 2) / math.Sqrt(float64(len(residuals))); slices.ContainsFunc(residuals, math.IsNaN) {
			errors[c] = math.Inf(1)
		}
	}
	return errors
}
