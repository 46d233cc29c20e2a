package lower_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

func TestTangentsMatchCentralDifferences(t *testing.T) {
	type expr = graph.Expr
	for name, body := range map[string]func(x, y expr) expr{
		"functions": func(x, y expr) expr {
			return x.Sin().Mul(y.Exp()).Div(x.Square().Add(1).Sqrt()).Pow(2).Add(x.Atan2(y)).Tanh()
		},
		"choices": func(x, y expr) expr { return x.Greater(0).Select(x.Log(), x.Abs().Max(y)).Min(1) },
		"a loop": func(x, y expr) expr {
			return graph.Iterate(9, x, y, func(x, y expr) expr { return x.Mul(y).Cos().Add(x.Sum().Div(9)) })
		},
		"a loop that stops": func(x, y expr) expr {
			return graph.Until(50, graph.Concat(graph.Vector(0), x.Abs()), y, func(s, y expr) expr {
				return graph.Concat(s.At(1).Greater(3), s.Slice(1, 4).Mul(y.Square().Add(1.2)))
			})
		},
	} {
		f, r := define(t, body), rand.New(rand.NewPCG(1, 2))
		program, err := lower.Tangents(f, 2)
		if err != nil {
			t.Fatal(name, err)
		}
		draw := func() []float64 { return []float64{r.NormFloat64(), r.NormFloat64(), r.NormFloat64(), r.NormFloat64()} }
		at := func(point []float64) []float64 {
			values := make([]float64, f.Size())
			lane.NewEvaluator(lowered(t, body)).Eval(values, point[:3], nil, point[3:])
			return values
		}
		for range 5 {
			const h = 1e-6
			point, directions, got := draw(), [][]float64{draw(), draw()}, make([]float64, 3*f.Size())
			lane.NewEvaluator(program).Eval(got, point[:3], nil, point[3:], directions[0], directions[1])
			want := at(point)
			for _, d := range directions {
				ahead, behind := at(floats.AddScaledTo(draw(), point, h, d)), at(floats.AddScaledTo(draw(), point, -h, d))
				want = append(want, floats.ScaleTo(ahead, 0.5/h, floats.SubTo(ahead, ahead, behind))...)
			}
			if !floats.EqualApprox(got, want, 1e-6) || math.IsNaN(floats.Sum(got)) {
				t.Errorf("%s: got %v, want %v", name, got, want)
			}
		}
	}
}
