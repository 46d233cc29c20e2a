package grid

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// Ridges are sought at so many steps of an episode, in so many states, for so many rounds for each element of the action.
	ridgeSteps, ridgeStates, ridgeRounds = 4, 8, 25
	// So few states only show the size of what is missed, so it counts this many times in the error.
	ridgeDoubt = 3
)

// ridgeMoves are Nelder and Mead's, from the middle of the better corners away from the worst.
var ridgeMoves = [...]float64{1, 2, 0.5, -0.5}

// corner is an action and its value.
type corner struct {
	action []float64
	value  float64
}

// simplex has its best corner first.
type simplex []corner

func (x simplex) sort() {
	slices.SortStableFunc(x, func(a, b corner) int { return cmp.Compare(b.value, a.value) }) // NaN comes last
}

func (x simplex) moved(by float64) []float64 {
	better := x[:len(x)-1]
	action := vec.Scaled(-by, x[len(better)].action)
	for _, c := range better {
		floats.AddScaled(action, (1+by)/float64(len(better)), c.action)
	}
	return action
}

// take replaces the worst corner by one of those that the moves led to.
func (x simplex) take(tried []corner) {
	worst, pick := len(x)-1, 3
	switch mirrored := tried[0].value; {
	case mirrored > x[0].value && tried[1].value > mirrored:
		pick = 1
	case mirrored > x[worst-1].value:
		pick = 0
	case mirrored > x[worst].value && tried[2].value >= mirrored:
		pick = 2
	}
	x[worst] = tried[pick]
	x.sort()
}

// ridgeGain is the mean of what a simplex adds to a decision's first few values, to some tolerance. Climbing one element at
// a time stalls on a ridge that runs across them, however carefully it is done, while a simplex turns to follow it.
func (s *solver) ridgeGain(ctx context.Context, t int, from *decision, next []float64, tolerance float64) (float64, error) {
	n, count := s.ActionSize, min(ridgeStates, len(from.values))
	d := decision{choices: s.choicesAt(t, from.states[:count*s.size]), actions: slices.Clone(from.actions[:count*n]), values: slices.Clone(from.values[:count])}
	// try gives, by state, a corner for each of its actions.
	try := func(ways int, action func(state, way int) []float64) ([]simplex, error) {
		tried, sets := make([]simplex, count), make([][]float64, ways)
		for i := range tried {
			for way := range sets {
				tried[i] = append(tried[i], corner{action: action(i, way)})
				for j, value := range tried[i][way].action {
					sets[way] = append(sets[way], d.allowed(i*n+j, value))
				}
			}
		}
		values, err := d.consider(func(points []float64) ([]float64, error) { return s.worth(ctx, t, points, next, s.rule) }, sets...)
		for k, value := range values {
			tried[k%count][k/count].value = value
		}
		return tried, err
	}
	simplices, err := try(n+1, func(i, j int) []float64 {
		action := slices.Clone(d.actions[i*n:][:n])
		if j < n {
			scanned := d.scanned[i*n+j]
			action[j] += math.Copysign(scanned.width()/16, (scanned.low+scanned.high)/2-action[j])
		}
		return action
	})
	for _, x := range simplices {
		x.sort()
	}
	unsettled := func(x simplex) bool { return !(x[0].value-x[n].value <= tolerance) }
	for round := 0; err == nil && round < ridgeRounds*n && slices.ContainsFunc(simplices, unsettled); round++ {
		var tried []simplex
		tried, err = try(len(ridgeMoves), func(i, way int) []float64 { return simplices[i].moved(ridgeMoves[way]) })
		for i, x := range simplices {
			x.take(tried[i])
		}
	}
	return (floats.Sum(d.values) - floats.Sum(from.values[:count])) / float64(count), err
}
