package auto

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/solver/internal/optim"
)

// iterate is one primal-dual step of a climb. Rollouts along a few directions give a quadratic model of
// every goal; the models give the step and its multipliers at several radii; and the best point rolled out is kept.
func (s *search) iterate(ctx context.Context, c *climb) error {
	c.Age, c.Quiet = c.Age+1, c.Quiet+1
	axes, err := s.span(ctx, c)
	if err != nil || len(axes) == 0 {
		return err
	}
	width := max(c.Radius/2, c.LeastWidth, leastStencil)
	trials, err := s.try(ctx, c, axes, optim.Stencil(len(axes), width))
	if err != nil {
		return err
	}
	here := trial{Candidate: c.Candidate, u: make([]float64, len(axes)), goals: s.goals(c.At)}
	restoring, prices := s.violation(here.goals) > 0, c.Prices
	if slices.ContainsFunc(trials, diverged) {
		c.LeastWidth /= 4
	} else {
		var values [][]float64
		for _, t := range trials {
			values = append(values, t.goals)
		}
		s.adaptWidth(c, width, here, trials)
		var steps []trial
		if steps, restoring, err = s.step(ctx, c, axes, optim.Interpolate(len(axes), width, here.goals, values)); err != nil {
			return err
		}
		trials = append(steps, trials...)
	}

	chosen, gained := s.choose(c, here, trials, restoring)
	if chosen, err = s.shorten(ctx, c, axes, here, chosen); err != nil {
		return err
	}
	distance := floats.Norm(chosen.u, 2)
	if distance > 0 {
		c.Candidate, c.History = chosen.Candidate, append([][]float64{chosen.step}, c.History[:min(len(c.History), pastSteps-1)]...)
	} else if prices != nil && c.Age == 1 && !s.jumps() { // the radius was just reset, and proved too wide for a good price
		c.Prices = prices
	}
	if s.only == 0 && s.clears(c.At) {
		s.Safe = c.Candidate
	}
	if !restoring {
		s.raisePenalties(c, here, chosen)
	}
	flat := !slices.ContainsFunc(trials, func(t trial) bool { return s.violation(t.goals) != s.violation(here.goals) })
	if restoring && flat && c.Radius < longestProbe { // the way off a plateau lies further out
		c.Radius, c.Quiet = farthest*farthest*max(c.Radius, width), 0
	} else if c.Radius = max(min(1.5*distance, farthest*c.Radius), c.Radius/4, leastRadius); gained {
		c.Quiet = 0
	}
	return nil
}

// shorten cuts a step that mends a constraint with no inside to the least that does. No slope would lead back from beyond.
func (s *search) shorten(ctx context.Context, c *climb, axes [][]float64, here, chosen trial) (trial, error) {
	mends := false
	for i, goal := range here.goals {
		mends = mends || goal < 0 && s.isNever(s.goalsOf[i].signal)
	}
	if !mends || s.violation(chosen.goals) > 0 || here.goals[0]-chosen.goals[0] < marginCost*s.worth(c.At) {
		return chosen, nil
	}
	var points [][]float64
	for share := 0.25; share > 1e-3; share /= 4 {
		points = append(points, scaled(share, chosen.u))
	}
	shorter, err := s.try(ctx, c, axes, points)
	for _, t := range shorter {
		if !diverged(t) && s.violation(t.goals) == 0 && t.goals[0] > chosen.goals[0] {
			chosen = t
		}
	}
	return chosen, err
}

// adaptWidth keeps the stencil wide enough, where values jump, to move each goal that counts by a few standard errors.
func (s *search) adaptWidth(c *climb, width float64, here trial, on []trial) {
	c.LeastWidth = 0
	for i := 0; i < len(here.goals) && s.jumps(); i++ {
		swing := 0.0
		for _, t := range on {
			swing = max(swing, math.Abs(t.goals[i]-here.goals[i]))
		}
		wanted := s.stdErr(here.At, i)
		if i > 0 {
			wanted *= 4 * indicator(c.Lambda[i] > 0 || here.goals[i] < 0)
		}
		if wanted > 0 {
			c.LeastWidth = min(max(c.LeastWidth, width*min(math.Sqrt(wanted/swing), 2)), 1)
		}
	}
}

func (s *search) propose(models []optim.Quadratic, radius float64) optim.Proposal {
	units := make([]float64, len(models))
	for i := range units {
		units[i] = s.unit(i)
	}
	return optim.Propose(models, units, radius)
}

