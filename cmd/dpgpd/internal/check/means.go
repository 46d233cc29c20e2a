package check

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/problem/rounding"
	"github.com/dpgpd/dpgpd/solver"
)

// measure gives each signal's mean under the starting policy, over enough episodes to meet a cost that
// few of them incur, and compares the precisions.
func (r *Report) measure(ctx context.Context, p *plant) error {
	const instructions, mostEpisodes, comparedEpisodes = 1 << 29, 4096, 128
	lanes := min(instructions/p.cost/p.Horizon, mostEpisodes)
	if lanes < 8 && r.Steps < p.Horizon {
		return nil
	}
	if lanes = max(lanes, r.Episodes); p.Deterministic() {
		lanes = 1
	}
	on, err := backend.Open("cpu", backend.Options{Precision: string(engine.Float64)})
	if err != nil {
		return err
	}
	defer on.Close()
	loop, err := rollout.OfLaw(p.Spec, p.law)
	if err != nil {
		return err
	}
	kernel, err := rollout.Load(ctx, on, loop.Returns())
	if err != nil {
		return err
	}
	task := engine.Task{Stream: philox.Stream{Purpose: engine.PurposeDisplay}, Lanes: lanes, Params: p.law.Weights, Rows: true}
	result, err := rollout.RunOne(ctx, kernel, task)
	if err != nil {
		return err
	}
	if r.Episodes, r.Steps = lanes, p.Horizon; result.Mean[len(p.Signals)] > 0 {
		r.warn("nan", "%.2g%% of the starting policy's episodes become NaN or infinite", 100*result.Mean[len(p.Signals)])
		return nil
	}
	p.WorstMeans(result.Mean, result.Rows, len(result.Rows)/lanes)
	for i, signal := range p.Signals {
		if signal.Worst > 0 && signal.Worst*float64(lanes) < 1 && !p.Deterministic() {
			result.Mean[i] = math.NaN()
		}
	}
	r.Objective.Start = solver.Number(result.Mean[0])
	for i := range r.Constraints {
		r.Constraints[i].Start = solver.Number(result.Mean[i+1])
	}
	task.Lanes = min(max(lanes/4, 1), comparedEpisodes)
	// A plant at rest may hide its rounding, so the actions are also pushed.
	for _, task.Params = range [][]float64{task.Params, p.pushedWeights()} {
		gap, _, err := rounding.Compare(ctx, on, loop, task)
		if err != nil {
			return err
		}
		if gap != nil && !math.IsNaN(gap.Single) && !math.IsInf(gap.Single, 0) {
			r.warn("precision", "float32 is too coarse for this problem: %v. Training will move to float64, which is slower; unless the plant is chaotic, stating large values as offsets from a set point avoids that", gap)
			break
		}
	}
	return nil
}

// pushedWeights hold each bounded action well inside its range.
func (p *plant) pushedWeights() []float64 {
	pushed := *p.law
	pushed.Weights = slices.Clone(pushed.Weights)
	constant := slices.Index(pushed.FeatureNames, "1")
	for i, row := range pushed.Rows() {
		if width := p.Max[i] - p.Min[i]; !math.IsInf(width, 0) && constant >= 0 && !p.HasBase() {
			row[constant] = p.Min[i] + 0.618*width
		}
	}
	return pushed.Weights
}
