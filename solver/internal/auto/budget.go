package auto

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// The shares of the step budget.
const (
	raceShare   = 0.2 // spent by the end of the race between starts
	searchShare = 0.55
	// sampleShare is the most for one calibration, or one try of the certificate.
	sampleShare = 0.07
)

// budget turns a number of simulated steps into sample sizes.
type budget struct {
	steps                        float64
	horizon                      float64
	firstLanes, firstCriticLanes int
}

// defaultSteps gives long episodes and rare events more steps, and costly steps fewer.
func defaultSteps(spec *model.Spec, features int) int64 {
	horizon := float64(spec.Horizon)
	steps := max(2e9, 2e6*horizon)
	if rarest := rarestChance(spec); rarest < 1 {
		steps = max(steps, 4e9, 4e5*horizon/rarest)
	}
	work := len(spec.Dynamics.Code) + len(spec.Scores.Code) + 2*spec.ActionSize*features
	return int64(max(min(steps, 2e10, 2e12/float64(work)), 2e4*horizon))
}

// rarestChance is the least chance of failure that a constraint allows, and 1 with no such constraint.
func rarestChance(spec *model.Spec) float64 {
	rarest := 1.0
	for _, c := range spec.Constraints() {
		if c.Over == model.Ever {
			rarest = min(rarest, c.Bound, 1-c.Bound)
		}
	}
	return rarest
}

func newBudget(spec *model.Spec, steps int64, jagged bool) budget {
	b := budget{steps: float64(steps), horizon: float64(spec.Horizon)}
	lanes := 256.0
	if jagged {
		lanes = max(1024, 30/rarestChance(spec))
	}
	affordable := b.steps * raceShare / (40 * rolloutsPerIteration * b.horizon)
	b.firstLanes = roundLanes(min(lanes, affordable))
	b.firstCriticLanes = roundLanes(min(2048, 8*affordable))
	return b
}

// rolloutsPerIteration is about how many policies an iteration tries.
const rolloutsPerIteration = 30

// roundLanes rounds to whole vector registers.
func roundLanes(lanes float64) int { return 16 * int(min(max(math.Round(lanes/16), 1), 1<<20)) }

// criticLanes is the most that the critic takes in a stage.
func (b budget) criticLanes(stage int) int {
	return roundLanes(min(float64(b.firstCriticLanes)*math.Pow(4, float64(stage+1)), 0.01*b.steps/(3*b.horizon)))
}

// mostEpisodes is the largest sample for a calibration or a certificate.
func (b budget) mostEpisodes() int { return roundLanes(sampleShare * b.steps / b.horizon) }

// iterationCost bounds the steps of one iteration.
func (s *search) iterationCost(c *climb, lanes int) float64 {
	axes := min(len(c.K), max(memory+1+len(s.spec.Signals), coupled))
	if s.spec.Deterministic() {
		lanes = 1
	}
	return float64((len(stencil(axes, 1))+9)*lanes+3*c.CriticLanes) * s.budget.horizon
}

// affords reports whether so many more steps stay within a share of the budget.
func (s *search) affords(steps, share float64) bool {
	return float64(s.Steps)+steps <= share*s.budget.steps
}
