package integrate

import (
	"math"
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

func TestRootsAndTheirSlopes(t *testing.T) {
	nan := math.NaN()
	for name, c := range map[string]struct {
		zero                      func(z, u graph.Expr) graph.Expr
		guess, u, wantZ, wantRise float64
	}{
		"a cubic":                      {func(z, u graph.Expr) graph.Expr { return z.Add(z.Mul(z).Mul(z)).Sub(u) }, 0, 10, 2, 1.0 / 13},
		"the guess itself":             {func(z, u graph.Expr) graph.Expr { return z.Exp().Sub(u) }, 0, 1, 0, 1},
		"full steps that overshoot":    {func(z, u graph.Expr) graph.Expr { return z.Sub(u).Atan2(1) }, 0, 30, 30, 1},
		"a step out of the domain":     {func(z, u graph.Expr) graph.Expr { return z.Log().Sub(u) }, 1, -9, math.Exp(-9), math.Exp(-9)},
		"a tiny root":                  {func(z, u graph.Expr) graph.Expr { return z.Square().Sub(u) }, 1, 1e-20, 1e-10, 5e9},
		"the root nearer the guess":    {func(z, u graph.Expr) graph.Expr { return z.Square().Sub(u) }, -1, 9, -3, -1.0 / 6},
		"a guess with no slope":        {func(z, u graph.Expr) graph.Expr { return z.Mul(z.Abs()).Sub(u) }, 0, -9, -3, 1.0 / 6},
		"no root":                      {func(z, u graph.Expr) graph.Expr { return z.Square().Sub(u) }, 1, -1e-3, nan, nan},
		"a residual that only shrinks": {func(z, u graph.Expr) graph.Expr { return z.Exp().Mul(u) }, 1, 1, nan, nan},
		"a jump across zero":           {func(z, u graph.Expr) graph.Expr { return z.Add(z.Sign()).Sub(u) }, 1, 0.5, nan, nan},
	} {
		zero := must(graph.Sketch(func(args ...graph.Expr) graph.Expr { return c.zero(args[0], args[1]) }, 1, 1))
		root := sketch(1, func(u graph.Expr) graph.Expr { return Root(zero, graph.Of(c.guess), u) })
		z, rise := evaluate(must(lower.Func(root)), []float64{c.u}, []float64{0})[0], evaluate(must(lower.Jacobian(root)), []float64{c.u}, []float64{0})[0]
		if math.IsNaN(c.wantZ) && math.IsNaN(z) {
			continue
		}
		if !(math.Abs(z-c.wantZ) <= 1e-9*math.Abs(c.wantZ) && math.Abs(rise/c.wantRise-1) < 1e-4) {
			t.Errorf("%s: the root is %v with a slope of %v, want %v and %v", name, z, rise, c.wantZ, c.wantRise)
		}
	}
}
