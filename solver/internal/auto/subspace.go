package auto

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
)

// slopes returns the gradient of each of some goals in the climb's frame, under a little action noise, which blurs kinks.
func (s *search) slopes(ctx context.Context, c *climb, goals []int, noise float64) (slopes [][]float64, err error) {
	family, stream, d := s.families[c.Family], s.fresh(), s.plainDials(s.spec.Horizon)
	// The two ways to look at a jump take turns, since either may mislead.
	d.Width, d.Through = one(polishWidth*float64(1+2*(c.Age%2))), one(float64(1-c.Age%2))
	d.White, d.Spread, d.Caps = scaled(noise, s.ActionUnits), c.Frame.Spread, slices.Repeat([]float64{blownUp}, episodeParts)
	tasks := make([]engine.Task, len(goals))
	for i, goal := range goals {
		g := s.goalsOf[goal]
		d.Prices = make([]float64, len(s.spec.Signals))
		if d.Prices[g.signal] = g.sign / s.priceUnit(g.signal); goal == 0 {
			d.Prices[0] = g.sign / s.worth(c.At)
		}
		tasks[i] = engine.Task{Stream: stream, Lanes: gradientLanes(s.distinct(c.At.Lanes)), Params: family.params(s.params(c.Candidate), d)}
	}
	results, err := s.run(ctx, c.Family, differentiating, tasks)
	for i, r := range results {
		slope := c.Frame.gradient(r.Gradient)
		if !optim.Finite(slope) {
			clear(slope)
		}
		if floats.Scale(1/float64(tasks[i].Lanes), slope); goals[i] == 0 {
			floats.Scale(s.worth(c.At), slope)
		} else {
			floats.Scale(s.priceUnit(s.goalsOf[goals[i]].signal), slope)
		}
		slopes = append(slopes, slope)
	}
	return slopes, err
}

// span returns the few directions that an iteration moves in, orthonormal in the frame: the Lagrangian's
// gradient, those of the constraints that are near, the last steps, and the scaling of all gains.
func (s *search) span(ctx context.Context, c *climb) (axes [][]float64, err error) {
	weights, linear := len(c.Weights), s.families[c.Family].linear()
	goals, near := s.goals(c.At), []int{s.only}
	for i := 1; i < len(goals) && s.only == 0; i++ {
		if (c.Lambda[i] > 0 || goals[i] < s.unit(i)/2) && s.goalsOf[i].signal != s.goalsOf[near[len(near)-1]].signal {
			near = append(near, i)
		}
	}
	slopes, err := s.slopes(ctx, c, near, min(c.Radius/4, probeNoise))
	if err != nil {
		return nil, err
	}
	for i, goal := range near[1:] {
		floats.AddScaled(slopes[0], c.Lambda[goal], slopes[i+1])
	}
	if !linear { // a network's rollouts are dear, and its descent has done the rest
		return optim.Orthonormal(append(slopes[1:], slopes[0]), len(slopes)), nil
	}
	// Scaling all the gains trades objective for budget and leaves the kinks where they are, as no gradient does.
	directions := slices.Concat([][]float64{c.Frame.stretch(c.Weights)}, c.History, slopes)
	wanted := max(len(directions), 3)
	if weights <= optim.Coupled {
		wanted = weights
	}
	for range wanted { // these fill in where gradients vanish
		directions = append(directions, s.normals(weights))
	}
	return optim.Orthonormal(directions, wanted), nil
}

// trial is a point of the subspace, rolled out on the round's episodes.
type trial struct {
	Candidate
	u, step, goals []float64
}

func (s *search) try(ctx context.Context, c *climb, axes, points [][]float64) ([]trial, error) {
	trials, policies := make([]trial, len(points)), make([]Candidate, len(points))
	for i, u := range points {
		trials[i] = trial{u: u, step: make([]float64, len(c.Weights))}
		for j, axis := range axes {
			floats.AddScaled(trials[i].step, u[j], axis)
		}
		policies[i] = Candidate{Family: c.Family, Weights: moved(c.Weights, 1, c.Frame.weights(trials[i].step))}
	}
	policies, err := s.evaluateLike(ctx, c, policies...)
	for i, p := range policies {
		trials[i].Candidate, trials[i].goals = p, s.goals(p.At)
	}
	return trials, err
}

// evaluateLike estimates policies as the climb's own is.
func (s *search) evaluateLike(ctx context.Context, c *climb, policies ...Candidate) ([]Candidate, error) {
	policies, err := s.evaluate(ctx, c.Stream, c.At.Lanes, policies...)
	if err != nil {
		return nil, err
	}
	for i := range policies {
		policies[i].At.Mean = moved(policies[i].At.Mean, 1, c.Bias)
	}
	return policies, nil
}

func diverged(t trial) bool { return t.At.Diverged > 0 }
