package episodes

import (
	"context"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/problem/rounding"
	"github.com/dpgpd/dpgpd/internal/problem/strict"
)

// Step is one step of an episode. Its scores are the signals' own values there, with no discount. One that takes an
// extreme has that of the whole step.
type Step struct {
	Number                          int
	States, Inputs, Actions, Scores []float64
	// Arrived has what the plant got of each action that has a delay. States leaves out those on their way.
	Arrived []float64
}

// Replay runs episodes of solver.Evaluate again on the host, step by step.
type Replay struct {
	spec    *model.Spec
	program *engine.Program
	seed    uint64
	weights []float64
	delayed []int // elements of the actions
}

// NewReplay takes the evaluation's problem, policy and seed.
func NewReplay(spec *model.Spec, l *feedback.Law, seed uint64) (*Replay, error) {
	spec, err := strict.Faithful(spec)
	if err != nil {
		return nil, err
	}
	loop, err := rollout.OfLaw(spec, l)
	if err != nil {
		return nil, err
	}
	r := &Replay{spec: spec, seed: seed, weights: l.Weights}
	first := 0
	for _, action := range spec.Actions {
		for i := 0; i < action.Size && spec.DelaysOf(action) != nil; i++ {
			r.delayed = append(r.delayed, first+i)
		}
		first += action.Size
	}
	recorded := r.states() + spec.ObsSize + spec.ActionSize + len(spec.Signals) + len(r.delayed)
	r.program, err = lower.Scan(rounding.Dithered(engine.Scan{
		Params: loop.PolicyParams(), StartDraws: spec.Init.Draws, StepDraws: spec.Noise.Draws,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			return graph.Concat(graph.Zeros(recorded), loop.StateAt(spec.Init.Call(in.Uniforms, in.Normals)).Pack()), graph.Of(spec.Horizon)
		},
		Step: func(in engine.Inputs) graph.Expr {
			s := loop.UnpackState(graph.Read(in.Carry).Skip(recorded))
			move := loop.Decide(in.Params, s, in.Index, in.Uniforms, in.Normals)
			moved := spec.Move(s.X, move.Action, move.Noise, in.Index, nil)
			arrived := graph.Vector()
			if r.delayed != nil {
				arrived = graph.Pick(spec.Arrived.Call(s.X, move.Action, move.Noise, in.Index), r.delayed)
			}
			return graph.Concat(s.X.Slice(0, r.states()), move.Obs.Slice(0, spec.ObsSize), move.Action, moved.Scores, arrived, loop.Arrive(move, moved.X).Pack())
		},
		Finish: func(engine.Inputs) engine.Row { return engine.Row{Stats: graph.Vector()} },
	}))
	return r, err
}

func (r *Replay) states() int { return r.spec.StateSize - r.spec.OnTheWay() }

// Run shows each step of an episode to visit, until that returns false.
func (r *Replay) Run(ctx context.Context, episode int, visit func(Step) bool) error {
	task, laneNumber := address(r.seed, episode)
	task.Params = r.weights
	r.program.Trace(task, laneNumber, func(done int, carry []float64) bool {
		take := func(n int) (part []float64) {
			part, carry = slices.Clone(carry[:n]), carry[n:]
			return part
		}
		return ctx.Err() == nil && (done == 0 || visit(Step{done - 1, take(r.states()), take(r.spec.ObsSize), take(r.spec.ActionSize), take(len(r.spec.Signals)), take(len(r.delayed))}))
	})
	return ctx.Err()
}
