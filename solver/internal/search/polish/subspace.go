package polish

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// pastSteps are among the directions: they bend the path along valleys.
const pastSteps = 2

// Slopes returns the gradient of each of some goals in the climb's frame, under a little action noise, which blurs kinks.
func (c *Climb) Slopes(ctx context.Context, l *lab.Lab, aim goal.Aim, goals []int, noise float64) ([][]float64, error) {
	d := l.PlainDials(l.Spec.Horizon)
	// The two ways to look at a jump take turns, since either may mislead.
	d.Width, d.Through = vec.One(lab.SharpWidth*float64(1+2*(c.Age%2))), vec.One(float64(1-c.Age%2))
	d.White, d.Spread, d.Caps = vec.Scaled(noise, l.OutputUnits(c.Shape)), c.Frame.Spread, slices.Repeat([]float64{vec.Huge}, lab.EpisodeParts)
	reports, err := l.Differentiate(ctx, gradientLanes(l, c.At.Lanes), c.Candidate, vec.Each(goals, func(i int) lab.Dials[[]float64] {
		d.Prices = make([]float64, len(l.Spec.Signals))
		d.Prices[aim.Goals[i].Signal] = aim.Goals[i].Sign / aim.PriceUnit(i)
		return d
	})...)
	slopes := make([][]float64, len(reports))
	for i, r := range reports {
		if slopes[i] = vec.Scaled(aim.PriceUnit(goals[i]), c.Frame.Gradient(r.Gradient)); !optim.Finite(slopes[i]) {
			clear(slopes[i])
		}
	}
	return slopes, err
}

// span returns the few directions that an iteration moves in, orthonormal in the frame: the Lagrangian's
// gradient, those of the constraints that are near, the last steps, and the scaling of all gains.
func (c iteration) span(ctx context.Context) (axes [][]float64, err error) {
	values, near := c.aim.Values(c.At), []int{0}
	for i := 1; i < len(values); i++ {
		if (c.Lambda[i] > 0 || values[i] < c.aim.Unit(i)/2) && c.aim.Goals[i].Signal != c.aim.Goals[near[len(near)-1]].Signal {
			near = append(near, i)
		}
	}
	slopes, err := c.Slopes(ctx, c.lab, c.aim, near, min(c.Radius/4, firstRadius))
	if err != nil {
		return nil, err
	}
	for i, g := range near[1:] {
		floats.AddScaled(slopes[0], c.Lambda[g], slopes[i+1])
	}
	if !c.Shape.Linear() { // a network's rollouts are dear, and its descent has done the rest
		return optim.Orthonormal(append(slopes[1:], slopes[0]), len(slopes)), nil
	}
	// Scaling all the gains trades objective for budget and leaves the kinks where they are, as no gradient does.
	directions := slices.Concat([][]float64{c.Frame.Stretch(c.Weights)}, c.History, slopes)
	wanted := max(len(directions), 3)
	if len(c.Weights) <= optim.Coupled {
		wanted = len(c.Weights)
	}
	for range wanted { // these fill in where gradients vanish
		directions = append(directions, c.lab.Normals(len(c.Weights)))
	}
	return optim.Orthonormal(directions, wanted), nil
}

// trial is a point of the subspace, rolled out on the round's episodes.
type trial struct {
	lab.Candidate
	u, step, values []float64
}

func (c iteration) try(ctx context.Context, axes, points [][]float64) ([]trial, error) {
	trials := vec.Each(points, func(u []float64) trial {
		step := make([]float64, len(c.Weights))
		for j, axis := range axes {
			floats.AddScaled(step, u[j], axis)
		}
		return trial{Candidate: lab.Candidate{Shape: c.Shape, Weights: vec.Moved(c.Weights, 1, c.Frame.Weights(step))}, u: u, step: step}
	})
	policies, err := c.lab.Evaluate(ctx, c.Stream, c.At.Lanes, vec.Each(trials, func(t trial) lab.Candidate { return t.Candidate })...)
	for i, p := range policies {
		p.At.Mean = vec.Moved(p.At.Mean, 1, c.Bias)
		trials[i].Candidate, trials[i].values = p, c.aim.Values(p.At)
	}
	return trials, err
}

func diverged(t trial) bool { return t.At.Diverged > 0 }
