// Package polish is a trust-region search around one policy. It judges every step by true values, on the
// fixed episodes of a round, so it ends on the bounds and sees what no derivative does.
package polish

import (
	"context"
	"encoding/gob"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/frame"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// Radii are in the frame, and tolerances are shares of the objective's worth.
const (
	firstRadius, leastRadius, widestRadius = 0.1, 1e-5, 30
	patience                               = 4 // iterations in a row that may gain nothing
	stepTolerance, roundTolerance          = 3e-5, 5e-4
	priceTolerance                         = 0.05
	eventsSeen                             = 30 // of the rarest chance, on the first round's episodes
)

func init() { gob.Register(&Climb{}) }

// Climb goes in rounds, each on four times the episodes, until a whole one adds nothing.
type Climb struct {
	lab.Candidate // At is on the round's episodes, plus Bias
	// Left is the effort that it may still spend.
	Left   float64
	Frame  frame.Frame
	Stream philox.Stream
	// Bias is what a larger sample adds to the means of the round's episodes.
	Bias []float64
	// Radius is the trust radius; LeastWidth is the narrowest stencil whose differences beat their noise.
	Radius, LeastWidth float64
	History            [][]float64 // the latest steps, in the frame
	// Lambda and Penalty are by goal. Measured holds the multipliers at the bounds themselves, the latest first.
	Lambda, Penalty []float64
	Measured        [][]float64
	// Entered and EnteredLambda are At and Lambda when the round began.
	Entered       goal.Estimate
	EnteredLambda []float64
	// Age counts the iterations since the episodes or their Bias changed, and Quiet the latest of them that gained nothing.
	Round, Age, Quiet int
}

// New climbs from a policy.
func New(start lab.Candidate, effort float64) *Climb {
	return &Climb{Candidate: start, Left: effort, Radius: firstRadius}
}

// Best implements search.Searcher.
func (c *Climb) Best() lab.Candidate { return c.Candidate }

// Stalled holds once the latest iterations have gained nothing.
func (c *Climb) Stalled() bool { return c.Quiet >= patience || c.At.Diverged > 0 }

// Advance implements search.Searcher.
func (c *Climb) Advance(ctx context.Context, l *lab.Lab, aim goal.Aim, limit float64) (done bool, err error) {
	for err == nil {
		before, lanes := l.Effort, c.At.Lanes
		switch {
		case c.Round == 0:
			lanes = c.FirstLanes(l, aim, c.Left/40)
		case c.Stalled():
			more := c.affordable(l, 4*float64(lanes), c.Left/6)
			if c.At.Diverged > 0 || more < lanes || c.Round > 1 && c.settled(l, aim) {
				return true, nil
			}
			lanes = more
		}
		if l.Effort+c.Cost(l, lanes) > limit {
			return false, nil
		}
		if c.Round == 0 || c.Stalled() {
			err = c.calibratedRound(ctx, l, aim, lanes)
		} else {
			err = c.Iterate(ctx, l, aim)
		}
		c.Left -= l.Effort - before
	}
	return false, err
}

// Cost bounds the effort of one iteration.
func (c *Climb) Cost(l *lab.Lab, lanes int) float64 {
	slopes := len(l.Spec.Signals)
	axes := slopes
	if len(c.Weights) <= optim.Coupled {
		axes = len(c.Weights)
	} else if c.Shape.Linear() {
		axes += pastSteps + 1
	}
	return float64(len(optim.Stencil(axes, 1))+6)*l.Cost(c.Shape, lab.Evaluating, lanes) + float64(slopes)*l.Cost(c.Shape, lab.Differentiating, gradientLanes(l, lanes))
}

func gradientLanes(l *lab.Lab, lanes int) int { return max(l.Distinct(lanes)/2, lab.FewLanes) }

// affordable is the most lanes, up to those wanted, on which an iteration takes some effort.
func (c *Climb) affordable(l *lab.Lab, wanted, effort float64) int {
	const sample = 1024
	each := (c.Cost(l, 2*sample) - c.Cost(l, sample)) / sample
	fixed := c.Cost(l, sample) - sample*each // fewer lanes than cost as much as the calls do would save little
	return lab.RoundLanes(min(wanted, max(effort-fixed, fixed)/max(each, 1)))
}

// FirstLanes is the sample for a first round, whose iterations may each take some effort.
func (c *Climb) FirstLanes(l *lab.Lab, aim goal.Aim, effort float64) int {
	wanted := float64(lab.SomeLanes)
	if l.Jumps() {
		wanted = max(4*lab.SomeLanes, eventsSeen/aim.RarestChance())
	}
	if !c.Shape.Linear() { // a network has few iterations, so they must count
		wanted *= 16
	}
	return c.affordable(l, wanted, effort)
}

// NextRound moves to fresh episodes.
func (c *Climb) NextRound(ctx context.Context, l *lab.Lab, aim goal.Aim, lanes int) (err error) {
	if c.Round == 0 {
		c.Lambda, c.Penalty = make([]float64, len(aim.Goals)), make([]float64, len(aim.Goals))
		copy(c.Lambda, c.Prices)
	}
	c.Round, c.Age, c.Quiet, c.History, c.Stream, c.Bias = c.Round+1, 0, 0, nil, l.Fresh(), make([]float64, len(l.Spec.Signals))
	if c.Frame, err = l.FrameAround(ctx, c.Candidate, l.Near()); err == nil {
		c.Candidate, err = l.EvaluateOne(ctx, c.Stream, lanes, c.Candidate)
	}
	c.Radius = max(c.Radius, firstRadius/4)
	return err
}

func (c *Climb) calibratedRound(ctx context.Context, l *lab.Lab, aim goal.Aim, lanes int) error {
	err := c.NextRound(ctx, l, aim, lanes)
	if err == nil && len(aim.Goals) > 1 {
		var truth lab.Candidate
		truth, err = l.EvaluateOne(ctx, l.Fresh(), 16*lanes, c.Candidate)
		c.Calibrate(aim, truth.At)
	}
	c.Entered, c.EnteredLambda = c.At, c.Lambda
	return err
}

// Calibrate makes the round's estimate of the policy agree with a better one, and returns what that adds to it.
func (c *Climb) Calibrate(aim goal.Aim, truth goal.Estimate) (shift []float64) {
	if c.Age = 0; truth.Diverged > 0 || c.At.Diverged > 0 {
		return make([]float64, len(c.Bias))
	}
	shift = vec.Moved(truth.Mean, -1, c.At.Mean)
	for i, never := range aim.Never {
		shift[i] *= vec.Indicator(!never)
	}
	c.Bias, c.At.Mean = vec.Moved(c.Bias, 1, shift), vec.Moved(c.At.Mean, 1, shift)
	c.Quiet, c.Radius, c.Measured = 0, max(c.Radius, firstRadius/4), nil
	return shift
}

// settled reports whether more episodes gained nothing, and left the multipliers that matter as they were.
func (c *Climb) settled(l *lab.Lab, aim goal.Aim) bool {
	before, after := aim.Values(c.Entered), aim.Values(c.At)
	if !aim.Within(c.At, goal.Kept) {
		return aim.Violation(after) > 0.9*aim.Violation(before)
	}
	gain := after[0] - before[0]
	for i := 1; i < len(after); i++ {
		gain += c.Lambda[i] * (after[i] - before[i])
		// Where values jump, the multipliers would never settle.
		if !l.Jumps() && math.Abs(c.Lambda[i]-c.EnteredLambda[i]) > priceTolerance*max(c.Lambda[i], priceTolerance*aim.Worth/aim.Unit(i)) {
			return false
		}
	}
	return gain < roundTolerance*aim.Worth
}

// notePrices makes each price the median of the latest that were measured.
func (c *Climb) notePrices(latest []float64) {
	const remembered = 5
	c.Measured = append([][]float64{latest}, c.Measured[:min(len(c.Measured), remembered-1)]...)
	c.Prices = make([]float64, len(latest))
	for i := range c.Prices {
		c.Prices[i] = math.Abs(slices.Sorted(slices.Values(vec.Each(c.Measured, func(p []float64) float64 { return p[i] })))[len(c.Measured)/2])
	}
}
