package auto

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/search/accept"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/swarm"
)

const (
	// The top rung's first effort buys so many updates of a descent, within these bounds. A lower rung gets a share of that, and a linear top twice that share.
	firstUpdates            = 800
	leastEffort, mostEffort = 0.3 * lab.Second, 3 * lab.Second
	lowerShare              = 0.2
	// A favoured swarm's first effort buys so many generations.
	generations = 320
	// patience is the most effort that a search takes, unless a limit of steps or of time says otherwise.
	patience = 80 * lab.Second
	// reserve is the share of a limit that is kept for the certificate.
	reserve = 0.35
	// A sample of the certificate's size costs this share of the search, and leastEffort if that is more.
	sampleShare = 0.025
)

// effortOf is what an entry's next winner gets.
func (t *training) effortOf(e entry) float64 {
	if t.favoured(e) {
		return math.Ldexp(min(generations*t.Cost(t.ladder.rungs[e.Rung], lab.Scattering, swarm.Lanes), patience/9), e.Doublings)
	}
	updates := firstUpdates * t.Cost(t.ladder.rungs[e.Rung], lab.Differentiating, lab.FewLanes)
	// Few of an update's episodes are among the worst, so it takes as many times more updates to learn from those.
	rarity := 1 / model.LeastShare(t.Spec.Signals)
	effort := min(rarity*max(updates, min(leastEffort, 5*updates)), max(mostEffort, updates/10))
	if !t.ladder.isTop(e.Rung) {
		effort = lowerShare * min(effort, max(mostEffort/3, updates/10))
	} else if t.ladder.top().Linear() {
		effort *= 2 * lowerShare
	}
	return plan[e.Line].effort * math.Ldexp(effort, e.Doublings)
}

// spent is the effort of the search on this simulation.
func (t *training) spent() float64 { return t.Effort - t.Began }

// timeLeft is the effort that the pace so far would reach within the time limit. Compiling uses time up, but says
// nothing of the pace. Another training on the backend may have done it, so some of the time always counts.
func (t *training) timeLeft() float64 {
	switch {
	case t.config.TimeLimit <= 0:
		return math.Inf(1)
	case t.Effort == 0: // as when the settings are checked
		return patience
	default:
		elapsed, compiling := t.config.Elapsed().Seconds(), (t.Backend.Info().Compiling - t.compiledBefore).Seconds()
		return t.Effort * (t.config.TimeLimit - elapsed) / max(elapsed-compiling, elapsed/100, 1e-9)
	}
}

// stepsLeft is the effort that the limit of steps leaves a shape.
func (t *training) stepsLeft(shape lab.Shape) float64 {
	switch {
	case t.config.MaxSteps > 0:
		return (float64(t.config.MaxSteps) - t.Work) * t.StepEffort(shape)
	case t.config.TimeLimit > 0:
		return math.Inf(1)
	default:
		return max(patience, float64(LeastSteps(t.Spec))*4*t.StepEffort(shape))*float64(t.config.Width) - t.spent()
	}
}

func (t *training) left(shape lab.Shape) float64 { return min(t.timeLeft(), t.stepsLeft(shape)) }

func (t *training) pressedForTime() bool { return t.timeLeft() < t.stepsLeft(t.best().Shape) }

// leftToSearch leaves the reserve out.
func (t *training) leftToSearch(shape lab.Shape) float64 {
	return (1-reserve)*t.left(shape) - reserve*t.spent()
}

// leftToFinish is what remains from now on. A search that was cut short may still spend a little time on its
// verdict, and the steps that it has not really taken.
func (t *training) leftToFinish() func(lab.Shape) float64 {
	end := t.Effort + leastEffort
	t.Work = float64(t.Steps)
	return func(shape lab.Shape) float64 {
		if t.config.MaxSteps == 0 && t.config.TimeLimit <= 0 {
			return end + patience/2 - t.Effort
		}
		return min(max(t.timeLeft(), end-t.Effort), t.stepsLeft(shape))
	}
}

// allowance is that of a sample of the certificate's size. The reserve pays for a few.
func (t *training) allowance(shape lab.Shape) accept.Allowance {
	most := (t.spent() + max(t.left(shape), 0)) * reserve / 8
	if t.config.MaxSteps > 0 {
		most = min(most, float64(t.config.MaxSteps)*t.StepEffort(shape)*reserve/8)
	}
	return accept.Allowance{Usual: min(max(sampleShare*t.spent(), leastEffort), most), Most: most}
}

func (t *training) episodesFor(c lab.Candidate) int {
	if t.config.Episodes > 0 {
		return t.Distinct(t.config.Episodes)
	}
	return t.allowance(c.Shape).Episodes(t.Lab, t.Aim, c)
}
