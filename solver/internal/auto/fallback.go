package auto

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/solver/internal/optim"
)

// reviewKnown estimates every policy that the search has set aside, and the climb's own last, on one fresh sample.
func (s *search) reviewKnown(ctx context.Context, lanes int) (known []Candidate, err error) {
	stream := s.fresh()
	for _, c := range slices.Concat(s.Known, []Candidate{s.Safe, s.Climb.Candidate}) {
		at := slices.IndexFunc(known, func(other Candidate) bool { return other.Family == c.Family && slices.Equal(other.Weights, c.Weights) })
		if at >= 0 {
			known = append(slices.Delete(slices.Clone(known), at, at+1), known[at])
		} else if c.Weights != nil {
			if c, err = s.evaluateOne(ctx, stream, lanes, c); err != nil {
				return nil, err
			}
			known = append(known, c)
		}
	}
	return known, nil
}

// reviewLanes is the sample on which the known policies together cost about as much as a calibration.
func (s *search) reviewLanes() int {
	cost := 0.0
	for _, c := range append(s.Known, s.Safe, s.Climb.Candidate) {
		cost += s.families[c.Family].effort[returning]
	}
	f := s.Climb.Family
	return roundLanes(min(float64(s.mostEpisodes(f))*s.families[f].effort[returning]/cost, float64(max(s.Episodes/4, fewestEpisodes)), float64(s.Episodes)))
}

// review goes back to an earlier policy, if that keeps the constraints and leads the
// climb's by some share of the objective's worth.
func (s *search) review(ctx context.Context, lead float64) error {
	known, err := s.reviewKnown(ctx, s.reviewLanes())
	if err != nil {
		return err
	}
	own, leader := known[len(known)-1], best(known, s.strictly)
	s.Worth = s.worth(leader.At)
	// A vast episode that puts it in the lead is a windfall.
	if own.At.Diverged > 0 || s.crashes(own.At) && s.goals(own.At)[0] < s.goals(leader.At)[0] {
		return s.retreat(ctx, known)
	}
	known = slices.DeleteFunc(known, func(c Candidate) bool { return !s.keeps(c.At) || s.tries > 0 && !s.clears(c.At) })
	// It must win by more than the climb's policy may yet have to give up.
	rival := best(append([]Candidate{own}, known...), s.promise)
	if slices.Equal(rival.Weights, own.Weights) || s.promise(rival.At)[1]+lead > -s.goals(own.At)[0]/s.Worth {
		return nil
	}
	return s.switchTo(ctx, rival)
}

// switchTo starts the climb anew at a policy, and keeps what it knew of the multipliers.
func (s *search) switchTo(ctx context.Context, c Candidate) error {
	lanes := s.Climb.At.Lanes
	s.Known, s.Climb.Candidate = append(s.Known, s.Climb.Candidate), c
	return s.nextRound(ctx, lanes)
}

// fallBack takes a climb that breaks a constraint to the best policy that keeps them all, among the known
// ones and those on the way to the best of them. With none, it takes the one that breaks them least.
func (s *search) fallBack(ctx context.Context) error {
	c := &s.Climb
	known, err := s.reviewKnown(ctx, s.reviewLanes())
	if err != nil {
		return err
	}
	if known[len(known)-1].At.Diverged > 0 || c.At.Diverged > 0 {
		return s.retreat(ctx, known[:len(known)-1])
	}
	own, safe := known[len(known)-1], slices.DeleteFunc(slices.Clone(known), func(c Candidate) bool { return !s.clears(c.At) })
	if len(safe) == 0 {
		if nearest := best(append([]Candidate{own}, known...), s.strictly); !slices.Equal(nearest.Weights, own.Weights) {
			return s.switchTo(ctx, nearest)
		}
		return nil
	}
	target := best(safe, s.strictly)
	if s.lifts(target.Family, c.Family) && !s.isBare(s.lift(target, c.Family)) {
		blends := blends(c.Candidate, s.lift(target, c.Family), []float64{1.0 / 2, 1.0 / 4, 1.0 / 8, 1.0 / 16, 1.0 / 32, 1.0 / 64})
		if s.leavesATry(float64(len(blends)) * s.evaluationCost(c.Family, c.At.Lanes)) {
			if blends, err = s.evaluateLike(ctx, c, blends...); err != nil {
				return err
			}
			if blend := best(append(slices.DeleteFunc(blends, func(b Candidate) bool { return !s.clears(b.At) }), target), s.strictly); !slices.Equal(blend.Weights, target.Weights) {
				c.Candidate = blend
				return nil
			}
		}
	}
	return s.switchTo(ctx, target)
}

