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
