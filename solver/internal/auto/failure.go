package auto

import (
	"context"
	"fmt"
	"math"

	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// explainFailure finds the best value of each failing constraint.
func (s *search) explainFailure(ctx context.Context, outcome *method.Outcome) error {
	searched := s.Stop != method.TimeLimit && s.Stop != method.IterationLimit
	if searched && len(s.goalsOf) > 1 && outcome.Verdict.Status == certify.Violated {
		s.Stop = method.Infeasible
	}
	if outcome.Verdict.Diverged > 0 {
		outcome.Notes = append(outcome.Notes, "no policy was found that keeps every episode finite")
		return nil
	}
	outcome.Best = map[int]float64{}
	if s.Rigour.Stretches > 0 {
		outcome.Notes = append(outcome.Notes, "no policy was found that keeps the budgets after the horizon too; for a task that really ends there, state runs_on = false")
	}
	for goal, g := range s.goalsOf {
		if g.signal >= len(s.problem.Signals) {
			break
		}
		e, name := outcome.Verdict.Signals[g.signal], s.spec.Signals[g.signal].Name
		if goal == 0 || e.Status == certify.Feasible || e.Doubt == certify.Horizon || s.spec.Signals[g.signal].Within > 0 && g.sign*(e.Mean-s.spec.Signals[g.signal].Bound) > 0 {
			continue
		}
		outcome.Best[g.signal-1] = e.Mean
		if !searched || len(s.spec.Constraints()) == 1 || e.Status != certify.Violated {
			continue
		}
		alone, err := s.bestAlone(ctx, goal)
		if err != nil {
			return err
		}
		kept := g.sign*(alone-g.bound) > 0
		if kept && s.spec.Signals[g.signal].Within > 0 { // it passed through the band
			alone = s.spec.Signals[g.signal].Bound
		}
		if g.sign*(alone-e.Mean) > 0 {
			outcome.Best[g.signal-1] = alone
		}
		if kept {
			outcome.Notes = append(outcome.Notes, fmt.Sprintf("%q can be kept on its own, so it conflicts with the other constraints", name))
		}
	}
	return nil
}

// bestAlone climbs on one goal, ignoring all else. It gives NaN if the budget is spent.
func (s *search) bestAlone(ctx context.Context, goal int) (float64, error) {
	s.only = goal
	defer func() { s.only = 0 }()
	c := s.newClimb(s.Leader)
	c.Frame, c.Stream, c.Bias = s.Climb.Frame, s.fresh(), make([]float64, len(s.spec.Signals))
	lanes, episodes := min(s.Climb.At.Lanes, firstLanes), min(s.Episodes, fewestEpisodes)
	affordable := func() bool {
		return s.left() > s.iterationCost(c.Family, lanes)+s.evaluationCost(c.Family, episodes+lanes)
	}
	if !affordable() {
		return math.NaN(), nil
	}
	var err error
	for c.Candidate, err = s.evaluateOne(ctx, c.Stream, lanes, c.Candidate); err == nil && c.Quiet < patience && c.Age < 20 && affordable(); {
		err = s.iterate(ctx, &c)
	}
	if err == nil {
		c.Candidate, err = s.evaluateOne(ctx, s.fresh(), episodes, c.Candidate)
	}
	if err != nil || c.At.Diverged > 0 {
		return math.NaN(), err
	}
	return c.At.Mean[s.goalsOf[goal].signal], nil
}
