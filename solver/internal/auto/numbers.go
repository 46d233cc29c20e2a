package auto

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// firstPositive needs its last value to be one.
func firstPositive(values ...float64) float64 {
	return values[slices.IndexFunc(values, func(v float64) bool { return v > 0 && v <= math.MaxFloat64 })]
}

func one(value float64) []float64 { return []float64{value} }

func each(values []float64, f func(float64) float64) []float64 {
	results := make([]float64, len(values))
	for i, value := range values {
		results[i] = f(value)
	}
	return results
}

func roots(values []float64) []float64 { return each(values, math.Sqrt) }

func reciprocals(values []float64) []float64 {
	return each(values, func(v float64) float64 { return 1 / v })
}

func scaled(factor float64, values []float64) []float64 {
	return floats.ScaleTo(make([]float64, len(values)), factor, values)
}

// moved is from + share × way.
func moved(from []float64, share float64, way []float64) []float64 {
	return floats.AddScaledTo(make([]float64, len(from)), from, share, way)
}

// ranking orders the numbers below count by their keys, least first.
func ranking(count int, key func(i int) []float64) []int {
	order, keys := make([]int, count), make([][]float64, count)
	for i := range order {
		order[i], keys[i] = i, each(key(i), func(v float64) float64 {
			if math.IsNaN(v) {
				return math.Inf(1)
			}
			return v
		})
	}
	slices.SortStableFunc(order, func(i, j int) int { return slices.Compare(keys[i], keys[j]) })
	return order
}

// precedes reports whether one key ranks strictly before another.
func precedes(a, b []float64) bool {
	return ranking(2, func(i int) []float64 { return [][]float64{b, a}[i] })[0] == 1
}
