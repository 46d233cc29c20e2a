package model

import (
	"math"
	"slices"
	"testing"
)

func TestTheCountedMeanIsThatOfTheWorstShare(t *testing.T) {
	values := []float64{3, 10, 1, 7, 7, 2, 9, 4, 5, 2}
	before := slices.Clone(values)
	for _, c := range []struct{ sign, worst, level, mean float64 }{
		{-1, 0, 0, 5},
		{-1, 0.2, 9, 9.5},
		{-1, 0.25, 7, (10 + 9 + 3.5) / 2.5},
		{-1, 1e-4, 10, 10},
		{1, 0.2, 2, 1.5},
		{1, 0.35, 3, (1 + 2 + 2 + 1.5) / 3.5},
		{1, 0.999, 10, (50 - 0.1) / 9.99},
	} {
		g, mean := Signal{Sign: c.sign, Worst: c.worst}, 0.0
		level := g.Level(append(values, math.NaN(), math.Inf(1)))
		for _, value := range values {
			mean += g.Counted(value, level) / float64(len(values))
		}
		if level != c.level || g.Level(values) != level || math.Abs(mean-c.mean) > 1e-12 || !slices.Equal(values, before) {
			t.Errorf("%+v: the level is %v and the mean %v, of %v", c, level, mean, values)
		}
		if !math.IsNaN(g.Counted(math.NaN(), level)) || g.Level([]float64{math.NaN()}) != 0 {
			t.Errorf("%+v: a NaN counts as a number, or makes the level one", c)
		}
	}
}
