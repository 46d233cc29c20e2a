package strict

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/integrate"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

const pilotLanes, pilotSteps = 32, 2000

// Under returns a problem with the adaptive stepping that suits it under a policy, and the steps that finding it took.
func Under(ctx context.Context, backend engine.Backend, spec *model.Spec, l *feedback.Law, stream philox.Stream, level Level) (fitted *model.Spec, steps int64, err error) {
	length, task := min(spec.Horizon, pilotSteps), engine.Task{Stream: stream, Lanes: pilotLanes, Params: l.Weights, Rows: true}
	fitted, err = fit(spec, level, func(spec *model.Spec) (seen sample, err error) {
		loop, err := rollout.OfLaw(spec, l)
		if err != nil {
			return seen, err
		}
		kernel, err := rollout.Load(ctx, backend, withSpans(loop, length))
		if err != nil {
			return seen, err
		}
		result, err := rollout.RunOne(ctx, kernel, task)
		steps, seen.spans = steps+result.Steps, make([][]float64, spec.StateSize)
		for row := range slices.Chunk(result.Rows, len(spec.Signals)+1+integrate.StrainSize+spec.StateSize) {
			row = row[len(spec.Signals):]
			seen.diverged, seen.tries, seen.forced = seen.diverged+int(row[0]), append(seen.tries, row[1]/float64(length)), append(seen.forced, row[2]/float64(length))
			for i, span := range row[1+integrate.StrainSize:] {
				seen.spans[i] = append(seen.spans[i], span)
			}
		}
		return seen, err
	})
	return fitted, steps, err
}

// withSpans is Returns, for so many steps, with each state's span at the end of the row.
func withSpans(loop *rollout.Loop, length int) engine.Scan {
	plain, n := loop.Returns(), loop.StateSize
	scan := plain
	scan.Start = func(in engine.Inputs) (graph.Expr, graph.Expr) {
		carry, _ := plain.Start(in)
		return graph.Concat(carry, carry.Slice(0, n), carry.Slice(0, n)), graph.Of(length)
	}
	extremes := func(in engine.Inputs) (low, high graph.Expr) {
		kept := graph.Read(in.Carry).Skip(in.Carry.Size() - 2*n)
		return kept.Take(n), kept.Take(n)
	}
	scan.Step = func(in engine.Inputs) graph.Expr {
		carry := plain.Step(in)
		low, high := extremes(in)
		x := carry.Slice(0, n)
		finite := x.Abs().Less(math.MaxFloat32)
		return graph.Concat(carry, finite.Select(low.Min(x), low), finite.Select(high.Max(x), high))
	}
	scan.Finish = func(in engine.Inputs) engine.Row {
		row := plain.Finish(in)
		low, high := extremes(in)
		row.Columns = append(row.Columns, high.Sub(low))
		return row
	}
	return scan
}
