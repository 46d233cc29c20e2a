package auto

import (
	"context"
	"fmt"
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// explainFailure finds the best value of each failing constraint.
func (s *search) explainFailure(ctx context.Context, outcome *method.Outcome) error {
	searched := s.Stop != method.TimeLimit && s.Stop != method.IterationLimit
	if searched && outcome.Verdict.Status == certify.Violated {
		s.Stop = method.Infeasible
	}
	if outcome.Verdict.Diverged > 0 {
		outcome.Notes = append(outcome.Notes, "no policy was found that keeps every episode finite")
		return nil
	}
	outcome.Best = map[int]float64{}
	for i, c := range s.spec.Constraints() {
		e := outcome.Verdict.Signals[i+1]
		if e.Status == certify.Feasible {
			continue
		}
		outcome.Best[i] = e.Mean
		if !searched || len(s.spec.Constraints()) == 1 {
			continue
		}
		alone, err := s.bestAlone(ctx, i+1)
		if err != nil {
			return err
		}
		if c.Sign*(alone-e.Mean) > 0 {
			outcome.Best[i] = alone
		}
		if c.Sign*(alone-c.Bound) > 0 && e.Status == certify.Violated {
			outcome.Notes = append(outcome.Notes, fmt.Sprintf("%q can be kept on its own, so it conflicts with the other constraints", c.Name))
		}
	}
	return nil
}

// bestAlone climbs on one constraint, ignoring all else. It gives NaN if the budget is spent.
func (s *search) bestAlone(ctx context.Context, signal int) (float64, error) {
	lanes := s.Lanes
	s.Only, s.Lanes = signal, s.budget.firstLanes
	defer func() { s.Only, s.Lanes = 0, lanes }()
	c := s.newClimb(s.Climbs[0].K, estimate{})
	episodes := min(s.Episodes, fewestEpisodes)
	sample := float64(episodes+s.Lanes) * s.budget.horizon
	if !s.affords(s.iterationCost(&c, s.Lanes)+sample, 1) {
		return math.NaN(), nil
	}
	var err error
	if c.At, err = s.evaluateOne(ctx, s.stream(engine.PurposeTrial, s.Stage), s.Lanes, c.K); err != nil {
		return 0, err
	}
	for c.Quiet < patience && c.Age < raceIterations/2 && s.affords(s.iterationCost(&c, s.Lanes)+sample, 1) {
		if err := s.iterate(ctx, &c, raceTolerance); err != nil {
			return 0, err
		}
	}
	e, err := s.evaluateOne(ctx, s.stream(engine.PurposeValues, 0), episodes, c.K)
	if err != nil || e.Diverged {
		return math.NaN(), err
	}
	return e.Mean[signal], nil
}
