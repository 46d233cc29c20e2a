package auto

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// goals restates an estimate so that more is better: the objective, then by how much each
// constraint clears what it aims at.
func (s *search) goals(e estimate) []float64 {
	goals := make([]float64, len(s.spec.Signals))
	for i, signal := range s.spec.Signals {
		goals[i] = signal.Sign*(e.Mean[i]+s.Bias[i]-signal.Bound) - s.Margin[i]
	}
	if s.Only > 0 {
		goals[0] = goals[s.Only]
		clear(goals[1:])
	}
	return goals
}

// violation is the length of the vector of shortfalls, each in its constraint's scale.
func (s *search) violation(goals []float64) (length float64) {
	for i := 1; i < len(goals); i++ {
		length = math.Hypot(length, min(goals[i], 0)/s.SignalScale[i])
	}
	return length
}

// keeps reports whether an estimate keeps every constraint, as near as its episodes can tell.
func (s *search) keeps(e estimate) bool {
	for i, goal := range s.goals(e) {
		if i > 0 && s.breaks(e, i, goal) {
			return false
		}
	}
	return !e.Diverged
}

func (s *search) breaks(e estimate, signal int, goal float64) bool {
	return goal < -(s.stdErr(e, signal) + 1e-4*s.SignalScale[signal])
}

// stdErr is that of a signal's mean over the stage's episodes.
func (s *search) stdErr(e estimate, signal int) float64 {
	return e.SD[signal] / math.Sqrt(float64(s.Lanes))
}

// worth is the size of a difference in the objective that matters: its spread, plus the lesser
// of its value and what the search has gained, so that a constant added to it changes little.
func (s *search) worth(e estimate) float64 {
	if s.Only > 0 {
		return e.SD[s.Only] + s.SignalScale[s.Only]
	}
	value := math.Abs(e.Mean[0])
	return min(e.SD[0], 3*value) + min(value, math.Abs(e.Mean[0]-s.RestValue)) + 0.01*value
}

// lagrangian weighs the signals, in the user's signs, into what the climb now tries to raise.
// The weights are scaled to keep the sum near 1.
func (s *search) lagrangian(c *climb) []float64 {
	w := slices.Clone(c.Lambda)
	w[0] = 1
	if s.Only > 0 {
		clear(w)
		w[s.Only] = 1
	}
	total := math.SmallestNonzeroFloat64
	for i, signal := range s.spec.Signals {
		total += w[i] * (math.Abs(c.At.Mean[i]) + c.At.SD[i] + s.SignalScale[i])
		w[i] *= signal.Sign
	}
	floats.Scale(1/total, w)
	return w
}

// isJagged reports whether an episode's value can jump with the weights. Small changes then show
// in only a few episodes, so differences need wide steps.
func isJagged(spec *model.Spec) bool {
	for _, program := range []*lane.Program{spec.Dynamics, spec.Scores} {
		movable := program.Reads(0, 1) // the states and the actions
		for i, in := range program.Code {
			if movable[i] && slices.Contains([]lane.Op{lane.Less, lane.LessEq, lane.Equal, lane.Floor}, in.Op) {
				return true
			}
		}
	}
	return slices.ContainsFunc(spec.Signals, func(signal model.Signal) bool { return signal.Over == model.Ever })
}
