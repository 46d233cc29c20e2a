package integrate

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

func TestABandHoldsEveryValueAlongIt(t *testing.T) {
	type pair = func(a, b graph.Expr) graph.Expr
	table := &lane.Table{Values: []float64{3, -1, 4, 1, -5}}
	random := rand.New(rand.NewPCG(1, 9))
	for name, f := range map[string]pair{
		"product":  func(a, b graph.Expr) graph.Expr { return a.Mul(b).Sub(a) },
		"quotient": func(a, b graph.Expr) graph.Expr { return a.Div(b) },
		"abs":      func(a, b graph.Expr) graph.Expr { return a.Add(b).Abs() },
		"min":      func(a, b graph.Expr) graph.Expr { return a.Min(b) },
		"max":      func(a, b graph.Expr) graph.Expr { return a.Max(b) },
		"exp":      func(a, b graph.Expr) graph.Expr { return a.Exp().Sub(b) },
		"sqrt":     func(a, b graph.Expr) graph.Expr { return a.Sqrt().Sub(b) },
		"log":      func(a, b graph.Expr) graph.Expr { return a.Square().Add(0.1).Log().Sub(b) },
		"power":    func(a, b graph.Expr) graph.Expr { return a.Abs().Add(0.1).Pow(b).Add(b.Abs().Pow(1.7)) },
		"sin":      func(a, b graph.Expr) graph.Expr { return a.Mul(3).Sin().Sub(b) },
		"cos":      func(a, b graph.Expr) graph.Expr { return a.Mul(3).Cos().Sub(b) },
		"tanh":     func(a, b graph.Expr) graph.Expr { return a.Tanh().Sub(b) },
		"floor":    func(a, b graph.Expr) graph.Expr { return a.Floor().Sub(b) },
		"less":     func(a, b graph.Expr) graph.Expr { return a.Less(b) },
		"equal":    func(a, b graph.Expr) graph.Expr { return a.Floor().Equal(b.Floor()) },
		"select":   func(a, b graph.Expr) graph.Expr { return a.Less(0).Select(b, a) },
		"atan2":    func(a, b graph.Expr) graph.Expr { return a.Atan2(b) },
		"lookup":   func(a, b graph.Expr) graph.Expr { return graph.Lookup(table, a.Add(2)).Sub(b) },
	} {
		both := must(lower.Func(sketch(2, func(y graph.Expr) graph.Expr {
			value := f(y.At(0), y.At(1))
			return graph.Concat(value, value.Neg())
		})))
		bounds := must(lower.Func(sketch(6, func(b graph.Expr) graph.Expr {
			outputs := enclose(both, band{b.Slice(0, 2), b.Slice(2, 4), b.Slice(4, 6)}, graph.Of(0)).outputs
			return graph.Concat(outputs[0].high(), outputs[1].high())
		})))
		tight := 0
		for range 300 {
			size := math.Pow(10, -3*random.Float64())
			b := []float64{random.NormFloat64(), random.NormFloat64(), size * random.NormFloat64(), size * random.NormFloat64(), size * size * random.Float64(), size * size * random.Float64()}
			uppers := evaluate(bounds, b, []float64{0})
			if uppers[0]+uppers[1] < 30*size {
				tight++
			}
			for s := -1.0; s <= 1; s += 0.125 {
				y := []float64{b[0] + s*b[2] + b[4]*(2*random.Float64()-1), b[1] + s*b[3] + b[5]*(2*random.Float64()-1)}
				for i, value := range evaluate(both, y, []float64{0}) {
					if !math.IsNaN(value) && !(value <= uppers[i]+1e-9*(1+math.Abs(value))) {
						t.Fatalf("%s: it is %v at %v, past the bound %v of the band %v", name, value, y, uppers[i], b)
					}
				}
			}
		}
		if tight < 200 {
			t.Errorf("%s: only %d of 300 bands narrow with the substep", name, tight)
		}
	}
}
