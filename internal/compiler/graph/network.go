package graph

import (
	"cmp"
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Network applies a network to its inputs, as one node. Its weights lie in params from first on.
// They are the same for every lane, and to be compiled, params must be the function's first argument.
func Network(shape lane.Network, params Expr, first int, inputs Expr) Expr {
	switch err := cmp.Or(params.Err(), checkInputs(shape, inputs)); {
	case err != nil:
		return Fail(err)
	case first < 0 || first+shape.Weights() > params.Size():
		return failf("%d weights from %d on are not among %d params", shape.Weights(), first, params.Size())
	}
	return apply(&Operation{Kind: KindNetwork, Size: shape.Outputs, Network: shape, First: first}, params, inputs)
}

// FixedNetwork is Network on constant weights, in any function but a loop's turn. Equal calls run once.
func FixedNetwork(shape lane.Network, weights *lane.Table, inputs Expr) Expr {
	switch err := checkInputs(shape, inputs); {
	case err != nil:
		return Fail(err)
	case len(weights.Values) != shape.Weights():
		return failf("a network of %d weights was given %d", shape.Weights(), len(weights.Values))
	}
	return apply(&Operation{Kind: KindNetwork, Size: shape.Outputs, Network: shape, Table: weights}, inputs)
}

func checkInputs(shape lane.Network, inputs Expr) error {
	if inputs.Err() == nil && (inputs.Size() != shape.Inputs || shape.Inputs < 1 || shape.Outputs < 1) {
		return failf("a network from %d inputs to %d outputs was given %s", shape.Inputs, shape.Outputs, Describe(inputs)).Err()
	}
	return inputs.Err()
}

// evaluateNetwork serves constants, which have one lane. A Machine multiplies matrices instead.
func evaluateNetwork[T float32 | float64](o *op, operands [][]T, out []T) {
	pass := o.Network.NewPass()
	copy(pass.Inputs, Convert[float64](operands[len(operands)-1]))
	if o.Table != nil {
		pass.Forward(o.Table.Values)
	} else {
		pass.Forward(Convert[float64](operands[0][o.First:][:o.Network.Weights()]))
	}
	copy(out, Convert[T](pass.Outputs))
}

// Convert copies numbers into another precision.
func Convert[To, From float32 | float64](values []From) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = To(value)
	}
	return converted
}

// Lookup reads a table at each place, which is rounded down and held at the ends. NaN gives NaN.
func Lookup(table *lane.Table, places Expr) Expr {
	read := apply(&Operation{Kind: KindLookup, Size: places.Size(), Table: table}, places)
	return places.Equal(places).Select(Reshape(read, places.cols), math.NaN())
}

// WithSlope has x's value, and the derivative of like.
func WithSlope(x, like any) Expr { return Map(lane.Slope, x, like) }

// Detach has x's value, and no derivative.
func Detach(x Expr) Expr { return WithSlope(x, 0) }

// OneWay is x. On the way back it drops an adjoint whose sign is opposite to side's: so descent
// lowers x, and never raises it, where side is positive.
func OneWay(x, side Expr) Expr { return Map(lane.OneWay, x, side) }
