// Package reference holds the benchmark policies, with values computed by other programs.
package reference

import "github.com/dpgpd/dpgpd/internal/problem/model"

// Policy is action = Gains × observation.
type Policy struct {
	Gains [][]float64
	// Means and Stderrs are those of the built-in problem's signals over 400,000 episodes in NumPy.
	// They are nil where only a peer program knows the answer.
	Means, Stderrs []float64
}

// policies are matched by name and shape, so that a file's copy of a problem is timed on the same work.
var policies = map[string]Policy{
	"nav-abs": {
		Gains: [][]float64{{-0.05, 0.01, -0.6, 0.01}, {0.01, -0.05, 0.01, -0.6}},
		Means: []float64{-7165.6, -1032.1}, Stderrs: []float64{0.5, 0.2},
	},
	"burgers":    {Gains: damping(10, 0.3, 0.01), Means: []float64{-29.2583, -10.4822}, Stderrs: []float64{0.0008, 0.0002}},
	"burgers100": {Gains: damping(100, 0.3, 0.001)},
	"pendulum":   {Gains: [][]float64{{-15, -4}}},
}

// damping is -rate × I, plus coupling in every entry.
func damping(n int, rate, coupling float64) [][]float64 {
	gains := make([][]float64, n)
	for i := range gains {
		for range n {
			gains[i] = append(gains[i], coupling)
		}
		gains[i][i] -= rate
	}
	return gains
}

// For returns the problem's benchmark policy, if it has one.
func For(spec *model.Spec) (Policy, bool) {
	p, ok := policies[spec.Name]
	if !ok || len(p.Gains) != spec.ActionSize || len(p.Gains[0]) != spec.ObsSize {
		return Policy{}, false
	}
	return p, true
}

// Weights lays the gains out for features that start with the observation. The other features get 0.
func (p Policy) Weights(features int) []float64 {
	weights := make([]float64, len(p.Gains)*features)
	for i, row := range p.Gains {
		copy(weights[i*features:], row)
	}
	return weights
}
