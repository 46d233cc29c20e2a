package auto

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
)

// climb is a trust-region search around one policy. It judges every step by true values, on the
// fixed episodes of a round, so it ends on the bounds and sees what no derivative does.
type climb struct {
	Candidate // At is on the round's episodes, plus Bias
	Frame     frame
	Stream    philox.Stream
	// Bias is what a larger sample adds to the means of the round's episodes.
	Bias []float64
	// Radius is the trust radius; LeastWidth is the narrowest stencil whose differences beat their noise.
	Radius, LeastWidth float64
	History            [][]float64 // the latest steps, in the frame
	// Lambda and Penalty are by goal. Prices holds the multipliers at the bounds themselves, the latest first.
	Lambda, Penalty []float64
	Prices          [][]float64
	// Entered and EnteredLambda are At and Lambda when the round began.
	Entered       estimate
	EnteredLambda []float64
	// Age counts the iterations in this round, and Quiet the latest of them that gained nothing.
	Round, Age, Quiet int
}

func (s *search) newClimb(start Candidate) climb {
	goals := len(s.goalsOf)
	return climb{Candidate: start, Radius: firstRadius, Lambda: make([]float64, goals), Penalty: make([]float64, goals)}
}

// iterationCost bounds the effort of one iteration.
func (s *search) iterationCost(f, lanes int) float64 {
	axes := len(s.spec.Signals) + pastSteps + 1
	if weights := s.families[f].Network.Weights(); weights <= optim.Coupled {
		axes = weights
	} else if !s.families[f].linear() {
		axes = len(s.spec.Signals)
	}
	return float64(len(optim.Stencil(axes, 1))+6)*s.evaluationCost(f, lanes) + float64(len(s.spec.Signals))*s.updateCost(f, gradientLanes(lanes))
}

func gradientLanes(lanes int) int { return max(lanes/2, probeLanes) }

// affordableLanes is the most, up to those wanted, on which this stage can take so many iterations.
func (s *search) affordableLanes(f int, wanted, iterations float64) int {
	const sample = 1024
	return roundLanes(min(wanted, engine.MaxLanes/2, sample*s.left()/(iterations*s.iterationCost(f, sample))))
}

// openClimb goes on from the most promising start.
func (s *search) openClimb(ctx context.Context, starts []Candidate, iterations float64) error {
	wanted := float64(firstLanes)
	if s.jumps() {
		wanted = max(4*firstLanes, eventsSeen/s.rarestChance())
	}
	if f := starts[0].Family; !s.families[f].linear() { // a network has few iterations, so they must count
		wanted *= 16
	}
	lanes := s.affordableLanes(starts[0].Family, wanted, iterations)
	starts, err := s.evaluate(ctx, s.fresh(), lanes, starts...)
	if err != nil {
		return err
	}
	starts = pick(starts, ranking(len(starts), func(i int) []float64 { return s.prospect(starts[i]) }))
	// The random search is a start too, and one that owes nothing to a gradient. But a rematch may only echo its race.
	if len(starts) > 1 && s.families[starts[0].Family].linear() && !s.rematched() && s.agree(starts[0].At, starts[1].At) {
		s.Finalists = nil
	}
	s.Climb = s.newClimb(starts[0])
	return s.nextRound(ctx, lanes)
}

// prospect is the key that ranks the starts of a climb. A linear policy's are all near their best, so one past
// a bound only looks better. A rematch's two winners may differ in nothing else.
func (s *search) prospect(c Candidate) []float64 {
	key := s.promise(c.At)
	if s.rematched() {
		key[1] += (rematchPenalty - 1) * (key[1] + s.goals(c.At)[0]/s.Worth)
	}
	return append(one(indicator(s.families[c.Family].linear() && s.farOutside(c.At))), key...)
}

func (a *Auto) jumps() bool {
	return a.relaxed.dynamics.Jumps || a.relaxed.running.Jumps || a.relaxed.final.Jumps || slices.Contains(a.isChance, true)
}

// nextRound moves to fresh episodes.
func (s *search) nextRound(ctx context.Context, lanes int) (err error) {
	c := &s.Climb
	c.Round, c.Age, c.Quiet, c.History, c.Stream, c.Bias = c.Round+1, 0, 0, nil, s.fresh(), make([]float64, len(s.spec.Signals))
	if err := s.checkPrecision(ctx, c.Candidate, probeLanes); err != nil {
		return err
	}
	if err := s.checkPorts(ctx, c.Candidate); err != nil {
		return err
	}
	if c.Frame, err = s.frameAround(ctx, c.Candidate, s.near(probeNoise/4)); err != nil {
		return err
	}
	if c.Candidate, err = s.evaluateOne(ctx, c.Stream, lanes, c.Candidate); err != nil {
		return err
	}
	err = s.calibrate(ctx, min(16*lanes, s.mostEpisodes(c.Family)/4))
	c.Entered, c.EnteredLambda = c.At, c.Lambda
	return err
}

// polish climbs until a round stalls, and ends when a whole round on more episodes adds nothing.
func (s *search) polish(ctx context.Context) (done bool, err error) {
	c, f := &s.Climb, s.plan[s.Stage].family
	defer func() { s.Leader = c.Candidate }()
	if c.Weights == nil || c.Family != f {
		iterations := 40.0
		if !s.families[f].linear() {
			iterations = patience
		}
		return false, s.openClimb(ctx, s.Starts, iterations)
	}
	lanes := c.At.Lanes
	affordable := c.At.Diverged == 0 && s.left() > s.iterationCost(f, lanes)
	if affordable && c.Quiet < patience && c.Age < iterationsInRound {
		return false, s.iterate(ctx, c)
	}
	settled := c.Round > 1 && s.roundSettled(c)
	if more := s.affordableLanes(f, float64(4*lanes), 6); affordable && !settled && more >= lanes && c.Round < mostRounds {
		return false, s.nextRound(ctx, more)
	}
	s.Settled, s.Known = settled || c.Quiet >= patience/2 || !s.families[f].linear(), append(s.Known, c.Candidate)
	return true, nil
}

func (s *search) roundSettled(c *climb) bool {
	before, after := s.goals(c.Entered), s.goals(c.At)
	if !s.keeps(c.At) {
		return s.violation(after) > 0.9*s.violation(before)
	}
	gain := after[0] - before[0]
	for i := 1; i < len(after); i++ {
		gain += c.Lambda[i] * (after[i] - before[i])
	}
	return gain < roundTolerance*s.worth(c.At) && s.pricesSettled(c)
}

// pricesSettled reports whether more episodes left the multipliers that matter as they were. Where values jump, they never would.
func (s *search) pricesSettled(c *climb) bool {
	for i := 1; i < len(c.EnteredLambda) && !s.jumps(); i++ {
		if math.Abs(c.Lambda[i]-c.EnteredLambda[i]) > priceTolerance*max(c.Lambda[i], priceTolerance*s.worth(c.At)/s.unit(i)) {
			return false
		}
	}
	return true
}

// price is a goal's multiplier to report: the median of the latest.
func (c *climb) price(goal int) float64 {
	if len(c.Prices) == 0 {
		return 0
	}
	var prices []float64
	for _, p := range c.Prices {
		prices = append(prices, p[goal])
	}
	slices.Sort(prices)
	return math.Abs(prices[len(prices)/2])
}
