package certify

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

const (
	// The inputs' range takes one in inputsShare of a training's steps, within these counts of episodes.
	inputsShare, fewestForInputs, mostForInputs = 128, 256, 8192
	// Each end moves out by its lead over the episode of this rank, or of that share if it is nearer. A hard limit
	// hardly moves, and a tail reaches about as far as it would in so many times the episodes.
	reachRank, reachShare = 32, 8
	// It also moves by these shares of the range's width and of its own size, for a loop with no noise and for float32.
	widthSlack, sizeSlack = 0.01, 1e-6
)

// Inputs is what a policy sees in its closed loop.
type Inputs struct {
	// Low and High are nil if no episode stayed finite.
	Low, High []float64
	Steps     int64
}

// MeasureInputs runs the loop that a verdict speaks of, and as far past the horizon as its budgets must be shown to hold.
// trained counts the steps that the training took.
func MeasureInputs(ctx context.Context, backend engine.Backend, spec *model.Spec, l *feedback.Law, v *Verdict, seed uint64, trained int64) (seen Inputs, err error) {
	spec = cmp.Or(v.Spec, spec)
	loop, err := rollout.OfLaw(spec, l)
	if err != nil {
		return seen, err
	}
	kernel, err := rollout.Load(ctx, engine.In(engine.Float64, backend), extremesScan(loop))
	if err != nil {
		return seen, err
	}
	lanes, horizons := int(min(max(trained/inputsShare/int64(spec.Horizon), fewestForInputs), mostForInputs)), []int{1}
	if spec.Deterministic() {
		lanes = 1
	}
	if len(v.Later) > 0 {
		horizons = append(horizons, reaches[len(reaches)-1].whole().last)
	}
	var tasks []engine.Task
	for i, count := range horizons {
		stream := philox.Stream{Seed: seed, Purpose: engine.PurposeDisplay, Iteration: uint32(i + 1)}
		tasks = append(tasks, engine.Task{Stream: stream, Lanes: max(lanes/count, 1), Params: append(slices.Clone(l.Weights), float64(count*spec.Horizon)), Rows: true})
	}
	results, err := kernel.Run(ctx, tasks)
	if err != nil {
		return seen, err
	}
	for _, result := range results {
		episodes := slices.Collect(slices.Chunk(result.Rows, 2*spec.ObsSize))
		seen.cover(slices.DeleteFunc(episodes, func(row []float64) bool { return slices.ContainsFunc(row, feedback.NotFinite) }), spec.ObsSize)
		seen.Steps += result.Steps
	}
	return seen, nil
}

// extremesScan gives each input's least value in an episode, and then each one's greatest. The steps follow the policy's params.
func extremesScan(loop *rollout.Loop) engine.Scan {
	inputs := loop.ObsSize
	return engine.Scan{
		Params: loop.PolicyParams() + 1, StartDraws: loop.Init.Draws, StepDraws: loop.Noise.Draws,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			none := slices.Concat(slices.Repeat([]float64{math.Inf(1)}, inputs), slices.Repeat([]float64{math.Inf(-1)}, inputs))
			return graph.Concat(graph.Vector(none...), loop.StateAt(loop.Init.Call(in.Uniforms, in.Normals)).Pack()), in.Params.At(-1)
		},
		Step: func(in engine.Inputs) graph.Expr {
			carry := graph.Read(in.Carry)
			low, high, s := carry.Take(inputs), carry.Take(inputs), loop.UnpackState(carry)
			move := loop.Decide(in.Params, s, in.Index, in.Uniforms, in.Normals)
			seen := move.Obs.Slice(0, inputs)
			return graph.Concat(low.Min(seen), high.Max(seen), loop.After(s, move, in.Index).Pack())
		},
		Finish: func(in engine.Inputs) engine.Row {
			return engine.Row{Stats: graph.Vector(), Columns: []graph.Expr{in.Carry.Slice(0, 2*inputs)}}
		},
	}
}

// cover widens the range to some finite rows of extremesScan.
func (seen *Inputs) cover(episodes [][]float64, inputs int) {
	if len(episodes) == 0 {
		return
	}
	if seen.Low == nil {
		seen.Low, seen.High = slices.Clone(episodes[0][:inputs]), slices.Clone(episodes[0][inputs:])
	}
	ends, rank := make([]float64, len(episodes)), min(max(len(episodes)/reachShare, 1), reachRank)
	// reach is how far a column goes on a side, with that side's sign.
	reach := func(column int, side float64) float64 {
		for i, row := range episodes {
			ends[i] = side * row[column]
		}
		slices.Sort(ends)
		farthest := ends[len(ends)-1]
		return farthest + (farthest - ends[len(ends)-rank])
	}
	for i := range inputs {
		below, above := reach(i, -1), reach(inputs+i, 1)
		slack := widthSlack*(above+below) + sizeSlack*max(math.Abs(below), math.Abs(above))
		seen.Low[i], seen.High[i] = min(seen.Low[i], -min(below+slack, math.MaxFloat64)), max(seen.High[i], min(above+slack, math.MaxFloat64))
	}
}
