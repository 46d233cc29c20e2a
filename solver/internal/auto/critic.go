package auto

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// saturatedWeight is what a state counts for in the metric while the bounds hide every change of its action.
const saturatedWeight = 0.02

// paired is a lane of the critic's scan: three copies of one episode on the same noise. At the kept
// step one copy's action is moved by +σδ and another's by -σδ, so the state's own value and most
// of the noise cancel in their differences.
type paired struct {
	copies                           [3]rollout.Episode // unmoved, up, down
	discount, kept, chance, δ, shift graph.Expr
	seen                             graph.Expr // the observation at the kept step
}

func (l paired) pack() graph.Expr {
	return graph.Concat(l.copies[0].Pack(), l.copies[1].Pack(), l.copies[2].Pack(), l.discount, l.kept, l.chance, l.δ, l.shift, l.seen)
}

func (p *plant) unpackPaired(carry graph.Expr) paired {
	c := graph.Read(carry)
	return paired{
		[3]rollout.Episode{p.Unpack(c), p.Unpack(c), p.Unpack(c)},
		c.Take(1), c.Take(1), c.Take(1), c.Take(p.ActionSize), c.Take(p.ActionSize), c.Take(p.ObsSize),
	}
}

// criticScan takes, after the policy's params, 1/lanes, each action's σ, and each signal's weight
// in the Lagrangian.
func (p *plant) criticScan() engine.Scan {
	own := func(params graph.Expr) (perLane, σ, lagrangian graph.Expr) {
		c := graph.Read(params)
		c.Take(p.PolicyParams())
		return c.Take(1), c.Take(p.ActionSize), c.Take(len(p.Signals))
	}
	return engine.Scan{
		Params:     p.PolicyParams() + 1 + p.ActionSize + len(p.Signals),
		StartDraws: engine.Draws{Uniforms: p.Init.Uniforms + 1, Normals: p.Init.Normals + p.ActionSize},
		StepDraws:  p.Noise.Draws,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			perLane, σ, _ := own(in.Params)
			uniforms, normals := graph.Read(in.Uniforms), graph.Read(in.Normals)
			e := p.Begin(p.Init.Call(uniforms.Take(p.Init.Uniforms), normals.Take(p.Init.Normals)))
			kept, chance := p.KeptStep(in.Index.Add(uniforms.Take(1)).Mul(perLane).Min(1 - 1e-6))
			δ := normals.Take(p.ActionSize)
			return paired{[3]rollout.Episode{e, e, e}, graph.Vector(1), kept, chance, δ, δ.Mul(σ), graph.Zeros(p.ObsSize)}.pack(), graph.Of(p.Horizon)
		},
		Step: func(in engine.Inputs) graph.Expr {
			l := p.unpackPaired(in.Carry)
			var discount graph.Expr
			discount, l.discount = p.Decay(p.Discount, l.discount, in.Index)
			now := in.Index.Equal(l.kept)
			for i, side := range []float64{0, 1, -1} {
				move := p.Decide(in.Params, l.copies[i].State, in.Index, in.Uniforms, in.Normals)
				l.copies[i] = p.Advance(l.copies[i], move.Wanting(move.Wanted.Add(l.shift.Mul(now).Mul(side))), in.Index, discount)
				if side == 0 {
					l.seen = now.Select(move.Obs, l.seen)
				}
			}
			return l.pack()
		},
		Finish: func(in engine.Inputs) engine.Row {
			_, _, lagrangian := own(in.Params)
			return p.criticRow(p.unpackPaired(in.Carry), in.Params, lagrangian)
		},
	}
}

func (p *plant) criticRow(l paired, params, lagrangian graph.Expr) engine.Row {
	middle, lost0 := p.End(l.copies[0])
	up, lost1 := p.End(l.copies[1])
	down, lost2 := p.End(l.copies[2])
	sound := func(x graph.Expr) graph.Expr { return lost0.Add(lost1).Add(lost2).Select(0, x) }

	slope := sound(up.Sub(down).Mul(0.5).Div(l.chance))
	bend := sound(up.Sub(middle).Add(down.Sub(middle)).Dot(lagrangian).Div(l.chance))
	move := p.Respond(params, l.seen, l.copies[0].Memory)
	ψ, action := sound(move.Features), sound(move.Wanted)
	weight := move.Wanting(action.Add(l.shift)).Action.NotEqual(move.Wanting(action.Sub(l.shift)).Action).Mean().Add(saturatedWeight)
	return engine.Row{
		Stats:    graph.Concat(weight, bend, move.Wanting(action).Action, ψ),
		Columns:  []graph.Expr{ψ, ψ.Mul(weight), graph.Outer(slope, l.δ), l.δ, l.δ.Mul(bend)},
		Products: [][2]int{{0, 1}, {2, 0}, {3, 4}, {3, 3}},
	}
}

// critique is what one batch of paired rollouts says of a policy.
type critique struct {
	// gradients holds each signal's gradient in the weights, in the user's sign.
	gradients []*mat.Dense
	// curvature is the Lagrangian's Hessian in one step's action, in units of the action scales.
	curvature *mat.Dense
	// gram is E[ψψᵀ], mostly over states whose action is free to move.
	gram                      *mat.Dense
	featureVariance, actionSD []float64
}

// criticize returns two independent critiques, whose difference measures their noise.
func (s *search) criticize(ctx context.Context, c *climb, σ, lagrangian []float64) (halves [2]critique, err error) {
	p, lanes := s.plant(), c.CriticLanes/2
	if p.critic == nil {
		if p.critic, err = rollout.Load(ctx, s.backend, p.criticScan()); err != nil {
			return halves, err
		}
	}
	params := s.params(p, c.K, slices.Concat([]float64{1 / float64(lanes)}, σ, lagrangian)...)
	s.Critiques++
	results, err := p.critic.Run(ctx, []engine.Task{
		{Stream: s.stream(engine.PurposeCritic, 2*s.Critiques), Lanes: lanes, Params: params},
		{Stream: s.stream(engine.PurposeCritic, 2*s.Critiques+1), Lanes: lanes, Params: params},
	})
	for i, r := range results {
		halves[i] = s.readCritique(r, float64(lanes), σ)
		s.Steps += 3 * r.Steps
	}
	return halves, err
}

func (s *search) readCritique(r engine.Result, lanes float64, σ []float64) critique {
	actions, features := s.spec.ActionSize, s.plant().Features
	for _, values := range append(r.Products, r.Mean, r.Variance) {
		if !allFinite(values) { // an overflow; the stencil still finds a way
			clear(values)
		}
	}
	q := critique{gram: mat.NewDense(features, features, r.Products[0]), featureVariance: r.Variance[2+actions:]}
	q.gram.Scale(1/(lanes*max(r.Mean[0], saturatedWeight)), q.gram)
	for _, variance := range r.Variance[2 : 2+actions] {
		q.actionSD = append(q.actionSD, math.Sqrt(variance))
	}
	for sums := range slices.Chunk(r.Products[1], actions*features) {
		g := mat.NewDense(actions, features, sums)
		g.Apply(func(i, _ int, sum float64) float64 { return sum / (lanes * σ[i]) }, g)
		q.gradients = append(q.gradients, g)
	}
	// For normal δ, the covariance of δᵀHδ with δδᵀ is 2H.
	q.curvature = mat.NewDense(actions, actions, r.Products[2])
	q.curvature.Apply(func(i, j int, sum float64) float64 {
		return (sum - r.Mean[1]*r.Products[3][i*actions+j]) / (2 * lanes) * s.ActionScale[i] / σ[i] * s.ActionScale[j] / σ[j]
	}, q.curvature)
	return q
}
