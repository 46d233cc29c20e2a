package lab

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

const (
	// sortEffort is that of finding a level, for each episode and each signal that has one.
	sortEffort = 3000
	// mostRows bounds the episodes whose rows one call returns, unless they are one task's.
	mostRows = 1 << 20
)

// Tails lists the signals that are the mean of their worst episodes. With no noise, that is the plain mean.
func Tails(spec *model.Spec) (signals []int) {
	for i, signal := range spec.Signals {
		if signal.Worst > 0 && !spec.Deterministic() {
			signals = append(signals, i)
		}
	}
	return signals
}

// column is one element of each of some lanes' rows.
func column(rows []float64, lanes, element int) []float64 {
	values, width := make([]float64, lanes), len(rows)/lanes
	for i := range values {
		values[i] = rows[i*width+element]
	}
	return values
}

// counted is what each lane adds to a signal, at the lanes' own level. Rows begin with runs of all the signals, and the element is one of those.
func (p practice) counted(rows []float64, lanes, element int) []float64 {
	values, signal := column(rows, lanes, element), p.Signals[element%len(p.Signals)]
	level := signal.Level(values)
	for i := 0; i < len(values) && p.tails != nil; i++ {
		values[i] = signal.Counted(values[i], level)
	}
	return values
}

// countTails restates a result whose stats begin with so many runs of all the signals.
func (p practice) countTails(r *engine.Result, lanes, runs int) {
	for _, signal := range p.tails {
		for at := signal; at < runs*len(p.Signals); at += len(p.Signals) {
			r.Mean[at], r.Variance[at] = stat.PopMeanVariance(p.counted(r.Rows, lanes, at), nil)
		}
	}
}

// levels are those of a task's rows, for the dial.
func (p practice) levels(rows []float64, lanes int) (levels []float64) {
	for _, signal := range p.tails {
		levels = append(levels, p.Signals[signal].Level(column(rows, lanes, signal)))
	}
	return levels
}

// weighTails counts an episode at the levels of the dial: only one that is past a level has a slope. It also gives, for
// each level, whether the episode is past it over the share that should be, and then how far from it the episode is.
func (p practice) weighTails(d Dials[graph.Expr], values, smooth graph.Expr) (counted, weighed, tails graph.Expr) {
	if p.tails == nil {
		return values, smooth, graph.Vector()
	}
	var each, standIns, weights, distances []graph.Expr
	for i, signal := range p.Signals {
		value, standIn := values.At(i), smooth.At(i)
		if k := slices.Index(p.tails, i); k >= 0 {
			gap := graph.Detach(value).Sub(d.Levels.At(k))
			weight := gap.Mul(signal.Sign).LessEq(0).Div(signal.Worst)
			value, standIn = d.Levels.At(k).Add(gap.Mul(weight)), standIn.Mul(weight)
			weights, distances = append(weights, weight), append(distances, gap.Abs())
		}
		each, standIns = append(each, value), append(standIns, standIn)
	}
	return graph.Concat(each...), graph.Concat(standIns...), graph.Concat(slices.Concat(weights, distances)...)
}
