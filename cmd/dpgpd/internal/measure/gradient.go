package measure

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver"
)

// Slope sums up the gradient of an episode's mean in two numbers, by which a peer can be checked.
type Slope struct {
	Norm solver.Number `json:"norm"`
	// AlongWeights is the gradient's inner product with the weights.
	AlongWeights solver.Number `json:"along_weights"`
}

// checkedSteps cuts the episodes of a gradient's check short, before a chaotic plant magnifies rounding.
const checkedSteps = 24

// prepareGradient differentiates the sum of the signals. The horizon is the last param, so that the
// kernel that is checked is the one that is timed.
func prepareGradient(ctx context.Context, on backend.Backend, loop *rollout.Loop, task engine.Task) (*Job, error) {
	scan := loop.Gradient()
	start := scan.Start
	scan.Params++
	scan.Start = func(in engine.Inputs) (graph.Expr, graph.Expr) {
		carry, _ := start(in)
		return carry, in.Params.At(-1)
	}
	weights := task.Params[:loop.Network.Weights()]
	lasting := func(steps int) engine.Task {
		cut := task
		cut.Params = slices.Concat(task.Params, slices.Repeat([]float64{1}, len(loop.Signals)), []float64{float64(steps)})
		return cut
	}
	job, program, err := load(ctx, on, scan, lasting(loop.Horizon), func(r engine.Result, batch int) (Outcome, error) {
		gradient, kept := r.Gradient[:len(weights)], float64(batch-r.Lost)
		slope := Slope{solver.Number(floats.Norm(gradient, 2) / kept), solver.Number(floats.Dot(gradient, weights) / kept)}
		return Outcome{Steps: r.Steps, Means: r.Mean[:len(loop.Signals)], Slope: &slope}, nil
	})
	if err != nil {
		return nil, err
	}
	job.MultiplyAdds = 3 * multiplyAdds(loop.Network) // forward, back, and into the weights' gradient
	short := lasting(min(loop.Horizon, checkedSteps))
	if err := checkProgram(ctx, on, program, short); err != nil {
		return nil, err
	}
	return job, checkGradient(ctx, on, program, short)
}

// checkGradient compares the gradients of a few small batches, and their counts of lost lanes.
func checkGradient(ctx context.Context, on backend.Backend, p *engine.Program, task engine.Task) error {
	tasks := make([]engine.Task, 4)
	for i := range tasks {
		tasks[i] = task
		tasks[i].Lanes, tasks[i].Iteration = 19, uint32(i)
	}
	return check(on, func(b backend.Backend) (rows [][]float64, err error) {
		kernel, err := b.Load(ctx, p)
		if err != nil {
			return nil, err
		}
		results, err := kernel.Run(ctx, tasks)
		for _, r := range results {
			// The shift has each element judged on the scale of the largest.
			floats.AddConst(2*floats.Norm(r.Gradient, math.Inf(1)), r.Gradient)
			rows = append(rows, append(r.Gradient, float64(r.Lost)))
		}
		return rows, err
	})
}
