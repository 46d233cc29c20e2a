package auto

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// Effort is counted in one lane's simple operations. It tracks time better than steps do, since a
// network's gradient costs fifty times a plain step, and unlike time it is the same on every machine.

// The efforts of what is no simple operation.
const (
	drawEffort   = 25
	weightEffort = 0.8
	// taskEffort is the host's, for a task, and hostEffort that for each weight of a gradient.
	taskEffort, hostEffort = 2e5, 3e3
	// tileLanes are paid for, however few of them a task uses.
	tileLanes = 32
)

// plantEffort is that of one step without its policy.
func plantEffort(spec *model.Spec) float64 {
	return spec.Effort() + spec.Scores.Effort() + spec.Inputs.Effort() + drawEffort*float64(spec.Noise.Normals+spec.Noise.Uniforms+1)
}

// linearSteps gives long episodes and rare events more steps, and costly steps fewer.
func (a *Auto) linearSteps(f *family) float64 {
	horizon := float64(a.spec.Horizon)
	steps := max(2e9, 2e6*horizon)
	if rarest := a.rarestChance(); rarest < 1 {
		steps = max(steps, 3e9, 4e5*horizon/rarest)
	}
	return max(min(steps, 2e10, 4e12/f.effort[returning]), 2e4*horizon)
}

// rarestChance is the least chance of failure that a constraint allows, and 1 with no such constraint.
func (a *Auto) rarestChance() float64 {
	rarest := 1.0
	for _, g := range a.goalsOf[1:] {
		if allowed := math.Abs(g.bound - indicator(g.sign > 0)); a.isChance[g.signal] && allowed > 0 && !a.spec.Deterministic() {
			rarest = min(rarest, allowed)
		}
	}
	return rarest
}

type shares struct{ explore, race, polish, aim float64 }

type stageKind int

const (
	surveying stageKind = iota
	exploring
	racing
	polishing
	aiming
)

// stage is a part of the search, on one family of policies.
type stage struct {
	kind       stageKind
	family     int
	share, end float64 // of the effort: its own, and with all before it. What it leaves goes to the next
}

// schedule plans the stages, from the simplest family to the one asked for. It settles MaxSteps and the effort that goes with it.
func (a *Auto) schedule() {
	a.plan = []stage{{kind: surveying}}
	steps := 0.0 // the most that the plan can take
	add := func(kind stageKind, f int, effort float64) {
		if effort > 0 {
			a.plan, steps = append(a.plan, stage{kind: kind, family: f, share: effort}), steps+effort/a.families[f].effort[returning]
			a.effort += effort
		}
	}
	for i, f := range a.ladder {
		family, part := a.families[f], linearShares
		if a.rugged() {
			part = ruggedShares
		}
		effort := a.linearSteps(family) * family.effort[returning]
		if !family.linear() {
			part, effort = networkShares, min(max(networkSteps*family.effort[differentiating], leastNetworkEffort), mostNetworkEffort)
			effort = max(effort, 2e4*float64(a.spec.Horizon)*family.effort[returning])
		} else if top := a.families[a.top()]; !top.linear() {
			effort = min(effort, leastNetworkEffort/4)
		}
		add(exploring, f, part.explore*effort)
		add(racing, f, part.race*effort*float64(a.config.Width))
		add(polishing, f, part.polish*effort)
		if i == len(a.ladder)-1 {
			add(aiming, f, part.aim*effort)
		}
	}
	end := 0.0
	for i := range a.plan {
		a.plan[i].share /= a.effort
		end += a.plan[i].share
		a.plan[i].end = end
	}
	if a.config.MaxSteps == 0 {
		if a.config.MaxSteps = int64(math.Round(steps)); a.config.TimeLimit > 0 && !a.families[a.top()].linear() {
			a.config.MaxSteps *= longestStretch
		}
	}
	a.effort *= float64(a.config.MaxSteps) / steps
}

// budget is the effort of the whole search. A time limit lowers it to what the pace so far would reach.
func (s *search) budget() float64 {
	if s.Allowance > 0 {
		return s.Allowance
	}
	if s.config.TimeLimit <= 0 || s.Effort == 0 {
		return s.effort
	}
	return min(s.effort, s.Effort*(s.config.TimeLimit-s.Rigour.Seconds)/max(s.config.Elapsed().Seconds()-s.Rigour.Seconds, 1e-9))
}

func (s *search) pressedForTime() bool { return s.Allowance == 0 && s.budget() < s.effort }

// left is the effort that this stage still has.
func (s *search) left() float64 {
	if s.Stage >= len(s.plan) {
		return s.budget() - s.Effort
	}
	end := s.plan[s.Stage].end
	if s.inRematch() || s.Encored && s.plan[s.Stage].kind == racing {
		end += rematchShare * s.plan[s.Stage+1].share
	}
	return end*s.budget() - s.Effort
}

// cost is the effort of one task.
func (s *search) cost(f int, of use, lanes, length int) float64 {
	family := s.families[f]
	effort := taskEffort + float64(max(lanes, tileLanes)*length)*family.effort[of]
	if of == differentiating {
		effort += hostEffort * float64(family.Network.Weights())
	}
	return effort
}

// evaluationCost is that of one policy on so many whole episodes.
func (s *search) evaluationCost(f, lanes int) float64 {
	return s.cost(f, returning, s.distinct(lanes), s.spec.Horizon) * s.slowdown() * (1 + indicator(s.Ported))
}

// distinct is how many of so many episodes differ.
func (a *Auto) distinct(lanes int) int {
	if a.spec.Deterministic() {
		return 1
	}
	return lanes
}

// slowdown is 2 in float64, where a vector holds half the lanes.
func (s *search) slowdown() float64 {
	return 1 + indicator(s.on().Info().Precision == engine.Float64)
}

// mostEpisodes is the largest sample for a calibration or a try of the certificate.
func (s *search) mostEpisodes(f int) int {
	return roundLanes(s.plan[len(s.plan)-1].share * s.budget() / (samplesInAim * s.families[f].effort[returning] * float64(s.spec.Horizon)))
}

// roundLanes rounds to whole vector registers.
func roundLanes(lanes float64) int { return 16 * int(min(max(math.Round(lanes/16), 1), 1<<20)) }