// backAway leaves the policies that break a constraint with no inside, down its slope, until a sample
// larger than the certificate's has no episode that does. Where the budget has no room for one, stress stands in.
func (s *search) backAway(ctx context.Context) error {
	c := &s.Climb
	var never []int
	for i, g := range s.goalsOf {
		if s.isNever(g.signal) {
			never = append(never, i)
		}
	}
	most, try := neverSample*s.Episodes, s.evaluateOne
	if room := s.mostEpisodes(c.Family); room < most {
		most, try = min(room, s.Episodes), s.evaluateStressed
	}
	stream, policy, lanes := s.fresh(), c.Candidate, min(s.Episodes, most)
	var away []float64
	first, turned := 0.0, false // first is the violation on these lanes before the latest steps
	for distance := leastStencil; len(never) > 0 && distance < longestProbe && s.leavesATry(s.evaluationCost(c.Family, lanes+c.At.Lanes)); {
		tried, err := try(ctx, stream, lanes, policy)
		if err != nil || tried.At.Diverged > 0 {
			return err
		}
		goals, violation := s.goals(tried.At), 0.0
		for _, i := range never {
			violation += max(-goals[i], 0) / s.unit(i)
		}
		if violation == 0 {
			if lanes < most && s.leavesATry(s.evaluationCost(c.Family, most+c.At.Lanes)) {
				lanes, first = most, 0
				continue
			}
			policies, err := s.evaluateLike(ctx, c, policy)
			if err == nil {
				c.Candidate = policies[0]
			}
			return err
		}
		// The episodes that break it are rare, so it may take more noise for a gradient to see one.
		for noise := probeNoise / 4; away == nil; noise *= 4 {
			if away, err = s.wayOut(ctx, c, never, noise); err != nil || away == nil && noise > surveyNoise {
				return err
			}
		}
		// That noise may also mislead, and then the true values say so.
		if first = firstPositive(first, violation); violation > first && !turned {
			away, turned, distance = scaled(-1, away), true, leastStencil
		}
		if violation < first && violation > 0.9*first { // far to go yet
			distance *= 4
		}
		policy.Weights, distance = moved(c.Weights, distance, away), 2*distance
	}
	return nil
}

// wayOut is a step of length 1 up some goals' slopes, which spares the other active ones. It is nil if they show none.
func (s *search) wayOut(ctx context.Context, c *climb, goals []int, noise float64) ([]float64, error) {
	wanted := len(goals)
	for i := 1; i < len(s.goalsOf); i++ {
		if c.Lambda[i] > 0 && !slices.Contains(goals, i) {
			goals = append(goals, i)
		}
	}
	slopes, err := s.slopes(ctx, c, goals, noise)
	if err != nil {
		return nil, err
	}
	way := make([]float64, len(c.Weights))
	for _, slope := range slopes[:wanted] {
		floats.AddScaled(way, 1/max(floats.Norm(slope, 2), math.SmallestNonzeroFloat32), slope)
	}
	opposed := slices.DeleteFunc(slopes[wanted:], func(slope []float64) bool { return floats.Dot(slope, way) >= 0 })
	for _, normal := range optim.Orthonormal(opposed, len(way)-1) {
		floats.AddScaled(way, -floats.Dot(way, normal), normal)
	}
	if length := floats.Norm(way, 2); length > 0 {
		return c.Frame.weights(scaled(1/length, way)), nil
	}
	return nil, nil
}
