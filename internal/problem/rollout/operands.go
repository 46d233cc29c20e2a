package rollout

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Round rounds a float64 to so many significant bits, with ties to even (Veltkamp's split). The
// product is exact, so fusing it changes nothing.
func Round(x graph.Expr, bits int) graph.Expr {
	c := x.Add(x.Mul(math.Ldexp(1, 53-bits)))
	return x.Abs().Less(0x1p128).Select(c.Sub(c.Sub(x)), x.Mul(0x1p1023))
}

// multiplyRounded runs the network a layer at a time, so that it can round what each product reads.
func (l *Loop) multiplyRounded(params, inputs graph.Expr) graph.Expr {
	product := func(layer lane.Layer, x ...graph.Expr) graph.Expr {
		return graph.Network(lane.Network{Inputs: layer.Stride, Outputs: layer.Rows}, params, layer.First, graph.Concat(x...))
	}
	units := []graph.Expr{Round(inputs, l.operandBits)}
	for i, layer := range l.Network.Layers() {
		sums := product(layer, units[i], graph.Vector(1)) // the 1 meets the bias
		slope := sums.Clip(0, 1)
		units = append(units, Round(slope.Mul(sums.Sub(slope.Mul(0.5))), l.operandBits))
	}
	return product(l.Network.Last(), units...)
}
