package episodes

import (
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/problem/rounding"
)

// Draws finds again what each episode of solver.Evaluate drew at its start. The zero value has no columns.
type Draws struct {
	// Columns has the per-episode noises, a fit's plant and params, and the states whose start is drawn.
	Columns []string
	places  []int // in x
	program *engine.Program
	seed    uint64
}

// NewDraws takes the evaluation's problem and seed.
func NewDraws(spec *model.Spec, seed uint64) (d Draws, err error) {
	start, err := lower.Func(spec.Init.Func)
	if err != nil {
		return d, err
	}
	add := func(prefix string, v model.Variable, first int) {
		for i, name := range model.ElementNames([]model.Variable{v}) {
			d.Columns, d.places = append(d.Columns, prefix+name), append(d.places, first+i)
		}
	}
	first := spec.StateSize
	for i, v := range spec.EpisodeNoises {
		prefix := "noise."
		if name := strings.Trim(v.Name, "()"); name != v.Name { // a fit added it, after the number of its plant
			if prefix, v.Name = "param.", name; i == 0 {
				prefix = "fitted."
			}
		}
		add(prefix, v, first)
		first += v.Size
	}
	drawn, first := start.Reads(0, 1), 0
	for _, v := range model.StatedVariables(spec.States) {
		if slices.ContainsFunc(start.Outputs[first:first+v.Size], func(out lane.Ref) bool { return drawn[out] }) {
			add("start.", v, first)
		}
		first += v.Size
	}
	if d.seed = seed; d.places == nil {
		return d, nil
	}
	d.program, err = lower.Scan(rounding.Dithered(engine.Scan{
		StartDraws: spec.Init.Draws,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			return graph.Pick(spec.Init.Call(in.Uniforms, in.Normals), d.places), graph.Of(0)
		},
		Step: func(in engine.Inputs) graph.Expr { return in.Carry },
		Finish: func(in engine.Inputs) engine.Row {
			return engine.Row{Stats: graph.Vector(), Columns: []graph.Expr{in.Carry}}
		},
	}))
	return d, err
}

// Of gives an episode's value for each of the Columns.
func (d Draws) Of(episode int) []float64 {
	if d.program == nil {
		return nil
	}
	task, laneNumber := address(d.seed, episode)
	row, _ := d.program.Trace(task, laneNumber, nil)
	return row
}

// address is where solver.Evaluate takes an episode's noise from.
func address(seed uint64, episode int) (task engine.Task, laneNumber int) {
	task.Stream = philox.Stream{Seed: seed, Purpose: engine.PurposeEval, Iteration: uint32(episode / rollout.ChunkEpisodes)}
	return task, episode % rollout.ChunkEpisodes
}
