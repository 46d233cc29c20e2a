// Package rounding measures what float32 does to a closed loop, at the policy's ports and throughout,
// and undoes what it does to the draws.
package rounding

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

func toSingle(x graph.Expr) graph.Expr { return rollout.Round(x, feedback.Float32Bits) }

// AtPorts is Loop.Returns, for a float64 backend, with all that enters and leaves the policy
// rounded to float32: its inputs, its actions, and what it keeps between steps.
func AtPorts(spec *model.Spec, closeLoop func(*model.Spec) (*rollout.Loop, error)) (scan engine.Scan, err error) {
	rounded := *spec
	if rounded.Observe, err = graph.Define(func(args ...graph.Expr) graph.Expr {
		return toSingle(spec.Observe.Call(args...))
	}, spec.FullSize, spec.NoiseSize, 1); err != nil {
		return scan, err
	}
	listed := make([]float64, spec.ActionSize) // such a value names an option, however it is rounded
	for i, c := range spec.Choices {
		listed[i] = float64(min(len(c.Values), 1))
	}
	rounded.Move = func(x, a, w, t graph.Expr, under *model.Laws) model.Moved {
		single := toSingle(a).Clip(spec.Min, spec.Max)
		if slices.Contains(listed, 1) {
			single = graph.Of(listed).Select(a, single)
		}
		return spec.Move(x, single, w, t, under)
	}
	loop, err := closeLoop(&rounded)
	if err != nil {
		return scan, err
	}
	scan = loop.Returns()
	step := scan.Step
	scan.Step = func(in engine.Inputs) graph.Expr {
		carry := step(in)
		e := loop.Unpack(graph.Read(carry))
		for _, kept := range []*graph.Expr{&e.Own, &e.Memory} {
			if kept.Size() > 0 {
				*kept = toSingle(*kept)
			}
		}
		packed := e.Pack()
		return graph.Concat(packed, carry.Slice(packed.Size(), carry.Size()))
	}
	return scan, nil
}
