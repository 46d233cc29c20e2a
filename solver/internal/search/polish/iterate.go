package polish

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	farthest      = 3    // the longest step tried, in radii
	leastStencil  = 1e-3 // keeps differences above float32's rounding
	pricingRadius = 0.01 // within it, the models' curvature is too much rounding to give a multiplier
	surprise      = 0.25 // the violation that a step may walk into, whatever it gains
)

// iteration is a climb at work.
type iteration struct {
	*Climb
	lab *lab.Lab
	aim goal.Aim
}

// Iterate is one primal-dual step of a climb. Rollouts along a few directions give a quadratic model of
// every goal; the models give the step and its multipliers at several radii; and the best point rolled out is kept.
func (c *Climb) Iterate(ctx context.Context, l *lab.Lab, aim goal.Aim) error {
	return iteration{c, l, aim}.run(ctx)
}

func (c iteration) run(ctx context.Context) error {
	c.Age, c.Quiet = c.Age+1, c.Quiet+1
	axes, err := c.span(ctx)
	if err != nil || len(axes) == 0 {
		return err
	}
	width := max(c.Radius/2, c.LeastWidth, leastStencil)
	trials, err := c.try(ctx, axes, optim.Stencil(len(axes), width))
	if err != nil {
		return err
	}
	here := trial{Candidate: c.Candidate, u: make([]float64, len(axes)), values: c.aim.Values(c.At)}
	restoring := c.aim.Violation(here.values) > 0
	if slices.ContainsFunc(trials, diverged) {
		c.LeastWidth /= 4
	} else {
		var values [][]float64
		for _, t := range trials {
			values = append(values, t.values)
		}
		c.adaptWidth(width, here, trials)
		var steps []trial
		if steps, restoring, err = c.step(ctx, axes, optim.Interpolate(len(axes), width, here.values, values)); err != nil {
			return err
		}
		trials = append(steps, trials...)
	}

	chosen, gained := c.choose(here, trials, restoring)
	distance := floats.Norm(chosen.u, 2)
	if distance > 0 {
		c.Weights, c.At, c.History = chosen.Weights, chosen.At, append([][]float64{chosen.step}, c.History[:min(len(c.History), pastSteps-1)]...)
	}
	if !restoring {
		c.raisePenalties(here, chosen)
	}
	flat := !slices.ContainsFunc(trials, func(t trial) bool { return c.aim.Violation(t.values) != c.aim.Violation(here.values) })
	if restoring && flat && c.Radius < widestRadius { // the way off a plateau lies further out
		c.Radius, c.Quiet = farthest*farthest*max(c.Radius, width), 0
	} else if c.Radius = max(min(1.5*distance, farthest*c.Radius), c.Radius/4, leastRadius); gained {
		c.Quiet = 0
	}
	return nil
}

// adaptWidth keeps the stencil wide enough, where values jump, to move each goal that counts by a few standard errors.
func (c iteration) adaptWidth(width float64, here trial, on []trial) {
	c.LeastWidth = 0
	for i := 0; i < len(here.values) && c.lab.Jumps(); i++ {
		swing := 0.0
		for _, t := range on {
			swing = max(swing, math.Abs(t.values[i]-here.values[i]))
		}
		wanted := c.aim.StdErr(here.At, i)
		if i > 0 {
			wanted *= 4 * vec.Indicator(c.Lambda[i] > 0 || here.values[i] < 0)
		}
		if wanted > 0 {
			c.LeastWidth = min(max(c.LeastWidth, width*min(math.Sqrt(wanted/swing), 2)), 1)
		}
	}
}

func (c iteration) propose(models []optim.Quadratic, radius float64) optim.Proposal {
	units := make([]float64, len(models))
	for i := range units {
		units[i] = c.aim.Unit(i)
	}
	return optim.Propose(models, units, radius)
}

