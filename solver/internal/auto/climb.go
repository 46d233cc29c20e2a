package auto

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

const (
	firstRadius = 0.3
	// farthest is the longest step tried, in radii.
	farthest = 3
	// leastStencil keeps differences above float32's rounding.
	leastStencil = 1e-3
	// surprise is the violation that a step may walk into, however much objective it gains.
	surprise = 0.25
)

// climb is one policy and the local search around it.
type climb struct {
	K  weights
	At estimate // on the stage's noise
	// Radius is the trust radius; LeastWidth is the narrowest stencil whose differences beat their noise.
	Radius, LeastWidth float64
	// Stride is the longest step so far; Reach is the step that a change of aim may need.
	Stride, Reach float64
	History       []weights
	// Lambda and Penalty are by signal; the objective's entries are unused.
	Lambda, Penalty []float64
	Prices          []prices // the latest first
	ActionSD        []float64
	CriticLanes     int
	Noisy           bool
	// Age counts the iterations in this stage, and Quiet the latest of them that gained nothing.
	Age, Quiet int
}

func (s *search) newClimb(k weights, at estimate) climb {
	s.remember(k, at)
	signals := len(s.spec.Signals)
	return climb{
		K: k, At: at, Radius: firstRadius, CriticLanes: s.budget.firstCriticLanes,
		Lambda: make([]float64, signals), Penalty: make([]float64, signals), ActionSD: make([]float64, s.spec.ActionSize),
	}
}

// trial is a point of the subspace, rolled out on the stage's noise.
type trial struct {
	u     []float64
	k     weights
	at    estimate
	goals []float64
}

func (s *search) try(ctx context.Context, b *subspace, points [][]float64) ([]trial, error) {
	policies := make([]weights, len(points))
	for i, u := range points {
		policies[i] = b.point(u)
	}
	estimates, err := s.evaluate(ctx, s.plant(), s.stream(engine.PurposeTrial, s.Stage), s.Lanes, policies...)
	trials := make([]trial, len(estimates))
	for i, e := range estimates {
		trials[i] = trial{points[i], policies[i], e, s.goals(e)}
	}
	return trials, err
}

func diverged(t trial) bool { return t.at.Diverged }

// perturbation is the critic's σ for each action. It blurs kinks, so it shrinks with the steps.
// Jumps show only under a wide one, which a jagged problem gets every other time.
func (s *search) perturbation(c *climb) []float64 {
	σ := make([]float64, len(c.ActionSD))
	for i, sd := range c.ActionSD {
		spread := max(sd, 0.2*s.ActionScale[i])
		σ[i] = min(max(c.Radius/4*s.ActionScale[i], 0.02*spread), 0.25*spread)
		if s.jagged {
			σ[i] = spread * []float64{0.7, 0.2}[c.Age%2]
		}
	}
	return σ
}

// iterate is one primal-dual step. The critic gives the directions; rollouts along them, all on
// the stage's noise, give a quadratic model of every signal; the models give the step and its
// multipliers at several radii; and the best point rolled out is kept.
func (s *search) iterate(ctx context.Context, c *climb, tolerance float64) error {
	c.Age++
	b, err := s.span(ctx, c)
	if err != nil {
		return err
	}
	if len(b.axes) == 0 { // every feature is 0
		c.Quiet++
		return nil
	}
	width := max(c.Radius/2, c.LeastWidth, leastStencil)
	trials, err := s.try(ctx, b, stencil(len(b.axes), width))
	if err != nil {
		return err
	}
	here := trial{make([]float64, len(b.axes)), c.K, c.At, s.goals(c.At)}
	restoring, blind := s.violation(here.goals) > 0, false
	if slices.ContainsFunc(trials, diverged) {
		c.LeastWidth /= 4
	} else {
		models := interpolate(here.goals, len(b.axes), width, trials)
		blind = s.isBlind(models)
		s.adaptWidth(c, width, here, trials)
		var steps []trial
		if steps, restoring, err = s.step(ctx, c, b, models); err != nil {
			return err
		}
		trials = append(steps, trials...)
	}

	best, gained := s.choose(c, here, trials, restoring, tolerance)
	moved := floats.Norm(best.u, 2)
	if moved > 0 {
		c.History = append([]weights{floats.SubTo(make([]float64, len(c.K)), best.k, c.K)}, c.History[:min(len(c.History), memory-1)]...)
		c.K, c.At, c.Stride = best.k, best.at, max(c.Stride, moved)
		s.remember(c.K, c.At)
	}
	if !restoring {
		s.press(c, here, best)
	}
	if blind {
		c.Radius = min(2*farthest*width, 1e4)
	} else {
		c.Radius = max(min(1.5*moved, farthest*c.Radius), c.Radius/4, leastStencil/100)
	}
	s.adaptEffort(c, gained)
	return nil
}

