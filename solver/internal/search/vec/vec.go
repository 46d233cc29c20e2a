// Package vec holds the small operations on slices that all parts of the search share. None changes its arguments.
package vec

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Huge is a size that no sound state reaches, and whose square float32 still holds.
const Huge = 1e18

// Indicator is 1 if something holds, and otherwise 0.
func Indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// FirstPositive needs its last value to be one.
func FirstPositive(values ...float64) float64 {
	return values[slices.IndexFunc(values, func(v float64) bool { return v > 0 && v <= math.MaxFloat64 })]
}

// One is a vector of one element.
func One(value float64) []float64 { return []float64{value} }

// Each applies a function to each item.
func Each[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

// Scaled is factor × values.
func Scaled(factor float64, values []float64) []float64 {
	return floats.ScaleTo(make([]float64, len(values)), factor, values)
}

// Moved is from + share × way.
func Moved(from []float64, share float64, way []float64) []float64 {
	return floats.AddScaledTo(make([]float64, len(from)), from, share, way)
}

// Compare orders two keys, with NaN last.
func Compare(a, b []float64) int {
	number := func(v float64) float64 {
		if math.IsNaN(v) {
			return math.Inf(1)
		}
		return v
	}
	return slices.Compare(Each(a, number), Each(b, number))
}

// Order lists the places of some keys, least first. Equal ones keep their order.
func Order(keys [][]float64) []int {
	order := make([]int, len(keys))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return Compare(keys[i], keys[j]) })
	return order
}

// Pick lists the items at some places.
func Pick[T any](items []T, places []int) []T {
	return Each(places, func(i int) T { return items[i] })
}

// Sorted lists some items by their keys, least first.
func Sorted[T any](items []T, key func(T) []float64) []T { return Pick(items, Order(Each(items, key))) }
