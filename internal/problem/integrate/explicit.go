package integrate

import "github.com/dpgpd/dpgpd/internal/compiler/graph"

// rungeKutta is the classical method of order 4.
func (s System) rungeKutta(y graph.Expr, h float64, held graph.Expr) graph.Expr {
	k1 := s.Rate(y, held)
	k2 := s.Rate(y.Add(k1.Mul(h/2)), held)
	k3 := s.Rate(y.Add(k2.Mul(h/2)), held)
	k4 := s.Rate(y.Add(k3.Mul(h)), held)
	return y.Add(k1.Add(k2.Mul(2)).Add(k3.Mul(2)).Add(k4).Mul(h / 6))
}

// The pair of orders 5 and 4 of Dormand and Prince (1980). Its last stage is the result.
var (
	dormandStages = [][]float64{
		{1.0 / 5},
		{3.0 / 40, 9.0 / 40},
		{44.0 / 45, -56.0 / 15, 32.0 / 9},
		{19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
		{9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
		{35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84},
	}
	dormandError = []float64{71.0 / 57600, 0, -71.0 / 16695, 71.0 / 1920, -17253.0 / 339200, 22.0 / 525, -1.0 / 40}
)

func (s System) dormandPrince(y, rate, h, held graph.Expr) attempt {
	rates, stage := []graph.Expr{rate}, y
	for _, weights := range dormandStages {
		stage = y.Add(combination(weights, rates).Mul(h))
		rates = append(rates, s.Rate(stage, held))
	}
	return attempt{stage, combination(dormandError, rates).Mul(h), rates[len(rates)-1], func(change graph.Expr) graph.Expr { return change }}
}
