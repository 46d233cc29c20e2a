package model

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// echoes gives each observation's steady slope in an action, through the plant's states that only repeat it: the last
// action in any unit, and an actuator that lags behind it. The states that these observations read never count, since
// they are what is controlled.
func (s *Spec) echoes(action int, controlled []bool) []float64 {
	level := s.typicalAction(action)
	x, noise, time := slices.Repeat([]float64{level}, s.FullSize), make([]float64, s.NoiseSize), []float64{0}
	laws, sight := lane.NewEvaluator(s.Laws), lane.NewEvaluator(s.Inputs)
	moves, sees := mat.NewDense(len(s.Laws.Outputs), s.FullSize+1, nil), mat.NewDense(s.ObsSize, s.FullSize, nil)
	settings := &fd.JacobianSettings{Formula: fd.Central, Step: 1e-6 * max(math.Abs(level), 1)}
	fd.Jacobian(moves, func(next, at []float64) {
		actions := slices.Repeat([]float64{level}, s.ActionSize)
		actions[action] = at[s.FullSize]
		laws.Eval(next, at[:s.FullSize], actions, noise, time)
	}, append(x, level), settings)
	fd.Jacobian(sees, func(obs, at []float64) { sight.Eval(obs, at, noise, time) }, x, settings)

	const statePort = 0
	gains, barred := append(make([]float64, s.FullSize), 1), readBy(s.Inputs, statePort, func(i int) bool { return controlled[i] })
	for grew := true; grew; {
		grew = false
		for i := range s.StateSize {
			if gains[i] == 0 && !barred[i] {
				gains[i] = echoGain(mat.Row(nil, i, moves), gains, i, s.HasRate[i])
				grew = grew || gains[i] != 0
			}
		}
	}
	slopes := make([]float64, s.ObsSize)
	for i := range slopes {
		for j, gain := range gains[:s.FullSize] {
			if slope := gain * sees.At(i, j); !notFinite(slope) {
				slopes[i] += slope
			}
		}
	}
	return slopes
}

// typicalAction is the middle of an action's range or, where that has no end, the value nearest 1.
func (s *Spec) typicalAction(action int) float64 {
	if middle := (s.Min[action] + s.Max[action]) / 2; !notFinite(middle) {
		return middle
	}
	return min(max(1, s.Min[action]), s.Max[action])
}

// echoGain is a state's steady slope in the action, given its law's slopes and the gains known so far. It is 0 unless the
// state is an echo. A lag whose gain is not 1, as of a speed behind a force, is taken for the plant itself.
func echoGain(slopes, gains []float64, state int, rate bool) float64 {
	const tolerance = 1e-4
	own, leak := slopes[state], 1-slopes[state]
	if slopes[state] = 0; rate {
		leak = -own
	}
	for j, slope := range slopes {
		if gains[j] == 0 && !(math.Abs(slope) <= tolerance*leak) {
			return 0
		}
	}
	if gain := floats.Dot(slopes, gains) / leak; !notFinite(gain) && (own == 0 && !rate || math.Abs(gain-1) < tolerance) {
		return gain
	}
	return 0
}

func echoed(echoes [][]float64, observation int) bool {
	return slices.ContainsFunc(echoes, func(slopes []float64) bool { return slopes != nil && slopes[observation] != 0 })
}
