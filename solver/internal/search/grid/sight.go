package grid

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// seesAll reports whether what the policy observes tells the state: no two states of the box that lie apart look nearly
// alike. So the sine and cosine of an angle show it, and its sine alone does not.
func (s *solver) seesAll() bool {
	const trials, leastContrast = 400, 0.08
	if !s.Observed || s.blurred {
		return s.size == s.StateSize && !s.blurred
	}
	// Rows of data may tell one episode from another, but only to a policy that has them by heart.
	read := readsOfValues(s.sight, statePort)
	for i, in := range s.sight.Code {
		if in.Op == lane.Lookup && read[i]>>s.StateSize != 0 {
			return false
		}
	}
	evaluator := lane.NewEvaluator(s.sight)
	var places, looks [][]float64 // as shares of the box, and of each input's spread
	for shares := range slices.Chunk(s.uniforms(trials*s.size), s.size) {
		state, look := make([]float64, s.size), make([]float64, len(s.sight.Outputs))
		for i, a := range s.mesh.axes {
			if a.count == 1 || !s.box[i].fractional {
				shares[i] = math.Round(shares[i]*float64(a.count-1)) / float64(max(a.count-1, 1))
			}
			if state[i] = a.node(0) + shares[i]*(a.node(a.count-1)-a.node(0)); a.wraps {
				state[i] = shares[i] * s.box[i].period
			}
		}
		evaluator.Eval(look, state, vec.One(0))
		places, looks = append(places, shares), append(looks, look)
	}
	for j := range len(s.sight.Outputs) {
		spread := vec.FirstPositive(stat.StdDev(vec.Each(looks, func(look []float64) float64 { return look[j] }), nil), 1)
		for _, look := range looks {
			look[j] /= spread * math.Sqrt(12) // as a uniform's is its width
		}
	}
	for i := range trials {
		for j := range i {
			apart := 0.0
			for k, a := range s.mesh.axes {
				way := places[i][k] - places[j][k]
				if a.wraps {
					way = math.Remainder(way, 1)
				}
				apart = max(apart, math.Abs(way))
			}
			if !(floats.Distance(looks[i], looks[j], 2) >= leastContrast*apart) {
				return false
			}
		}
	}
	return true
}

// seesVariedStarts reports whether no two episodes start alike to the policy, which then has no need of a coin. Noise that
// comes later would be too late for the first action.
func (s *solver) seesVariedStarts() bool {
	const trials = 256
	evaluator := lane.NewEvaluator(s.sight)
	var looks [][]float64
	for state := range slices.Chunk(s.randomStarts(trials), s.size) {
		look := make([]float64, len(s.sight.Outputs))
		evaluator.Eval(look, state, vec.One(0))
		looks = append(looks, look)
	}
	slices.SortFunc(looks, slices.Compare)
	return len(slices.CompactFunc(looks, slices.Equal)) == trials
}
