package grid

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/frame"
)

const (
	batch = 256
	// An error under this share of an action's unit counts by its square, and a larger one by its size, so that the network takes a side where the policy jumps.
	softness = 0.3
)

// randomLayers is a network in a frame's coordinates, with random hidden units that nothing reads yet.
func randomLayers(network lane.Network, normals []float64) []float64 {
	step := make([]float64, len(normals))
	for _, layer := range network.Layers() {
		for i := range layer.Rows {
			floats.ScaleTo(layer.Row(step, i), math.Sqrt(2/float64(layer.Stride)), layer.Row(normals, i))
		}
	}
	return step
}

// fit moves a step in a frame towards some examples, by Adam at a rate that falls from its highest.
func (s *solver) fit(ctx context.Context, f frame.Frame, examples, step []float64, highest, effort float64) error {
	if len(examples) == 0 || len(examples) > lane.MaxTable {
		return errBeyond
	}
	kernel, err := rollout.Load(ctx, s.lab.On(), s.fittingScan(f.Network, examples))
	if err != nil {
		return err
	}
	each := callEffort + (2.5*batch+1000)*float64(len(step))
	updates := int((effort-buildEffort)/each) - 1
	if updates < 1 {
		return errBeyond
	}
	if err := s.pay(0, buildEffort+each*float64(updates)); err != nil {
		return err
	}
	momentum, variance := make([]float64, len(step)), make([]float64, len(step))
	for k := range updates {
		result, err := rollout.RunOne(ctx, kernel, engine.Task{Stream: s.lab.Fresh(), Lanes: batch, Params: f.Weights(step)})
		if err != nil {
			return err
		}
		rate := highest * min(float64(k+1)/50, 1-float64(k)/float64(updates))
		for i, slope := range f.Gradient(result.Gradient) {
			slope += 1e-30 // a dead unit's averages would sink to subnormals, which are slow
			momentum[i], variance[i] = 0.9*momentum[i]+0.1*slope, 0.99*variance[i]+0.01*slope*slope
			step[i] -= rate * momentum[i] / (math.Sqrt(variance[i]) + 1e-12)
		}
	}
	if !optim.Finite(step) {
		return errBeyond
	}
	return nil
}

// fittingScan has each lane draw one example.
func (s *solver) fittingScan(network lane.Network, examples []float64) engine.Scan {
	width, table := network.Inputs+1+2*s.ActionSize, lane.NewTable(slices.Clone(examples))
	return engine.Scan{
		Params: network.Weights(), StepDraws: engine.Draws{Uniforms: 1},
		Start: func(engine.Inputs) (graph.Expr, graph.Expr) { return graph.Vector(0), graph.Vector(1) },
		Step: func(in engine.Inputs) graph.Expr {
			count := len(examples) / width
			example := graph.Read(graph.Lookup(table, in.Uniforms.Mul(count).Floor().Min(count-1).Mul(width).Add(graph.Count(width))))
			outputs, weight, loss := graph.Network(network, in.Params, 0, example.Take(network.Inputs)), example.Take(1), in.Carry
			for j, unit := range s.lab.ActionUnits {
				miss := example.Take(1).Sub(outputs.At(j)).Max(outputs.At(j).Sub(example.Take(1))).Max(0)
				loss = loss.Add(graph.PlainHypot(miss.Div(unit), softness).Mul(weight))
			}
			return loss
		},
		Finish: func(in engine.Inputs) engine.Row { return engine.Row{Stats: in.Carry} },
		Loss:   func(in engine.Inputs) graph.Expr { return in.Carry },
	}
}
