package auto

import (
	"context"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// Tolerances are shares of the objective's worth.
const (
	raceTolerance   = 5e-4 // per iteration
	refineTolerance = 3e-5 // per iteration
	stageTolerance  = 5e-4 // for a whole stage
)

const (
	// patience is how many iterations in a row may gain nothing.
	patience = 4
	// The most iterations of one start in the race, and of one stage.
	raceIterations, stageIterations = 40, 150
)

// race advances the start that has climbed least. When all have stalled, the best goes on alone.
func (s *search) race(ctx context.Context) error {
	var next *climb
	for i := range s.Climbs {
		if c := &s.Climbs[i]; c.Quiet < patience && c.Age < raceIterations && (next == nil || c.Age < next.Age) {
			next = c
		}
	}
	if next != nil && s.affords(s.iterationCost(next, s.Lanes), raceShare) {
		return s.iterate(ctx, next, raceTolerance)
	}
	s.Climbs, s.Phase = []climb{s.leader()}, refining
	if err := s.enrich(ctx); err != nil {
		return err
	}
	return s.nextStage(ctx)
}

// enrich places the features that need it on the states that the affine policy visits. They start
// with weights of 0, so the policy stays the same.
func (s *search) enrich(ctx context.Context) error {
	if s.basis.PlacementSize() == 0 || s.Placement != nil {
		return nil
	}
	c := &s.Climbs[0]
	visits, err := s.visits(ctx, s.plant(), 2*s.budget.firstCriticLanes, c.K)
	if err != nil {
		return err
	}
	s.Placement = s.basis.Place(rollout.Observations(visits))
	pad := func(k weights) (padded weights) {
		for row := range slices.Chunk(k, s.affine.Size) {
			padded = slices.Concat(padded, row, make(weights, s.basis.Size-len(row)))
		}
		return padded
	}
	c.K, c.History, c.Radius = pad(c.K), nil, firstRadius/3
	s.Havens.Safest, s.Havens.Latest = pad(s.Havens.Safest), pad(s.Havens.Latest)
	return nil
}

// nextStage moves to fresh episodes, four times as many if the budget has room for a few iterations.
func (s *search) nextStage(ctx context.Context) (err error) {
	c := &s.Climbs[0]
	for _, factor := range []int{4, 2} {
		if lanes := factor * s.Lanes; lanes <= engine.MaxLanes && s.affords(6*s.iterationCost(c, lanes), searchShare) {
			s.Lanes = lanes
			break
		}
	}
	s.Stage++
	c.Age, c.Quiet = 0, 0
	if c.At, err = s.evaluateOne(ctx, s.stream(engine.PurposeTrial, s.Stage), s.Lanes, c.K); err != nil {
		return err
	}
	s.Entered, s.Episodes = c.At, s.sizeCertificate(c, s.budget.mostEpisodes())
	return s.calibrate(ctx, min(16*s.Lanes, s.budget.mostEpisodes()/4))
}

// refine climbs until a stage stalls. It stops when a whole stage of more episodes adds nothing.
func (s *search) refine(ctx context.Context) error {
	c := &s.Climbs[0]
	affordable := s.affords(s.iterationCost(c, s.Lanes), searchShare)
	if affordable && c.Quiet < patience && c.Age < stageIterations {
		return s.iterate(ctx, c, refineTolerance)
	}
	switch settled := s.Stage > 1 && s.stageSettled(c); {
	case settled:
		s.Stop = method.Converged
	case affordable && s.affords(6*s.iterationCost(c, 2*s.Lanes), searchShare) && s.Stage < 8:
		return s.nextStage(ctx)
	case c.Quiet >= patience/2:
		s.Stop = method.Converged // as far as the budget's largest sample can tell
	default:
		s.Stop = method.StepLimit
	}
	if err := s.shelter(ctx, c); err != nil {
		return err
	}
	s.Phase, s.Episodes = aiming, s.sizeCertificate(c, s.budget.mostEpisodes())
	return s.calibrate(ctx, s.Episodes)
}

func (s *search) stageSettled(c *climb) bool {
	before, after := s.goals(s.Entered), s.goals(c.At)
	if s.Entered.Diverged {
		return false
	}
	if !s.keeps(c.At) {
		return s.violation(after) > 0.9*s.violation(before)
	}
	gain := after[0] - before[0]
	for i := 1; i < len(after); i++ {
		gain += c.Lambda[i] * (after[i] - before[i])
	}
	return gain < stageTolerance*s.worth(c.At)
}
