package graph

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Network applies a network to its inputs, as one node. Its weights lie in params from first on.
// They are the same for every lane, and to be compiled, params must be the function's first argument.
func Network(shape lane.Network, params Expr, first int, inputs Expr) Expr {
	switch err := firstErr(params, inputs); {
	case err != nil:
		return Fail(err)
	case inputs.Size() != shape.Inputs || shape.Inputs < 1 || shape.Outputs < 1:
		return failf("a network from %d inputs to %d outputs was given %s", shape.Inputs, shape.Outputs, Describe(inputs))
	case first < 0 || first+shape.Weights() > params.Size():
		return failf("%d weights from %d on are not among %d params", shape.Weights(), first, params.Size())
	}
	return apply(&op{Operation: Operation{Kind: KindNetwork, Size: shape.Outputs, Network: shape, First: first}}, params, inputs)
}

func evaluateNetwork[T float32 | float64](o *op, lanes int, params, inputs, out []T) {
	weights, pass := make([]float64, o.Network.Weights()), o.Network.NewPass()
	for i := range weights {
		weights[i] = float64(params[(o.First+i)*lanes])
	}
	for column := range lanes {
		for i := range pass.Inputs {
			pass.Inputs[i] = float64(inputs[i*lanes+column])
		}
		pass.Forward(weights)
		for i, value := range pass.Outputs {
			out[i*lanes+column] = T(value)
		}
	}
}

// Lookup reads a table at each place, which is rounded down and held at the ends. NaN gives NaN.
func Lookup(table *lane.Table, places Expr) Expr {
	read := apply(&op{Operation: Operation{Kind: KindLookup, Size: places.Size(), Table: table}}, places)
	return places.Equal(places).Select(Reshape(read, places.cols), math.NaN())
}

// WithSlope has x's value, and the derivative of like.
func WithSlope(x, like any) Expr { return Map(lane.Slope, x, like) }

// Detach has x's value, and no derivative.
func Detach(x Expr) Expr { return WithSlope(x, 0) }

// OneWay is x. On the way back it drops an adjoint whose sign is opposite to side's: so descent
// lowers x, and never raises it, where side is positive.
func OneWay(x, side Expr) Expr { return Map(lane.OneWay, x, side) }
