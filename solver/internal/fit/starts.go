package fit

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/fitted"
)

const startCount = 1024

func (f *fitter) feltAt(row int) []float64 {
	states := make([]float64, len(f.felt))
	for i, state := range f.felt {
		states[i] = f.tracked(row)[state]
	}
	return states
}

// midway adds as many rows from some stretches to a table of starts.
func (f *fitter) midway(starts *fitted.Table, stretches []stretch) *fitted.Table {
	if starts == nil {
		return nil
	}
	t := &fitted.Table{Of: starts.Of, Rows: slices.Clone(starts.Rows)}
	for _, s := range some(cut(stretches, 1), startCount) {
		t.Rows = append(t.Rows, fitted.Narrow(f.feltAt(s.first)))
	}
	return t
}

// startsTable has the felt states at the first row of the latest experiments. Where those are few, a policy would learn them
// by heart. So more are drawn with the same means and spreads, and each is moved to between the two nearest states of the logs.
func (f *fitter) startsTable() *fitted.Table {
	if len(f.felt) == 0 {
		return nil
	}
	latest := f.logs[max(len(f.logs)-startCount, 0):]
	var known [][]float64 // the starts, and then other rows
	for _, s := range append(latest[:len(latest):len(latest)], some(cut(f.logs, 1), filteredRows/2)...) {
		known = append(known, f.feltAt(s.first))
	}
	t, means, spreads := &fitted.Table{}, make([]float64, len(f.felt)), make([]float64, len(f.felt))
	for i, state := range f.felt {
		values := make([]float64, len(latest))
		for k := range values {
			values[k] = known[k][i]
		}
		means[i], spreads[i] = stat.PopMeanStdDev(values, nil)
		t.Of, spreads[i] = append(t.Of, f.names()[state]), max(spreads[i], leastResidual*f.spreads[state])
	}
	for _, start := range known[:len(latest)] {
		t.Rows = append(t.Rows, fitted.Narrow(start))
	}
	distances := make([]float64, len(known))
	for _, draws := range stratified(engine.Draws{Normals: len(f.felt)}, startCount-len(latest)) {
		for k, states := range known {
			distances[k] = 0
			for i, value := range states {
				off := (value-means[i])/spreads[i] - draws[1][i]
				distances[k] += off * off
			}
		}
		nearest, share := floats.MinIdx(distances), f.random.Float64()
		distances[nearest] = math.Inf(1)
		start := floats.ScaleTo(make([]float64, len(f.felt)), share, known[nearest])
		floats.AddScaled(start, 1-share, known[floats.MinIdx(distances)])
		t.Rows = append(t.Rows, fitted.Narrow(start))
	}
	return t
}
