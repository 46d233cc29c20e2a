package grid

import (
	"context"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
)

// visit is a policy at one step of an episode. base is what it adds to its network's outputs.
type visit struct {
	t                             int
	state, action, features, base []float64
}

// visits takes one step from each of some episodes. Early steps come up more often, since a plant mostly settles later.
func (s *stepper) visits(ctx context.Context, c lab.Candidate, episodes int) (visits []visit, err error) {
	law, err := s.lab.Law(c)
	if err != nil {
		return nil, err
	}
	loop, err := rollout.OfLaw(s.Spec, law)
	if err != nil {
		return nil, err
	}
	width := 1 + s.size + 2*s.ActionSize + loop.Features
	kernel, err := rollout.Load(ctx, s.lab.On(), engine.Scan{
		Params: loop.PolicyParams(), StepDraws: s.Noise.Draws, StartDraws: s.Init.Draws,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			kept := in.Index.Add(0.5).Div(episodes).Square().Mul(s.Horizon).Floor().Min(s.Horizon - 1)
			return graph.Concat(kept, graph.Zeros(width-1+len(s.chances)), loop.StateAt(s.Init.Call(in.Uniforms, in.Normals)).Pack()), kept.Add(1)
		},
		Step: func(in engine.Inputs) graph.Expr {
			carry := graph.Read(in.Carry)
			kept, flags, now := carry.Take(1), carry.Skip(width-1).Take(len(s.chances)), loop.UnpackState(carry)
			m := loop.Decide(in.Params, now, in.Index, in.Uniforms, in.Normals)
			state, _ := s.arrive(now.X, in.Index, flags, graph.Concat(in.Uniforms, in.Normals))
			base, moved := graph.Zeros(s.ActionSize), s.Move(now.X, m.Action, m.Noise, in.Index, nil)
			if law.Base != nil {
				base = graph.Raise(law.Base, m.Obs.Slice(0, law.Base.Ports[0]))
			}
			next := []graph.Expr{kept, state, m.Action, base, m.Features}
			for k, i := range s.chances {
				next = append(next, flags.At(k).Max(model.Truth(moved.Scores.At(i))))
			}
			return in.Index.LessEq(kept).Select(graph.Concat(append(next, loop.Arrive(m, moved.X).Pack())...), in.Carry)
		},
		Finish: func(in engine.Inputs) engine.Row {
			return engine.Row{Stats: graph.Vector(), Columns: []graph.Expr{in.Carry.Slice(0, width)}}
		},
	})
	steps := episodes * (s.Horizon/3 + 1)
	if err == nil {
		err = s.pay(steps, buildEffort+float64(steps)*s.lab.StepEffort(c.Shape)+float64(numberEffort*width*episodes))
	}
	if err != nil {
		return nil, err
	}
	result, err := rollout.RunOne(ctx, kernel, engine.Task{Stream: s.lab.Fresh(), Lanes: episodes, Params: law.Weights, Rows: true})
	for row := range slices.Chunk(result.Rows, width) {
		if rest := row[1+s.size:]; optim.Finite(row) {
			visits = append(visits, visit{int(row[0]), row[1:][:s.size], rest[:s.ActionSize], rest[2*s.ActionSize:], rest[s.ActionSize:][:s.ActionSize]})
		}
	}
	if err == nil && visits == nil {
		err = errBeyond
	}
	return visits, err
}

// buildEffort is about that of making a scan's program.
const buildEffort = 0.003 * lab.Second
