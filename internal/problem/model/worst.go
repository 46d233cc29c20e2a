package model

import (
	"math"
	"slices"
)

// Level is the quantile of some episodes' values at which the signal's worst share begins. It leaves out those
// that are NaN or infinite, and is 0 if all are, or if the signal is a plain mean.
func (s Signal) Level(values []float64) float64 {
	if s.Worst == 0 {
		return 0
	}
	sorted := slices.DeleteFunc(slices.Clone(values), func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) })
	if slices.Sort(sorted); len(sorted) == 0 {
		return 0
	}
	within := int(math.Ceil(s.Worst * float64(len(sorted))))
	if s.Sign > 0 {
		return sorted[within-1]
	}
	return sorted[len(sorted)-within]
}

// Counted is what an episode's value adds to the signal: the level, and how far the value is worse than that, divided by
// the share (Rockafellar and Uryasev). At a sample's own Level, its mean is the mean of the worst share. At any other it is worse.
func (s Signal) Counted(value, level float64) float64 {
	if s.Worst == 0 {
		return value
	}
	return level - s.Sign*max(s.Sign*(level-value), 0)/s.Worst
}

// LeastShare is the smallest Worst among some signals, and 1 if all are plain means.
func LeastShare(signals []Signal) float64 {
	least := 1.0
	for _, s := range signals {
		if s.Worst > 0 {
			least = min(least, s.Worst)
		}
	}
	return least
}

// CountedRows restates some episodes' rows, which begin with the signals' values, so that each such column's mean is its
// signal's value over those episodes. It returns the rows themselves if all the signals are plain means.
func (s *Spec) CountedRows(rows []float64, width int) []float64 {
	if LeastShare(s.Signals) == 1 {
		return rows
	}
	counted, column := slices.Clone(rows), make([]float64, len(rows)/width)
	for i, signal := range s.Signals {
		for j := range column {
			column[j] = rows[j*width+i]
		}
		level := signal.Level(column)
		for j, value := range column {
			counted[j*width+i] = signal.Counted(value, level)
		}
	}
	return counted
}

// WorstMeans takes the plain means of such rows, and replaces that of each signal that has a worst share.
func (s *Spec) WorstMeans(means, rows []float64, width int) {
	counted := s.CountedRows(rows, width)
	for i, signal := range s.Signals {
		if signal.Worst > 0 {
			sum := 0.0
			for row := range slices.Chunk(counted, width) {
				sum += row[i]
			}
			means[i] = sum / float64(len(rows)/width)
		}
	}
}
