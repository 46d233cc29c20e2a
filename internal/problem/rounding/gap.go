package rounding

import (
	"context"
	"fmt"
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// Shifts holds, for each column of Loop.Returns, the differences between two runs on common noise.
type Shifts []engine.Moments

// Add takes the rows of the changed run, and at least as many of the plain one.
func (s Shifts) Add(plain, changed []float64) {
	for i, value := range changed {
		s[i%len(s)].Merge(engine.Moments{Count: 1, Mean: value - plain[i]})
	}
}

// Clear is a column's mean shift, and 0 if chance explains it, as in a chaotic plant.
func (s Shifts) Clear(column int) float64 {
	const errors = 3.5
	if m := s[column]; !(math.Abs(m.Mean) <= errors*math.Sqrt(m.Variance()/m.Count)) {
		return m.Mean
	}
	return 0
}

// Scale is the size against which a shift of a signal's mean is small. It is the policy's effect, given
// the mean with no weights, or the distance to the bound, so that an offset in the signal changes nothing.
func Scale(signal model.Signal, mean, idle float64) float64 {
	size := max(math.Abs(mean), math.Abs(signal.Bound), 1)
	if effect := max(math.Abs(mean-idle), math.Abs(mean-signal.Bound)); effect < size {
		return effect
	}
	return size
}

// Gap is a signal whose mean depends on the precision.
type Gap struct {
	Name           string // "the objective", or a constraint's name in quotes
	Single, Double float64
}

func (g *Gap) String() string {
	return fmt.Sprintf("on the same noise, %s is %.6g in float32 and %.6g in float64 (%.3g apart)", g.Name, g.Single, g.Double, math.Abs(g.Single-g.Double))
}

// Compare runs a task in both precisions. The gap is nil if they agree, as near as training needs.
func Compare(ctx context.Context, backend engine.Backend, loop *rollout.Loop, task engine.Task) (gap *Gap, steps int64, err error) {
	if loop.Deterministic() {
		task.Lanes = 1
	}
	task.Rows = true
	idle := engine.Task{Stream: task.Stream, Lanes: min(task.Lanes, 16), Params: make([]float64, len(task.Params))}
	var results []engine.Result
	for i, precision := range []engine.Precision{engine.Float32, engine.Float64} {
		kernel, err := rollout.Load(ctx, engine.In(precision, backend), loop.Returns())
		if err != nil {
			return nil, 0, err
		}
		some, err := kernel.Run(ctx, []engine.Task{task, idle}[:i+1])
		if err != nil {
			return nil, 0, err
		}
		results = append(results, some...)
	}
	single, double, rest := results[0], results[1], results[2]
	shifts := make(Shifts, len(loop.Signals)+1)
	shifts.Add(rollout.Leading(double.Rows, task.Lanes, len(shifts)), rollout.Leading(single.Rows, task.Lanes, len(shifts)))
	steps = single.Steps + double.Steps + rest.Steps
	if double.Mean[len(loop.Signals)] > 0 { // a loop that diverges has nothing to compare
		return nil, steps, nil
	}
	for i := len(loop.Signals) - 1; i >= 0; i-- {
		signal := loop.Signals[i]
		if math.Abs(shifts.Clear(i)) <= 0.01*math.Sqrt(double.Variance[i])+1e-4*Scale(signal, double.Mean[i], rest.Mean[i]) {
			continue
		}
		if gap = (&Gap{fmt.Sprintf("%q", signal.Name), single.Mean[i], double.Mean[i]}); i == 0 {
			gap.Name = "the objective"
		}
		break
	}
	return gap, steps, nil
}
