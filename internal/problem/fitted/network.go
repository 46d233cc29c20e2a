package fitted

import (
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// Apply puts inputs in a network's own units, and the outputs that run makes of those in the plant's.
func (n *Network) Apply(inputs graph.Expr, run func(scaled graph.Expr) graph.Expr) graph.Expr {
	scaled := inputs.Clip(Wide(n.Low), Wide(n.High)).Sub(Wide(n.Centre)).Div(Wide(n.Spread))
	return run(graph.Concat(scaled, graph.Vector(1))).Mul(Wide(n.Units))
}
