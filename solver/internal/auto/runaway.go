package auto

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// ruledByOne reports whether one episode, past some size, makes up much of a signal's mean.
func (e estimate) ruledByOne(signal int, size float64) bool {
	greatest := e.SD[signal] * math.Sqrt(float64(e.Lanes))
	return greatest > size && greatest > float64(e.Lanes)*math.Abs(e.Mean[signal])/5
}

// countRunaways counts an episode as diverged if it is finite, but vast.
func (s *search) countRunaways(e estimate) estimate {
	for i := range e.SD {
		if e.ruledByOne(i, runaway*max(s.SignalUnits[i], s.Worth*indicator(i == 0))) {
			e.Diverged = max(e.Diverged, 1/float64(e.Lanes))
		}
	}
	return e
}

// crashes reports whether an episode diverged, or was on its way to when the horizon came.
// One that is no worse than resting is a rare failure, which the objective counts as it should.
func (s *search) crashes(e estimate) bool {
	return e.Diverged > 0 || e.ruledByOne(0, crash*max(s.Worth*math.Sqrt(float64(e.Lanes)), math.Abs(s.RestValue)+s.SignalUnits[0]))
}

// scrutinize estimates the leader on many episodes, for a twentieth of some effort. It sets Stressed if a few
// of them crash: too few for an update to see.
func (s *search) scrutinize(ctx context.Context, spent float64) (estimate, error) {
	most := 1.0
	if s.Fragile {
		most = neverSample
	}
	lanes := roundLanes(fewestEpisodes * min(most, spent/(20*s.evaluationCost(s.Leader.Family, fewestEpisodes))))
	stream := s.fresh()
	leader, err := s.evaluateOne(ctx, stream, lanes, s.Leader)
	if err != nil || s.spec.Deterministic() || leader.At.Diverged >= 1.0/probeLanes || !s.crashes(leader.At) {
		return leader.At, err
	}
	// A mean near 0 seems ruled by one episode too, but then a few episodes are as widely spread as all.
	few, err := s.evaluateOne(ctx, stream, probeLanes, s.Leader)
	s.Stressed = s.Stressed || err == nil && (leader.At.Diverged > 0 || leader.At.SD[0] > 2*few.At.SD[0])
	return leader.At, err
}

// holdsUp reports whether a policy has no episode that diverges among so many. Once a certificate has found
// one that the search's samples missed, it must have none under stress either.
func (s *search) holdsUp(ctx context.Context, c Candidate, lanes int) (bool, error) {
	if s.crashes(c.At) || s.tries == 0 {
		return !s.crashes(c.At), nil
	}
	c, err := s.evaluateStressed(ctx, s.fresh(), lanes, c)
	return err == nil && !s.crashes(c.At), err
}

// evaluateStressed estimates a policy on draws that are pushed outwards.
func (s *search) evaluateStressed(ctx context.Context, stream philox.Stream, lanes int, c Candidate) (Candidate, error) {
	d := s.plainDials(s.spec.Horizon)
	d.Stress = one(stress * float64(max(s.tries, 1)))
	reports, err := s.practise(ctx, stream, lanes, d, c)
	if err == nil {
		c.At = s.countRunaways(estimate{Mean: reports[0].values, SD: reports[0].spreads, Lanes: lanes, Diverged: indicator(!reports[0].sound())})
	}
	return c, err
}

// refuge is the best of some policies that holds up or, failing that, that has not been seen to diverge.
func (s *search) refuge(ctx context.Context, known []Candidate) (c Candidate, found bool, err error) {
	known = slices.DeleteFunc(known, func(k Candidate) bool { return k.At.Diverged > 0 })
	for _, i := range ranking(len(known), func(i int) []float64 { return s.strictly(known[i].At) }) {
		if holds, err := s.holdsUp(ctx, known[i], known[i].At.Lanes); holds || err != nil {
			return known[i], true, err
		} else if !found {
			c, found = known[i], true
		}
	}
	return c, found, nil
}

// retreat takes a climb with rare episodes that diverge towards a refuge: twice as far as it takes to hold up or,
// since the refuge may be far worse, half of the way that is then left.
func (s *search) retreat(ctx context.Context, known []Candidate) error {
	c, stream, lanes := &s.Climb, s.fresh(), s.reviewLanes()
	target, found, err := s.refuge(ctx, known)
	if !found || err != nil {
		return err
	}
	if s.tries == 0 {
		lanes *= len(known)
	}
	for share, held := 1.0/32, false; share < 0.9 && s.lifts(target.Family, c.Family) && s.leavesATry(s.evaluationCost(c.Family, lanes)); share = min(2*share, (1+share)/2) {
		way := moved(s.lift(target, c.Family).Weights, -1, c.Weights)
		blend, err := s.evaluateOne(ctx, stream, lanes, Candidate{Family: c.Family, Weights: moved(c.Weights, share, way)})
		if err != nil {
			return err
		}
		holds, err := s.holdsUp(ctx, blend, lanes)
		if err != nil {
			return err
		}
		if held && holds {
			target = best([]Candidate{target, blend}, s.strictly)
			break
		}
		held = holds
	}
	return s.switchTo(ctx, target)
}
