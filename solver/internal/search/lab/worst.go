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

// Column is one element of each of some lanes' rows.
func Column(rows []float64, lanes, element int) []float64 {
	column, width := make([]float64, lanes), len(rows)/lanes
	for i := range column {
		column[i] = rows[i*width+element]
	}
	return column
}

// Counted replaces some episodes' values by what each adds to a signal, at their own level.
func Counted(signal model.Signal, values []float64) []float64 {
	level := signal.Level(values)
	for i, value := range values {
		values[i] = signal.Counted(value, level)
	}
	return values
}

// countTails restates a result whose stats begin with so many values of each signal.
func (p practice) countTails(r *engine.Result, lanes, kinds int) {
	for _, signal := range p.tails {
		for at := signal; at < kinds*len(p.Signals); at += len(p.Signals) {
			if r.Mean[at], r.Variance[at] = stat.MeanVariance(Counted(p.Signals[signal], Column(r.Rows, lanes, at)), nil); lanes == 1 {
				r.Variance[at] = 0
			}
		}
	}
}

// levels are those of a task's rows, for the dial.
func (p practice) levels(rows []float64, lanes int) (levels []float64) {
	for _, signal := range p.tails {
		levels = append(levels, p.Signals[signal].Level(Column(rows, lanes, signal)))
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