// step solves the models at three radii, and rolls the answers out. It then corrects each for the
// constraints' departure from their models, and rolls it out again.
func (s *search) step(ctx context.Context, c *climb, axes [][]float64, models []optim.Quadratic) (trials []trial, restoring bool, err error) {
	var radii []float64
	var points [][]float64
	var widest optim.Proposal
	for _, radius := range []float64{c.Radius / farthest, c.Radius, c.Radius * farthest} {
		widest = s.propose(models, radius)
		radii, points = append(radii, radius), append(points, widest.Step)
		if widest.Reaches && floats.Norm(widest.Step, 2) < 0.9*radius {
			break
		}
	}
	restoring = !s.updateMultipliers(c, models, widest)

	for round := 0; len(points) > 0; round++ {
		tried, err := s.try(ctx, c, axes, points)
		if trials, points = append(trials, tried...), nil; err != nil || round == 2 {
			return trials, restoring, err
		}
		var again []float64
		for i, t := range tried {
			corrected, matters := slices.Clone(models), false
			for g := 1; g < len(models) && !diverged(t); g++ {
				corrected[g].Level += t.goals[g] - models[g].At(t.u)
				matters = matters || t.goals[g] < 0 || round == 0 && c.Lambda[g] > 0
			}
			if matters {
				again, points = append(again, radii[i]), append(points, s.propose(corrected, radii[i]).Step)
			}
		}
		radii = again
	}
	return trials, restoring, nil
}

// updateMultipliers keeps each penalty above its multiplier, so that no violation pays. It looks
// past a small radius, since a constraint just outside it has a price all the same, and reports
// whether feasibility is within that reach.
func (s *search) updateMultipliers(c *climb, models []optim.Quadratic, taken optim.Proposal) (reachable bool) {
	radius, atBounds := max(c.Radius*farthest, firstRadius), slices.Clone(models)
	for i, g := range s.goalsOf[1:] {
		atBounds[i+1].Level += s.Margins[g.signal]
	}
	unhindered, penalty := s.propose(models, radius), make([]float64, len(models))
	for i := 1; i < len(models); i++ {
		penalty[i] = max(c.Penalty[i]/2, 0.01*s.worth(c.At)/s.unit(i))
		for _, p := range []optim.Proposal{taken, unhindered} {
			penalty[i] = max(penalty[i], 2*p.Multipliers[i]*indicator(p.Reaches))
		}
	}
	c.Lambda, c.Penalty = unhindered.Multipliers, penalty
	// The first prices of a round always count, or those of its smaller forerunners would be reported.
	if c.Radius < pricingRadius && c.Age > patience && c.LeastWidth == 0 {
		return taken.Reaches || unhindered.Reaches
	}
	latest := [][]float64{s.propose(atBounds, radius).Multipliers}
	if s.Calibrations > 0 { // it rests on the aim's far larger sample, so it counts twice
		latest = slices.Repeat(latest, 2)
	}
	c.Prices = append(latest, c.Prices[:min(len(c.Prices), priceMemory-len(latest))]...)
	return taken.Reaches || unhindered.Reaches
}

// raisePenalties raises that of each constraint that a step left nearly as broken as it was. Noisy
// models can put a multiplier far too low, and the violation then pays.
func (s *search) raisePenalties(c *climb, before, after trial) {
	c.Penalty = slices.Clone(c.Penalty)
	for i := 1; i < len(c.Penalty); i++ {
		if s.breaks(after.At, i, after.goals[i]) && after.goals[i] < 0.7*before.goals[i] {
			c.Penalty[i] *= 8
		}
	}
}

// choose returns the best of the trials and the present point, and whether it gains enough to count.
// While feasibility is out of reach only the violation counts.
func (s *search) choose(c *climb, here trial, trials []trial, restoring bool) (chosen trial, gained bool) {
	merit := func(t trial) float64 {
		merit := t.goals[0]
		for i := 1; i < len(t.goals); i++ {
			merit += c.Penalty[i] * min(t.goals[i], 0)
		}
		return merit
	}
	violation := s.violation(here.goals)
	chosen = here
	for _, t := range slices.DeleteFunc(trials, diverged) {
		v, least := s.violation(t.goals), s.violation(chosen.goals)
		if restoring && v != least {
			if v < least {
				chosen = t
			}
		} else if v <= max(violation, surprise) && merit(t) > merit(chosen) {
			chosen = t
		}
	}
	if restoring {
		return chosen, violation-s.violation(chosen.goals) > 10*stepTolerance*violation
	}
	return chosen, merit(chosen)-merit(here) > stepTolerance*s.worth(c.At)+s.luck(c)
}

// luck is a gain that values which jump would yield by chance: a fraction of a standard error.
func (s *search) luck(c *climb) float64 {
	if !s.jumps() || s.only > 0 {
		return 0
	}
	spread := s.stdErr(c.At, 0) / 10
	for i := 1; i < len(c.Lambda); i++ {
		spread += c.price(i) * s.stdErr(c.At, i)
	}
	return spread / 5
}
