package rollout

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// discountedShare is the part of the kept steps drawn in proportion to the discount. The rest are
// uniform over the horizon, as suits the signals that weigh all steps alike.
func (l *Loop) discountedShare() float64 {
	discounted := func(s model.Signal) bool { return s.Over == model.Sum && l.Discount < 1 }
	switch {
	case !slices.ContainsFunc(l.Signals, discounted):
		return 0
	case slices.ContainsFunc(l.Signals, func(s model.Signal) bool { return !discounted(s) }):
		return 0.5
	default:
		return 1
	}
}

// KeptStep maps a uniform u to a step, so that steps come up as often as they matter to the
// signals. It also returns that step's probability.
func (l *Loop) KeptStep(u graph.Expr) (step, probability graph.Expr) {
	share, horizon := l.discountedShare(), float64(l.Horizon)
	even := u.Sub(share).Mul(horizon / (1 - share))
	if share == 0 {
		return even.Floor().Clip(0, horizon-1), graph.Of(1 / horizon)
	}
	logDiscount := math.Log(l.Discount)
	mass := -math.Expm1(horizon * logDiscount)
	step = graph.Of(1).Sub(u.Mul(mass / share)).Max(1e-30).Log().Div(logDiscount)
	if share < 1 {
		step = u.Less(share).Select(step, even)
	}
	step = step.Floor().Clip(0, horizon-1)
	return step, step.Mul(logDiscount).Exp().Mul(share * (1 - l.Discount) / mass).Add((1 - share) / horizon)
}

// Visit is the plant and the policy at one step of an episode.
type Visit struct{ X, Obs, Action []float64 }

// Visits returns one visit per lane, each at a KeptStep.
func (l *Loop) Visits(ctx context.Context, backend engine.Backend, task engine.Task) (visits []Visit, steps int64, err error) {
	width := l.FullSize + l.SeenSize() + l.ActionSize
	kernel, err := Load(ctx, backend, engine.Scan{
		Params: l.PolicyParams(), StepDraws: l.Noise.Draws,
		StartDraws: engine.Draws{Uniforms: l.Init.Uniforms + 1, Normals: l.Init.Normals},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			uniforms := graph.Read(in.Uniforms)
			x := l.Init.Call(uniforms.Take(l.Init.Uniforms), in.Normals)
			kept, _ := l.KeptStep(uniforms.Take(1))
			return graph.Concat(graph.Zeros(width), l.StateAt(x).Pack(), kept), kept.Add(1)
		},
		Step: func(in engine.Inputs) graph.Expr {
			carry := graph.Read(in.Carry)
			visit, s, kept := carry.Take(width), l.UnpackState(carry), carry.Take(1)
			move := l.Decide(in.Params, s, in.Index, in.Uniforms, in.Normals)
			return graph.Concat(
				in.Index.Equal(kept).Select(graph.Concat(s.X, move.Obs, move.Action), visit),
				in.Index.Less(kept).Select(l.After(s, move, in.Index).Pack(), s.Pack()), kept)
		},
		Finish: func(in engine.Inputs) engine.Row {
			return engine.Row{Stats: graph.Vector(), Columns: []graph.Expr{in.Carry.Slice(0, width)}}
		},
	})
	if err != nil {
		return nil, 0, err
	}
	task.Rows = true
	result, err := RunOne(ctx, kernel, task)
	for row := range slices.Chunk(result.Rows, width) {
		visits = append(visits, Visit{row[:l.FullSize], row[l.FullSize : l.FullSize+l.SeenSize()], row[l.FullSize+l.SeenSize():]})
	}
	return visits, result.Steps, err
}

// Observations lists what the policy saw on each visit, as features.Basis.Place takes it.
func Observations(visits []Visit) [][]float64 {
	seen := make([][]float64, len(visits))
	for i, v := range visits {
		seen[i] = v.Obs
	}
	return seen
}