// step solves the models at three radii, and rolls the answers out. It then corrects each for the
// constraints' departure from their models, and rolls it out again.
func (c iteration) step(ctx context.Context, axes [][]float64, models []optim.Quadratic) (trials []trial, restoring bool, err error) {
	var radii []float64
	var points [][]float64
	var widest optim.Proposal
	for _, radius := range []float64{c.Radius / farthest, c.Radius, c.Radius * farthest} {
		widest = c.propose(models, radius)
		radii, points = append(radii, radius), append(points, widest.Step)
		if widest.Reaches && floats.Norm(widest.Step, 2) < 0.9*radius {
			break
		}
	}
	restoring = !c.updateMultipliers(models, widest)

	for round := 0; len(points) > 0; round++ {
		tried, err := c.try(ctx, axes, points)
		if trials, points = append(trials, tried...), nil; err != nil || round == 2 {
			return trials, restoring, err
		}
		var again []float64
		for i, t := range tried {
			corrected, matters := slices.Clone(models), false
			for g := 1; g < len(models) && !diverged(t); g++ {
				corrected[g].Level += t.values[g] - models[g].At(t.u)
				matters = matters || t.values[g] < 0 || round == 0 && c.Lambda[g] > 0
			}
			if matters {
				again, points = append(again, radii[i]), append(points, c.propose(corrected, radii[i]).Step)
			}
		}
		radii = again
	}
	return trials, restoring, nil
}

// updateMultipliers keeps each penalty above its multiplier, so that no violation pays. It looks
// past a small radius, since a constraint just outside it has a price all the same, and reports
// whether feasibility is within that reach.
func (c iteration) updateMultipliers(models []optim.Quadratic, taken optim.Proposal) (reachable bool) {
	radius, atBounds := max(c.Radius*farthest, firstRadius), slices.Clone(models)
	for i := 1; i < len(models); i++ {
		atBounds[i].Level += c.aim.Margin(i)
	}
	unhindered, penalty := c.propose(models, radius), make([]float64, len(models))
	for i := 1; i < len(models); i++ {
		penalty[i] = max(c.Penalty[i]/2, 0.01*c.aim.Worth/c.aim.Unit(i))
		for _, p := range []optim.Proposal{taken, unhindered} {
			penalty[i] = max(penalty[i], 2*p.Multipliers[i]*vec.Indicator(p.Reaches))
		}
	}
	c.Lambda, c.Penalty = unhindered.Multipliers, penalty
	// The first prices of a round always count, or those of its smaller forerunners would be reported.
	if c.Radius >= pricingRadius || c.Age <= patience || c.LeastWidth > 0 {
		c.notePrices(c.propose(atBounds, radius).Multipliers)
	}
	return taken.Reaches || unhindered.Reaches
}

// raisePenalties raises that of each constraint that a step left nearly as broken as it was. Noisy
// models can put a multiplier far too low, and the violation then pays.
func (c iteration) raisePenalties(before, after trial) {
	c.Penalty = slices.Clone(c.Penalty)
	for i := 1; i < len(c.Penalty); i++ {
		if c.aim.Breaks(after.At, i, after.values[i]) && after.values[i] < 0.7*before.values[i] {
			c.Penalty[i] *= 8
		}
	}
}

// choose returns the best of the trials and the present point, and whether it gains enough to count.
// While feasibility is out of reach only the violation counts.
func (c iteration) choose(here trial, trials []trial, restoring bool) (chosen trial, gained bool) {
	merit := func(t trial) float64 {
		merit := t.values[0]
		for i := 1; i < len(t.values); i++ {
			merit += c.Penalty[i] * min(t.values[i], 0)
		}
		return merit
	}
	violation := c.aim.Violation(here.values)
	chosen = here
	for _, t := range slices.DeleteFunc(trials, diverged) {
		v, least := c.aim.Violation(t.values), c.aim.Violation(chosen.values)
		if restoring && v != least {
			if v < least {
				chosen = t
			}
		} else if v <= max(violation, surprise) && merit(t) > merit(chosen) {
			chosen = t
		}
	}
	if restoring {
		return chosen, violation-c.aim.Violation(chosen.values) > 10*stepTolerance*violation
	}
	return chosen, merit(chosen)-merit(here) > stepTolerance*c.aim.Worth+c.luck()
}

// luck is a gain that values which jump would yield by chance: a fraction of a standard error.
func (c iteration) luck() float64 {
	if !c.lab.Jumps() {
		return 0
	}
	spread := c.aim.StdErr(c.At, 0) / 10
	for i := 1; i < len(c.Lambda); i++ {
		spread += c.Lambda[i] * c.aim.StdErr(c.At, i)
	}
	return spread / 5
}
