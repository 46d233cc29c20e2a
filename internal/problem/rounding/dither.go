package rounding

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// ditheredBand is how near 0, 1/2 or 1 a draw is dithered. A rare event lies at an end of a range, or at
// its centre. Elsewhere the grid costs a chance under 0.03% of itself, and a seed keeps its values.
const ditheredBand = 0x1p-12

// Dithered spreads uniform draws of a float64 scan over their cells. The streams' uniforms are the
// midpoints of 2^23 cells, so that without it a chance under 6e-8 a step would never come up. The place
// in the cell follows a Weyl sequence over lanes and steps, which owes nothing to the draws.
func Dithered(scan engine.Scan) engine.Scan {
	if scan.StartDraws.Uniforms+scan.StepDraws.Uniforms == 0 {
		return scan
	}
	advance := func(place graph.Expr) graph.Expr { return place.Add(math.Sqrt2).Mod(1) }
	spread := func(in engine.Inputs, place graph.Expr) engine.Inputs {
		if in.Uniforms.Size() > 0 {
			fromEdge := in.Uniforms.Sub(0.5).Abs().Sub(0.25).Abs()
			in.Uniforms = in.Uniforms.Add(fromEdge.Greater(0.25 - ditheredBand).Mul(place.Sub(0.5).Mul(0x1p-23)))
		}
		return in
	}
	split := func(in engine.Inputs) (engine.Inputs, graph.Expr) {
		carry := graph.Read(in.Carry)
		in.Carry = carry.Take(in.Carry.Size() - 1)
		return in, carry.Take(1)
	}
	fine := scan
	fine.Start = func(in engine.Inputs) (graph.Expr, graph.Expr) {
		place := in.Index.Add(0.5).Mul(math.Phi).Mod(1)
		carry, steps := scan.Start(spread(in, place))
		return graph.Concat(carry, advance(place)), steps
	}
	fine.Step = func(in engine.Inputs) graph.Expr {
		in, place := split(in)
		return graph.Concat(scan.Step(spread(in, place)), advance(place))
	}
	fine.Finish = func(in engine.Inputs) engine.Row {
		in, _ = split(in)
		return scan.Finish(in)
	}
	return fine
}