// isBlind reports whether the stencil saw no change in what most needs changing.
func (s *search) isBlind(models []quadratic) bool {
	flat := func(q quadratic) bool { return floats.Norm(q.slope, 1)+floats.Norm(q.bend, 1) == 0 }
	violated := slices.DeleteFunc(slices.Clone(models[1:]), func(q quadratic) bool { return q.level >= 0 })
	if len(violated) == 0 {
		return flat(models[0])
	}
	return !slices.ContainsFunc(violated, func(q quadratic) bool { return !flat(q) })
}

// adaptWidth keeps a jagged problem's stencil wide enough to move each signal that counts by a
// few standard errors.
func (s *search) adaptWidth(c *climb, width float64, here trial, on []trial) {
	if !s.jagged {
		return
	}
	c.LeastWidth = 0
	for i := range s.spec.Signals {
		swing := 0.0
		for _, t := range on {
			swing = max(swing, math.Abs(t.at.Mean[i]-here.at.Mean[i]))
		}
		wanted := s.stdErr(here.at, i)
		if i > 0 {
			wanted *= 4 * indicator(c.Lambda[i] > 0 || here.goals[i] < 0)
		}
		if wanted > 0 {
			c.LeastWidth = min(max(c.LeastWidth, width*min(math.Sqrt(wanted/swing), 2)), 1)
		}
	}
}

// adaptEffort grows the critic's sample while its noise may be what holds the climb back.
func (s *search) adaptEffort(c *climb, gained bool) {
	grown := c.CriticLanes
	if c.Noisy && len(c.K) > coupled {
		grown = max(min(2*c.CriticLanes, s.budget.criticLanes(s.Stage)), grown)
	}
	switch {
	case gained:
		c.Quiet = 0
	case grown == c.CriticLanes:
		c.Quiet++
	}
	c.CriticLanes = grown
}

// step solves the models at three radii, and rolls the answers out. It then corrects each for the
// constraints' departure from their models, and rolls it out again.
func (s *search) step(ctx context.Context, c *climb, b *subspace, models []quadratic) (trials []trial, restoring bool, err error) {
	var radii []float64
	var points [][]float64
	var widest proposal
	for _, radius := range []float64{c.Radius / farthest, c.Radius, c.Radius * farthest} {
		widest = propose(models, s.SignalScale, radius)
		radii, points = append(radii, radius), append(points, widest.u)
		if widest.reaches && floats.Norm(widest.u, 2) < 0.9*radius {
			break
		}
	}
	restoring = !s.updateMultipliers(c, models, widest)

	for round := 0; len(points) > 0; round++ {
		tried, err := s.try(ctx, b, points)
		if trials, points = append(trials, tried...), nil; err != nil || round == 2 {
			return trials, restoring, err
		}
		var again []float64
		for i, t := range tried {
			corrected, matters := slices.Clone(models), false
			for g := 1; g < len(models) && !t.at.Diverged; g++ {
				corrected[g].level += t.goals[g] - models[g].at(t.u)
				matters = matters || t.goals[g] < 0 || round == 0 && c.Lambda[g] > 0
			}
			if matters {
				again, points = append(again, radii[i]), append(points, propose(corrected, s.SignalScale, radii[i]).u)
			}
		}
		radii = again
	}
	return trials, restoring, nil
}

// choose returns the best of the trials and the present point, and whether it gains more than the
// tolerance. While feasibility is out of reach only the violation counts.
func (s *search) choose(c *climb, here trial, trials []trial, restoring bool, tolerance float64) (best trial, gained bool) {
	merit := func(t trial) float64 {
		merit := t.goals[0]
		for i := 1; i < len(t.goals); i++ {
			merit += c.Penalty[i] * min(t.goals[i], 0)
		}
		return merit
	}
	violation := s.violation(here.goals)
	best = here
	for _, t := range slices.DeleteFunc(trials, diverged) {
		v, least := s.violation(t.goals), s.violation(best.goals)
		if restoring && v != least {
			if v < least {
				best = t
			}
		} else if v <= max(violation, surprise) && merit(t) > merit(best) {
			best = t
		}
	}
	if restoring {
		return best, violation-s.violation(best.goals) > 10*tolerance*violation+tolerance/10
	}
	return best, merit(best)-merit(here) > tolerance*s.worth(c.At)+s.grain(c)
}

// grain is a gain that a jagged problem yields to luck alone: a fraction of a standard error.
func (s *search) grain(c *climb) float64 {
	if !s.jagged || s.Only > 0 {
		return 0
	}
	spread := c.At.SD[0] / 10
	for i := 1; i < len(c.Lambda); i++ {
		spread += c.price(i) * c.At.SD[i]
	}
	return 0.2 * spread / math.Sqrt(float64(s.Lanes))
}
