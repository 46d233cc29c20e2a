package auto

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// goal is the objective, or one side of a constraint: sign × (the signal's value − bound) is to be at least 0.
type goal struct {
	signal      int
	sign, bound float64
}

func goalsOf(spec *model.Spec) []goal {
	goals := []goal{{0, spec.Signals[0].Sign, 0}}
	for i, c := range spec.Constraints() {
		low, high := c.Range()
		for _, g := range []goal{{i + 1, 1, low}, {i + 1, -1, high}} {
			if !math.IsInf(g.bound, 0) {
				goals = append(goals, g)
			}
		}
	}
	return goals
}

// goals restates an estimate so that more is better: the objective, then by how much each
// constraint clears what it aims at.
func (s *search) goals(e estimate) []float64 {
	goals := make([]float64, len(s.goalsOf))
	for i, g := range s.goalsOf {
		goals[i] = g.sign*(e.Mean[g.signal]-g.bound) - s.Margins[g.signal]
	}
	if s.only > 0 {
		goals[0] = goals[s.only]
		clear(goals[1:])
	}
	return goals
}

// unit is the size of a goal's violation that counts as 1.
func (s *search) unit(goal int) float64 { return s.SignalUnits[s.goalsOf[goal].signal] }

// violation is the length of the vector of shortfalls, each in its unit.
func (s *search) violation(goals []float64) (length float64) {
	for i := 1; i < len(goals); i++ {
		length = math.Hypot(length, min(goals[i], 0)/s.unit(i))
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
	return e.Diverged == 0
}

func (s *search) breaks(e estimate, goal int, value float64) bool {
	signal := s.goalsOf[goal].signal
	return !(value >= -(s.stdErr(e, goal)+s.Margins[signal]/4)*indicator(!s.isNever(signal)))
}

// clears reports whether an estimate is inside every aim.
func (s *search) clears(e estimate) bool {
	return e.Diverged == 0 && !slices.ContainsFunc(s.goals(e)[1:], func(goal float64) bool { return !(goal >= 0) })
}

func (s *search) stdErr(e estimate, goal int) float64 {
	return e.SD[s.goalsOf[goal].signal] / math.Sqrt(float64(e.Lanes))
}

// worth is the size of a difference in the objective that matters: its spread, plus the lesser
// of its value and what the search has gained, so that a constant added to it changes little.
func (s *search) worth(e estimate) float64 {
	if s.only > 0 {
		return e.SD[s.goalsOf[s.only].signal] + s.unit(s.only)
	}
	value, gained := math.Abs(e.Mean[0]), math.Abs(e.Mean[0]-s.RestValue)
	return firstPositive(min(e.SD[0], 3*value)+min(value, gained)+0.01*value, gained, 1)
}

// strictly is the key that ranks policies for good: those that keep the constraints by objective,
// then the rest by violation, and last those that diverge.
func (s *search) strictly(e estimate) []float64 {
	goals := s.goals(e)
	if s.keeps(e) {
		return []float64{0, 0, -goals[0]}
	}
	return []float64{e.Diverged, s.violation(goals), -goals[0]}
}

// promise is the key that ranks policies still on their way, whose small violations will be mended at a cost.
func (s *search) promise(e estimate) []float64 {
	goals := s.goals(e)
	loss := -goals[0] / s.Worth
	for i, g := range s.goalsOf[1:] {
		loss -= min(goals[i+1], 0) / s.priceUnit(g.signal) * (1 + (chancePenalty-1)*indicator(s.isChance[g.signal]))
	}
	return []float64{e.Diverged, loss}
}

// farOutside reports whether a policy diverges, or is past a bound by more than noise and a short step explain.
func (s *search) farOutside(e estimate) bool {
	for i, goal := range s.goals(e) {
		if i > 0 && -goal > nearBound*s.priceUnit(s.goalsOf[i].signal)+3*s.stdErr(e, i) {
			return true
		}
	}
	return e.Diverged > 0
}

func best(candidates []Candidate, key func(estimate) []float64) Candidate {
	return candidates[ranking(len(candidates), func(i int) []float64 { return key(candidates[i].At) })[0]]
}

// watchBounds notes the constraints that were 0 in every episode, and those taken strictly inside their bounds.
func (s *search) watchBounds(e estimate) {
	for _, g := range s.goalsOf[1:] {
		switch {
		case e.Diverged > 0:
		case e.Mean[g.signal] == 0 && e.SD[g.signal] == 0:
			s.Touched |= 1 << g.signal
		case g.sign*(e.Mean[g.signal]-g.bound) > 0:
			s.Crossed |= 1 << g.signal
		}
		if s.isNever(g.signal) && s.Margins[g.signal] > 0 { // no policy could meet it
			s.Margins = slices.Clone(s.Margins)
			s.Margins[g.signal] = 0
		}
	}
}

// isNever reports whether a constraint is such as max(x - 1, 0) ≤ 0, which holds only if no episode
// adds to it. It has no inside to aim at, and no slope once a sample keeps it.
func (s *search) isNever(signal int) bool {
	c := s.spec.Signals[signal]
	return signal > 0 && c.Bound == 0 && c.Within == 0 && (s.Touched&^s.Crossed)>>signal&1 == 1
}
