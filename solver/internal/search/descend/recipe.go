package descend

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// Recipe is the few choices in which descents differ. No one recipe suits all problems.
type Recipe struct {
	Rate  float64 // of the primal step
	Noise float64 // added to the actions at each step, in their units
	Fade  float64 // the share of the adjoint that each step loses at first. Half of that stays to the end
	// FirstPrice is where each relative price's logarithm starts.
	FirstPrice float64
	Loose      bool // the few lanes with a large adjoint, which see a switch between strategies, count for much
	Through    bool // a jump in the dynamics gets a slope
	Grows      bool // episodes are short at first
	Halts      bool // an episode ends at its first forbidden event
	Saturates  bool // a clipped action gets no slope that leads back inside
}

// FromRest are the recipes for a start that knows nothing.
var FromRest = []Recipe{
	// Most problems.
	{Rate: 0.005, Noise: 0.15, Fade: 0.025, FirstPrice: -2, Loose: true, Through: true, Grows: true, Halts: true},
	// A model that is nonsense past its limits, and a task that short episodes misstate.
	{Rate: 0.01, Noise: 0.05, Fade: 0.025, Halts: true},
	// A plant that runs away before anything is learned.
	{Rate: 0.01, Noise: 0.3, FirstPrice: -2, Grows: true},
	// Actions that belong at their bounds.
	{Rate: 0.003, Noise: 0.4, Fade: 0.03, FirstPrice: -3, Saturates: true},
}

// FromLeader are the recipes for a start that is nearly right.
var FromLeader = []Recipe{
	// The true derivative serves.
	{Rate: 0.003, Noise: 0.05, Through: true},
	// It misleads, since the plant jumps or is chaotic.
	{Rate: 0.004, Noise: 0.1, Fade: 0.02, Halts: true},
	// The actions belong at their bounds, and swing from one to the other.
	{Rate: 0.002, Noise: 0.5, Saturates: true},
}

const (
	// The progress by which episodes have grown, the action noise is gone, and the smooth steps are sharp.
	grownBy, quietBy, sharpBy = 0.25, 0.6, 0.8
	// The caps on a lane's adjoint, in usual ones.
	tightCap, looseCap = 5, 50
	// Episodes that stay short for want of effort have at least so many steps, and at most this share of the horizon.
	fewestSteps, mostShare = 100, 0.25
)

func (r Recipe) cap() float64 {
	if r.Loose {
		return looseCap
	}
	return tightCap
}

// until falls from 1 to 0 by some progress.
func until(end, progress float64) float64 { return max(1-progress/end, 0) }

// length is that of the next practice episodes.
func (d *Descent) length(spec *model.Spec, cost lab.CostOf) int {
	horizon := float64(spec.Horizon)
	first := min(max(horizon/10, 4), horizon)
	share := math.Pow(first/horizon, until(grownBy, d.Progress)*vec.Indicator(d.Recipe.Grows))
	// Where whole episodes would leave few updates, a recipe that does not look far keeps them short until late.
	afforded := max(d.Effort/(enoughUpdates*cost(lab.FewLanes, spec.Horizon)), max(first, fewestSteps)/horizon)
	if afforded <= mostShare && (d.Recipe.Grows || d.Recipe.Fade > 0) && !d.Shape.Clock {
		share = min(share, math.Pow(afforded, min(3*until(0.9, d.Progress), 1)))
	}
	return int(math.Round(share * horizon))
}

// highestPrice bounds the prices' logarithms. Where episodes halt, a learner's mishaps would
// drive them so high at first that it learned only to stand still.
func (d *Descent) highestPrice() float64 {
	if !d.Recipe.Halts {
		return priceRange
	}
	return max(priceRange*(d.Progress-quietBy)/(1-quietBy), 0) + 0.5
}
