package episodes

import (
	"context"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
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
}

// Replay runs episodes of solver.Evaluate again on the host, step by step.
type Replay struct {
	spec    *model.Spec
	program *engine.Program
	task    engine.Task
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
	recorded := spec.StateSize + spec.ObsSize + spec.ActionSize + len(spec.Signals)
	program, err := lower.Scan(rounding.Dithered(engine.Scan{
		Params: loop.PolicyParams(), StartDraws: spec.Init.Draws, StepDraws: spec.Noise.Draws,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			return graph.Concat(graph.Zeros(recorded), loop.StateAt(spec.Init.Call(in.Uniforms, in.Normals)).Pack()), graph.Of(spec.Horizon)
		},
		Step: func(in engine.Inputs) graph.Expr {
			s := loop.UnpackState(graph.Read(in.Carry).Skip(recorded))
			move := loop.Decide(in.Params, s, in.Index, in.Uniforms, in.Normals)
			moved := spec.Move(s.X, move.Action, move.Noise, in.Index, nil)
			return graph.Concat(s.X.Slice(0, spec.StateSize), move.Obs.Slice(0, spec.ObsSize), move.Action, moved.Scores, loop.Arrive(move, moved.X).Pack())
		},
		Finish: func(engine.Inputs) engine.Row { return engine.Row{Stats: graph.Vector()} },
	}))
	return &Replay{spec, program, engine.Task{Stream: philox.Stream{Seed: seed, Purpose: engine.PurposeEval}, Params: l.Weights}}, err
}

// Run shows each step of an episode to visit, until that returns false.
func (r *Replay) Run(ctx context.Context, episode int, visit func(Step) bool) error {
	task := r.task
	task.Iteration = uint32(episode / rollout.ChunkEpisodes)
	r.program.Trace(task, episode%rollout.ChunkEpisodes, func(done int, carry []float64) bool {
		take := func(n int) (part []float64) {
			part, carry = slices.Clone(carry[:n]), carry[n:]
			return part
		}
		return ctx.Err() == nil && (done == 0 || visit(Step{done - 1, take(r.spec.StateSize), take(r.spec.ObsSize), take(r.spec.ActionSize), take(len(r.spec.Signals))}))
	})
	return ctx.Err()
}
