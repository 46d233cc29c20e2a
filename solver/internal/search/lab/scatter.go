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

// Cloud is the linear policies around a Centre, and the coordinates of a step from it.
type Cloud struct {
	Centre Candidate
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

// Flight is some episodes, with a policy for each.
type Flight struct {
	// Normals made each lane's policy.
	Normals [][]float64
	// Values has what each lane adds to each signal. Lost is the share of a lane's steps that were not taken, since it had blown up.
	Values [][]float64
	Lost   []float64
	// Seen has each feature's mean and then its mean square, as the cloud scales it, over the episodes that did not blow up. It is nil if all did.
	Seen []float64
}

// Scatter gives each lane one episode, and a policy whose step from the cloud's centre is an offspring of an evolution at the origin.
func (l *Lab) Scatter(ctx context.Context, c Cloud, e optim.Evolution, lanes int) (flight Flight, err error) {
	f := l.family(c.Centre.Shape)
	task := engine.Task{Stream: l.Fresh(), Lanes: lanes, Rows: true, Params: slices.Concat(l.params(c.Centre), c.Means, c.Spreads, c.Constant, c.Units, e.Root, vec.One(e.Size))}
	task.Seed += uint64(l.branch) << 32 // searchers that run together would otherwise try the same policies
	results, err := l.run(ctx, f, Scattering, []engine.Task{task})
	if err != nil {
		return flight, err
	}
	rows, signals, sums := results[0].Rows, len(f.Signals), make([]float64, 2*f.Features+1)
	for signal := range signals {
		flight.Values = append(flight.Values, f.counted(rows, lanes, signal))
	}
	flight.Lost = column(rows, lanes, signals)
	for lane, row := range slices.Collect(slices.Chunk(rows, len(rows)/lanes)) {
		if row[signals] == 0 && optim.Finite(row) {
			floats.Add(sums, row[signals+1:])
		}
		flight.Normals = append(flight.Normals, make([]float64, len(c.Centre.Weights)))
		task.Fill(flight.Normals[lane], philox.StartNormal, uint32(lane), int64(f.Init.Normals))
	}
	if lived := sums[len(sums)-1]; lived > 0 {
		flight.Seen = vec.Scaled(1/lived, sums[:len(sums)-1])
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
		Params: p.PolicyParams() + 3*features + p.Deciding() + root + 1, Ends: true,
		StartDraws: engine.Draws{Uniforms: p.Init.Uniforms, Normals: p.Init.Normals + weights}, StepDraws: p.Noise.Draws,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			params, normals := graph.Read(in.Params), graph.Read(in.Normals)
			e, centre := p.Begin(p.Init.Call(in.Uniforms, normals.Take(p.Init.Normals))), params.Take(weights)
			means, spreads, constant := params.Skip(p.PolicyParams()-weights).Take(features), params.Take(features), params.Take(features)
			units, shape, step := params.Take(p.Deciding()), params.Take(root), normals.Take(weights).Mul(params.Take(1))
			if root > 0 {
				step = graph.Reshape(shape, weights).Dot(step)
			}
			return graph.Concat(graph.Vector(0, 0, 1), graph.Zeros(2*features), e.Pack(), centre.Add(weightsOf(step, units, means, spreads, constant))), graph.Of(p.Horizon)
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
			carry := graph.Read(in.Carry)
			fate, lived, sums := carry.Take(1), carry.Take(1), carry.Skip(1).Take(2*features)
			values, diverged := p.End(p.Unpack(carry))
			return engine.Row{Stats: graph.Vector(), Columns: []graph.Expr{values, fate.Equal(blown).Or(diverged).Mul(graph.Of(p.Horizon + 1).Sub(lived)).Div(p.Horizon), sums, lived}}
		},
	}
}

// longestLife is the steps of a scattered task's longest episode, for which its tile runs.
func longestLife(rows []float64, lanes int) int {
	return int(slices.Max(column(rows, lanes, len(rows)/lanes-1)))
}
