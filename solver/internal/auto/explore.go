package auto

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

const (
	offspring = 48
	survivors = 6
	// A population that keeps the constraints stops at the fewest generations.
	fewestGenerations, mostGenerations = 8, 40
)

// explore is one generation of a random search over steps of many sizes. It needs no gradient, so
// it leaves plateaus, and it works on a shortened horizon while every policy diverges.
func (s *search) explore(ctx context.Context) error {
	horizon, _, err := s.longestSound(ctx, s.explorer, s.Population[0])
	if err != nil {
		return err
	}
	p := s.explorer(horizon)
	actions := s.spec.ActionSize
	m := newMetric(s.Metric.gram(), s.Metric.Variance, s.ActionScale, mat.NewDense(actions, actions, nil), 0)
	policies := slices.Clone(s.Population)
	for i := range offspring {
		z := s.normals(len(policies[0]), s.Generation, 1<<16+i)
		size := 10 * math.Pow(1e-3, float64(i)/offspring)
		floats.Scale(size/floats.Norm(z, 2), z)
		child, parent := m.step(z), s.Population[i%len(s.Population)]
		floats.Add(child, parent)
		if i%3 == 0 { // along the population's own spread
			floats.AddScaled(child, 1.5, s.Population[0])
			floats.AddScaled(child, -1.5, parent)
		}
		policies = append(policies, child)
	}
	estimates, err := s.evaluate(ctx, p, s.stream(engine.PurposeTrial, 0), s.budget.probeLanes(), policies...)
	if err != nil {
		return err
	}
	order := make([]int, len(policies))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return slices.Compare(s.rank(estimates[i]), s.rank(estimates[j])) })
	s.Population = nil
	for _, i := range order[:survivors] {
		s.Population = append(s.Population, policies[i])
	}

	if s.Generation++; horizon == s.spec.Horizon && !estimates[order[0]].Diverged {
		s.Explored = estimates[order[0]].Mean[:len(s.spec.Signals)]
	}
	settled := horizon == s.spec.Horizon && s.rank(estimates[order[0]])[0] == 0
	cost := float64(len(policies)*s.budget.probeLanes()) * s.budget.horizon
	if s.Generation >= mostGenerations || s.Generation >= fewestGenerations && settled || !s.affords(cost, raceShare/3) {
		return s.enterRace(ctx)
	}
	return nil
}

// rank orders explored policies, least first: by violation, then by objective. A broken chance
// also counts the share of steps that its event takes up, which still varies when it is certain.
func (s *search) rank(e estimate) []float64 {
	if e.Diverged {
		return []float64{math.Inf(1)}
	}
	goals, shares := s.goals(e), e.Mean[len(s.spec.Signals):]
	violation := s.violation(goals)
	for i, signal := range s.spec.Signals {
		if signal.Over != model.Ever {
			continue
		}
		share := -signal.Sign * shares[0]
		if shares = shares[1:]; i == 0 {
			goals[0] -= 1e-3 * share
		} else if goals[i] < 0 {
			violation += (share + indicator(signal.Sign > 0)) / s.SignalScale[i]
		}
	}
	return []float64{violation, -goals[0]}
}

// explorer is the plant with one more signal for each chance: the share of steps in which its event holds.
func (s *search) explorer(horizon int) *plant {
	var chances []int
	for i, signal := range s.spec.Signals {
		if signal.Over == model.Ever {
			chances = append(chances, i)
		}
	}
	if len(chances) == 0 {
		return s.plantOf(s.plant().basis, horizon)
	}
	return s.cached(plantKey{"explorer", horizon}, func() *plant {
		spec := *s.spec
		spec.Horizon = horizon
		spec.Signals = slices.Concat(spec.Signals, slices.Repeat([]model.Signal{{Over: model.Average}}, len(chances)))
		// This only extends a function that was built before, so it cannot fail.
		spec.Score, _ = graph.Define(func(args ...graph.Expr) graph.Expr {
			scores := s.spec.Score.Call(args...)
			return graph.Concat(scores, graph.Gather(scores, len(chances), func(i int) int { return chances[i] }).Select(1, 0))
		}, spec.FullSize, spec.ActionSize, spec.NoiseSize, 1)
		return &plant{Loop: rollout.New(&spec, s.plant().basis), basis: s.plant().basis}
	})
}

// enterRace adds the best explored policy that survives the stage's episodes to the starts.
func (s *search) enterRace(ctx context.Context) error {
	estimates, err := s.evaluate(ctx, s.plant(), s.stream(engine.PurposeTrial, 0), s.Lanes, s.Population...)
	if err != nil {
		return err
	}
	starts := slices.DeleteFunc(slices.Clone(s.Climbs), func(c climb) bool { return c.At.Diverged })
	if i := slices.IndexFunc(estimates, func(e estimate) bool { return !e.Diverged }); i >= 0 &&
		!slices.ContainsFunc(starts, func(c climb) bool { return slices.Equal(c.K, s.Population[i]) }) {
		starts = append(starts, s.newClimb(s.Population[i], estimates[i]))
	}
	if len(starts) == 0 {
		s.Climbs, s.Phase, s.Explored = []climb{s.newClimb(s.Population[0], estimates[0])}, ended, nil
		return nil
	}
	s.Climbs, s.Phase, s.Population, s.Metric, s.Explored = starts, racing, nil, moments{}, nil
	return nil
}

// compareClimbs orders climbs, best first: those that keep the constraints by objective, then the rest by violation.
func (s *search) compareClimbs(a, b climb) int {
	standing := func(c climb) (float64, float64) {
		goals := s.goals(c.At)
		if c.At.Diverged {
			return math.Inf(1), 0
		}
		if !s.keeps(c.At) {
			return s.violation(goals), 0
		}
		for i := 1; i < len(goals); i++ {
			goals[0] += c.Penalty[i] * min(goals[i], 0)
		}
		return 0, -goals[0]
	}
	aViolation, aLoss := standing(a)
	bViolation, bLoss := standing(b)
	return cmp.Or(cmp.Compare(aViolation, bViolation), cmp.Compare(aLoss, bLoss))
}
