package lab

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// MostScattered bounds the weights of a policy that each lane may have its own of.
const MostScattered = 512

// Cloud is a normal distribution of linear policies: Centre, plus the weights that the step Root × normals stands for.
type Cloud struct {
	Centre Candidate
	// Root is square, and nil past optim.WidestShape weights.
	Root []float64
	// A step is in the outputs' Units, on the features less their Means and over their Spreads. The constant feature,
	// if there is one, takes the Means up, and has a 1 in Constant.
	Units, Means, Spreads, Constant []float64
}

// Weights is the change of the weights that a step stands for.
func (c Cloud) Weights(step []float64) []float64 {
	weights, _ := graph.Values(weightsOf(graph.Of(step), graph.Of(c.Units), graph.Of(c.Means), graph.Of(c.Spreads), graph.Of(c.Constant)))
	return weights
}

func weightsOf(step, units, means, spreads, constant graph.Expr) graph.Expr {
	rows, steps := make([]graph.Expr, units.Size()), graph.Read(step)
	for i := range rows {
		row := steps.Take(means.Size()).Mul(units.At(i)).Div(spreads)
		rows[i] = row.Sub(constant.Mul(row.Dot(means)))
	}
	return graph.Concat(rows...)
}

// Flight is the episodes of some broods of a cloud, one brood after another, with a policy for each.
type Flight struct {
	// Normals made each policy.
	Normals [][]float64
	// Values has each signal's. Lost is the share of an episode's steps that were not taken, since it had blown up.
	Values [][]float64
	Lost, Lived []float64
	// Seen has each feature's mean and then its mean square, as the cloud scales it, over the episodes that did not blow up. It is nil if all did.
	Seen []float64
}

// Scatter gives each lane a policy of its own, and one episode of some length. Every brood has the same episodes and the
// same normals, which it multiplies by its own factors.
func (l *Lab) Scatter(ctx context.Context, c Cloud, lanes, length int, broods ...[]float64) (flight Flight, err error) {
	f, stream := l.family(c.Centre.Shape), l.Fresh()
	results, err := l.run(ctx, f, Scattering, vec.Each(broods, func(factors []float64) engine.Task {
		return engine.Task{Stream: stream, Lanes: lanes, Rows: true, Params: slices.Concat(l.params(c.Centre), c.Means, c.Spreads, c.Constant, c.Units, c.Root, factors, vec.One(float64(length)))}
	}))
	if err != nil {
		return flight, err
	}
	rows, signals := slices.Concat(vec.Each(results, func(r engine.Result) []float64 { return r.Rows })...), len(f.Signals)
	for signal := range signals {
		flight.Values = append(flight.Values, Column(rows, lanes*len(broods), signal))
	}
	flight.Lost = Column(rows, lanes*len(broods), signals)
	flight.Lived = Column(rows, lanes*len(broods), signals+1+2*f.Features)
	sums := make([]float64, 2*f.Features+1)
	for row := range slices.Chunk(rows, signals+1+len(sums)) {
		if row[signals] == 0 && optim.Finite(row) {
			floats.Add(sums, row[signals+1:])
		}
	}
	if lived := sums[len(sums)-1]; lived > 0 {
		flight.Seen = vec.Scaled(1/lived, sums[:len(sums)-1])
	}
	normals := make([][]float64, lanes)
	for lane := range normals {
		normals[lane] = make([]float64, f.Network.Weights())
		stream.Fill(normals[lane], philox.StartNormal, uint32(lane), int64(f.Init.Normals))
	}
	for _, factors := range broods {
		for _, z := range normals {
			flight.Normals = append(flight.Normals, floats.MulTo(make([]float64, len(z)), z, factors))
		}
	}
	return flight, nil
}

// scatterScan keeps each lane's weights in its carry, so it runs as any scan does. Its row holds the signals' values,
// the share of the steps that were lost, the sums of the scaled features and of their squares, and the steps taken.
func (p practice) scatterScan() engine.Scan {
	weights, features, root := p.Network.Weights(), p.Features, 0
	if weights <= optim.WidestShape {
		root = weights * weights
	}
	const ended, blown = 1, 2
	return engine.Scan{
		Params: p.PolicyParams() + 3*features + p.Deciding() + root + weights + 1, Ends: true,
		StartDraws: engine.Draws{Uniforms: p.Init.Uniforms, Normals: p.Init.Normals + weights}, StepDraws: p.Noise.Draws,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			params, normals := graph.Read(in.Params), graph.Read(in.Normals)
			e, centre := p.Begin(p.Init.Call(in.Uniforms, normals.Take(p.Init.Normals))), params.Take(weights)
			means, spreads, constant := params.Skip(p.PolicyParams()-weights).Take(features), params.Take(features), params.Take(features)
			units, shape, step := params.Take(p.Deciding()), params.Take(root), normals.Take(weights).Mul(params.Take(weights))
			if root > 0 {
				step = graph.Reshape(shape, weights).Dot(step)
			}
			return graph.Concat(graph.Vector(0, 0, 1), graph.Zeros(2*features), e.Pack(), centre.Add(weightsOf(step, units, means, spreads, constant))), params.Take(1)
		},
		Step: func(in engine.Inputs) graph.Expr {
			carry, params := graph.Read(in.Carry), graph.Read(in.Params).Skip(weights)
			over, before, sums := carry.Take(1), carry.Skip(1).Take(1), carry.Take(2*features)
			e, own := p.Unpack(carry), carry.Take(weights)
			discount, next := p.Decay(p.Discount, before, in.Index)
			m := p.Decide(graph.Concat(own, params.Take(p.PolicyParams()-weights)), e.State, in.Index, in.Uniforms, in.Normals)
			seen := m.Features.Sub(params.Take(features)).Div(params.Take(features))
			e = p.Advance(e, m, in.Index, discount)
			fate := e.X.Abs().Sum().Less(vec.Huge).Select(p.Ended(e.X).Mul(ended), blown)
			return over.Select(in.Carry, graph.Concat(fate, in.Index.Add(1), next, sums.Add(graph.Concat(seen, seen.Square())), e.Pack(), own))
		},
		Finish: func(in engine.Inputs) engine.Row {
			carry, length := graph.Read(in.Carry), in.Params.At(-1)
			fate, lived, sums := carry.Take(1), carry.Take(1), carry.Skip(1).Take(2*features)
			values, diverged := p.End(p.Unpack(carry))
			return engine.Row{Stats: graph.Vector(), Columns: []graph.Expr{values, fate.Equal(blown).Or(diverged).Mul(length.Sub(lived).Add(1)).Div(length), sums, lived}}
		},
	}
}

// longestLives is the mean length of a scattered task's episodes, where each counts as the longest in its tile.
func longestLives(rows []float64, lanes int) (steps int) {
	for tile := range slices.Chunk(Column(rows, lanes, len(rows)/lanes-1), FewLanes) {
		steps += len(tile) * int(slices.Max(tile))
	}
	return steps / lanes
}
