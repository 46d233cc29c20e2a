package fit

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

func square(x float64) float64 { return x * x }

// series is a quantity at each row of some stretches, with NaN where it is not known.
type series [][]float64

// autoregression says that each value is a weighted sum of those before it, plus a fresh shock.
type autoregression struct {
	weights []float64
	// These are mean squares, and the mean product of neighbours.
	shock, variance, neighbours float64
}

// regress takes the order that Akaike's criterion favours, by Levinson's recursion. Values on either side of a gap count as neighbours.
func (s series) regress() autoregression {
	const highest, valuesPerWeight = 32, 20
	products, count := make([]float64, highest+1), 0
	for _, run := range s {
		run = slices.DeleteFunc(slices.Clone(run), math.IsNaN)
		count += len(run)
		for lag := range min(len(products), len(run)) {
			products[lag] += floats.Dot(run[lag:], run[:len(run)-lag])
		}
	}
	floats.Scale(1/float64(max(count, 1)), products)
	best := autoregression{shock: products[0], variance: products[0], neighbours: products[1]}
	var weights []float64
	for order, shock := 1, products[0]; order <= min(highest, count/valuesPerWeight+1) && shock > 1e-12*products[0]; order++ {
		reflection := products[order]
		for i, weight := range weights {
			reflection -= weight * products[order-1-i]
		}
		reflection /= shock
		reversed := slices.Clone(weights)
		slices.Reverse(reversed)
		weights, shock = append(floats.AddScaledTo(reversed, weights, -reflection, reversed), reflection), shock*(1-reflection*reflection)
		if float64(count)*math.Log(shock/best.shock)+2*float64(order-len(best.weights)) < 0 {
			best.weights, best.shock = weights, shock
		}
	}
	return best
}

// longRun is the variance of a long sum, for each of its terms.
func (a autoregression) longRun() float64 { return a.shock / square(1-floats.Sum(a.weights)) }

// shocks is what the values before each one leave unexplained.
func (a autoregression) shocks(run []float64) []float64 {
	shocks, past := slices.Clone(run), []float64(nil)
	for i, value := range run {
		if math.IsNaN(value) {
			continue
		}
		for lag, weight := range a.weights[:min(len(a.weights), len(past))] {
			shocks[i] -= weight * past[len(past)-1-lag]
		}
		past = append(past, value)
	}
	return shocks
}

// split finds the lasting noise and the white one whose sum has the same variance, neighbours and long run.
func (a autoregression) split() (lasting, persistence, white float64) {
	const shortest, longest = 0.2, 0.9999
	if a.neighbours <= 0 || a.longRun() <= a.variance { // errors that undo each other add up to less
		return 0, 0, math.Sqrt(min(a.variance, a.longRun()))
	}
	persistence = min(max(1-2*a.neighbours/(a.longRun()-a.variance), a.neighbours/a.variance), longest)
	persistence = max(persistence, shortest) // so that what is all but white counts as white
	lasting = min(a.neighbours/persistence, a.variance)
	return math.Sqrt(lasting), persistence, math.Sqrt(a.variance - lasting)
}

// correlation is that of two series about 0, where both are known.
func correlation(a, b series) float64 {
	var both, first, second float64
	for i, run := range a {
		for j, x := range run {
			if y := b[i][j]; !math.IsNaN(x + y) {
				both, first, second = both+x*y, first+x*x, second+y*y
			}
		}
	}
	if first*second == 0 {
		return 0
	}
	return both / math.Sqrt(first*second)
}
