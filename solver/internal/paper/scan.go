package paper

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// sampleScan draws (s, a) from ν, takes that action, and then follows the policy to estimate Q.
// Its params are the policy's, each signal's weight, and τ/2. Its one stat is 1 for a rollout
// that diverged.
type sampleScan struct {
	*rollout.Loop
	// randomHorizon stops after each step with the chance 1 − √γ, and weighs step t by γ^(t/2).
	randomHorizon bool
	// products reduces the samples to ΦᵀΦ, ΦᵀQ and ΨᵀΨ. Without it, the columns are z and Q.
	products bool
}

// sampleLane is the carry. The first step is part of the start, so step t runs at index t − 1.
type sampleLane struct {
	episode rollout.Episode
	effort  graph.Expr // the weighted sum of ‖a‖² after the first step
	decay   graph.Expr
	z       graph.Expr
	steps   graph.Expr
}

func (c sampleLane) pack() graph.Expr {
	return graph.Concat(c.episode.Pack(), c.effort, c.decay, c.z, c.steps)
}

func (s sampleScan) unpack(carry graph.Expr) sampleLane {
	c := graph.Read(carry)
	return sampleLane{s.Unpack(c), c.Take(1), c.Take(1), c.Take(s.Features + s.ActionSize), c.Take(1)}
}

func (s sampleScan) factor() float64 {
	if s.randomHorizon {
		return math.Sqrt(s.Discount)
	}
	return s.Discount
}

func (s sampleScan) scan() engine.Scan {
	draws := engine.Draws{Uniforms: s.Sample.Uniforms + s.Noise.Uniforms + 1, Normals: s.Sample.Normals + s.Noise.Normals}
	return engine.Scan{
		Params: s.PolicyParams() + len(s.Signals) + 1, StartDraws: draws, StepDraws: s.Noise.Draws,
		Start: s.start, Step: s.step, Finish: s.finish,
	}
}

func (s sampleScan) start(in engine.Inputs) (carry, steps graph.Expr) {
	uniforms, normals, zero := graph.Read(in.Uniforms), graph.Read(in.Normals), graph.Vector(0)
	drawn := graph.Read(s.Sample.Call(uniforms.Take(s.Sample.Uniforms), normals.Take(s.Sample.Normals)))
	episode := s.Begin(drawn.Take(s.FullSize))
	move := s.Decide(in.Params, episode.State, zero, uniforms.Take(s.Noise.Uniforms), normals.Take(s.Noise.Normals)).Wanting(drawn.Take(s.ActionSize))
	if steps = graph.Of(s.Horizon - 1); s.randomHorizon {
		steps = steps.Min(uniforms.Take(1).Log().Div(math.Log(s.factor())).Floor().Max(0))
	}
	episode = s.Advance(episode, move, zero, graph.Vector(1))
	return sampleLane{episode, zero, graph.Vector(s.factor()), graph.Concat(move.Features, move.Action), steps}.pack(), steps
}

func (s sampleScan) step(in engine.Inputs) graph.Expr {
	c, t := s.unpack(in.Carry), in.Index.Add(1)
	move := s.Decide(in.Params, c.episode.State, t, in.Uniforms, in.Normals)
	var weight graph.Expr
	weight, c.decay = s.Decay(s.factor(), c.decay, t)
	c.episode = s.Advance(c.episode, move, t, weight)
	c.effort = c.effort.Add(move.Action.Square().Sum().Mul(weight))
	if s.randomHorizon {
		return in.Index.Less(c.steps).Select(c.pack(), in.Carry)
	}
	return c.pack()
}

func (s sampleScan) finish(in engine.Inputs) engine.Row {
	c, params := s.unpack(in.Carry), graph.Read(in.Params)
	params.Take(s.PolicyParams())
	values, diverged := s.End(c.episode)
	q := values.Dot(params.Take(len(s.Signals))).Sub(c.effort.Mul(params.Take(1)))
	if !s.products {
		return engine.Row{Stats: diverged, Columns: []graph.Expr{c.z, q}}
	}
	ones := make([]float64, c.z.Size())
	for i := range ones {
		ones[i] = 1
	}
	scales := make([]float64, monomialCount(len(ones)))
	monomials(scales, ones)
	left, right := graph.Pairs(c.z)
	return engine.Row{
		Stats: diverged, Columns: []graph.Expr{left.Mul(right).Mul(scales), q, c.z.Slice(0, s.Features)},
		Products: [][2]int{{0, 0}, {0, 1}, {2, 2}},
	}
}
