// Package goal says what a search wants, and ranks estimates by it. It runs nothing.
package goal

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// Estimate holds each signal's mean and spread over some episodes, in the user's sign.
type Estimate struct {
	Mean, SD []float64
	Lanes    int
	Diverged float64 // their share
}

// Goal is the objective, or one side of a constraint: Sign × (the signal's value − Bound) is to be at least 0.
type Goal struct {
	Signal      int
	Sign, Bound float64
}

// Aim is what a search works towards. Its slices are replaced, and never changed in place.
type Aim struct {
	Goals []Goal // the objective first
	// By signal: the violation that counts as 1, and how far inside its bound to stay.
	Units, Margins []float64
	// Never marks a constraint such as max(x − 1, 0) ≤ 0, which holds only if no episode adds to it.
	// It has no inside to aim at, and no slope once a sample keeps it.
	Chance, Never []bool
	// Worth is the size of a difference in the objective that matters, and RestValue that of the resting policy.
	Worth, RestValue float64
}

// Goals lists those of a problem.
func Goals(spec *model.Spec) []Goal {
	goals := []Goal{{0, spec.Signals[0].Sign, 0}}
	for i, c := range spec.Constraints() {
		low, high := c.Range()
		if spec.Fitted != nil && c.Name == model.CoverageName && high >= 1 {
			high++ // all steps may leave the log's region, and a margin must not keep a few inside
		}
		for _, g := range []Goal{{i + 1, 1, low}, {i + 1, -1, high}} {
			if !math.IsInf(g.Bound, 0) {
				goals = append(goals, g)
			}
		}
	}
	return goals
}

// Range is where the goals of a constraint's signal want its mean.
func (a Aim) Range(signal int) (low, high float64) {
	low, high = math.Inf(-1), math.Inf(1)
	for _, g := range a.Goals {
		if g.Signal == signal && g.Sign > 0 {
			low = g.Bound
		} else if g.Signal == signal {
			high = g.Bound
		}
	}
	return low, high
}

// Alone makes one goal the objective, and drops the rest.
func (a Aim) Alone(goal int) Aim {
	a.Worth, a.Goals = a.Unit(goal), a.Goals[goal:goal+1]
	return a
}

// Values restates an estimate so that more is better: the objective, then by how much each constraint clears its aim.
func (a Aim) Values(e Estimate) []float64 {
	return vec.Each(a.Goals, func(g Goal) float64 { return a.Value(g, e.Mean[g.Signal]) })
}

// Value is a goal's, where its signal has some mean.
func (a Aim) Value(g Goal, mean float64) float64 { return g.Sign*(mean-g.Bound) - a.Margins[g.Signal] }

// Unit is the violation of a goal that counts as 1.
func (a Aim) Unit(goal int) float64 { return a.Units[a.Goals[goal].Signal] }

// Margin is how far inside its bound a goal is aimed.
func (a Aim) Margin(goal int) float64 { return a.Margins[a.Goals[goal].Signal] }

// IsNever reports whether a goal has no inside.
func (a Aim) IsNever(goal int) bool { return a.Never[a.Goals[goal].Signal] }

// PriceUnit is the change of a goal that a relative price of 1 trades for the objective's worth.
func (a Aim) PriceUnit(goal int) float64 {
	switch {
	case goal == 0:
		return a.Worth
	case a.Chance[a.Goals[goal].Signal]:
		return 1
	default:
		return a.Unit(goal)
	}
}

// StdErr is that of a goal's value.
func (a Aim) StdErr(e Estimate, goal int) float64 {
	return e.SD[a.Goals[goal].Signal] / math.Sqrt(float64(e.Lanes))
}

// WorthAt is the objective's spread, plus the lesser of its value and what the search has gained, so that a constant
// added to it changes little.
func (a Aim) WorthAt(mean, spread float64) float64 {
	value, gained := math.Abs(mean), math.Abs(mean-a.RestValue)
	return vec.FirstPositive(min(spread, value)+min(value, gained)+value/100, gained, 1)
}

// Violation is the length of the vector of shortfalls among some Values, each in its unit.
func (a Aim) Violation(values []float64) (length float64) {
	for i := 1; i < len(values); i++ {
		length = math.Hypot(length, min(values[i], 0)/a.Unit(i))
	}
	return length
}

// Breaks reports whether a goal's value is outside its aim by more than an estimate's noise.
func (a Aim) Breaks(e Estimate, goal int, value float64) bool {
	return !(value >= -a.noise(e, goal))
}

func (a Aim) noise(e Estimate, goal int) float64 {
	return (a.StdErr(e, goal) + a.Margin(goal)/4) * vec.Indicator(!a.IsNever(goal))
}

// Within reports whether no episode diverged, and every constraint is within some reach, as near as the episodes can tell.
func (a Aim) Within(e Estimate, reach Reach) bool {
	key := a.Rank(e, nil, reach)
	return key[0] == 0 && key[1] == 0
}

// RarestChance is the least chance of failure that a constraint allows, and 1 with no such constraint.
func (a Aim) RarestChance() float64 {
	allowed := vec.Each(a.Goals, func(g Goal) float64 {
		return vec.FirstPositive(math.Abs(g.Bound-vec.Indicator(g.Sign > 0))*vec.Indicator(g.Signal > 0 && a.Chance[g.Signal]), 1)
	})
	return slices.Min(allowed)
}
