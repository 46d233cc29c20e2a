package lower_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/fault"
)

func define(t *testing.T, body func(x, y graph.Expr) graph.Expr) *graph.Func {
	t.Helper()
	f, err := graph.Define(func(args ...graph.Expr) graph.Expr { return body(args[0], args[2]) }, 3, 0, 1)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func lowered(t *testing.T, body func(x, y graph.Expr) graph.Expr) *lane.Program {
	t.Helper()
	p, err := lower.Func(define(t, body))
	if err == nil {
		err = p.Verify()
	}
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestLoweredGraphsGiveKnownAnswers(t *testing.T) {
	type expr = graph.Expr
	matrix := [][]float64{{1, 0, -1}, {2, 3, 0.5}}
	for name, c := range map[string]struct { // at x = (3, -4, 12) and y = 2
		body func(x, y expr) expr
		want []float64
	}{
		"argument":   {func(x, _ expr) expr { return x }, []float64{3, -4, 12}},
		"constant":   {func(_, _ expr) expr { return graph.Vector(1, 1) }, []float64{1, 1}},
		"nothing":    {func(_, _ expr) expr { return graph.Vector() }, nil},
		"broadcast":  {func(x, y expr) expr { return y.Sub(x).Div(y) }, []float64{-0.5, 3, -5}},
		"gather":     {func(x, y expr) expr { return graph.Concat(x.At(-1), y, x.Slice(0, 2), y) }, []float64{12, 2, 3, -4, 2}},
		"reductions": {func(x, _ expr) expr { return graph.Concat(x.Sum(), x.Norm(), x.Least(), x.Greatest()) }, []float64{11, 13, -4, 12}},
		"matrix":     {func(x, _ expr) expr { return graph.Of(matrix).Dot(x) }, []float64{-9, 0}},
		"transposed": {func(x, _ expr) expr { return graph.Of(matrix).Transpose().Dot(x.Slice(0, 2)) }, []float64{-5, -12, -5}},
		"outer":      {func(x, y expr) expr { return graph.Outer(x.Slice(0, 2), graph.Concat(y, x.At(2))) }, []float64{6, 36, -8, -48}},
		"powers": {func(x, y expr) expr {
			return graph.Concat(x.At(1).Pow(3), x.At(1).Pow(-2), x.At(1).Pow(y), y.Pow(0.5), y.Pow(0))
		}, []float64{-64, 0.0625, 16, math.Sqrt2, 1}},
		"mod and sign": {func(x, _ expr) expr { return graph.Concat(x.Mod(5), x.Mod(-5), x.Sign()) }, []float64{3, 1, 2, -2, -4, -3, 1, -1, 1}},
		"untaken NaN":  {func(x, y expr) expr { return x.Greater(0).Select(x.Mul(3).Sqrt(), y) }, []float64{3, 2, 6}},
		"functions": {func(x, y expr) expr {
			return graph.Concat(y.Log().Exp(), y.Sin().Atan2(y.Cos()), y.Log().Tanh(), y.Mul(math.Pi/8).Tan(), x.Div(5).Floor())
		}, []float64{2, 2, 0.6, 1, 0, -1, 2}},
		"order of a sum": {func(_, y expr) expr { return graph.Concat(y.Mul(1e17), y, y.Mul(-1e17), y).Sum() }, []float64{2}},
	} {
		p := lowered(t, c.body)
		got := make([]float64, len(p.Outputs))
		lane.NewEvaluator(p).Eval(got, []float64{3, -4, 12}, nil, []float64{2})
		if !floats.EqualApprox(got, c.want, 1e-14) || !slices.Equal(p.Ports, []int{3, 0, 1}) {
			t.Errorf("%s: got %v from the ports %v, want %v", name, got, p.Ports, c.want)
		}
	}
}

func TestLoweringDropsZerosRepeatsAndUnusedElements(t *testing.T) {
	p := lowered(t, func(x, y graph.Expr) graph.Expr {
		picked := graph.Of([][]float64{{0, 1, 0}, {1, 1, 1}}).Dot(x).At(0)
		return picked.Mul(y).Add(y.Mul(picked))
	})
	var ops []lane.Op
	for _, in := range p.Code {
		ops = append(ops, in.Op)
	}
	if want := []lane.Op{lane.Input, lane.Input, lane.Mul, lane.Add}; !slices.Equal(ops, want) {
		t.Errorf("got %v, want %v", ops, want)
	}
}

func TestLoweringRefusesWhatItCannotCompile(t *testing.T) {
	f := define(t, func(x, y graph.Expr) graph.Expr { return x.Sin().Mul(y) })
	if _, err := lower.FuncWithin(f, 8); !errors.Is(err, fault.ErrInput) || !errors.Is(err, graph.ErrTooLarge) {
		t.Errorf("ten instructions within a limit of eight gave the error %v", err)
	}
	f.Nodes[f.Result].Operation = &graph.Operation{Kind: 99, Op: f.Nodes[f.Result].Op}
	if _, err := lower.Func(f); err == nil || !strings.Contains(err.Error(), "mul") {
		t.Errorf("an unknown kind of node gave the error %v", err)
	}
}

func TestALongFunctionThatGorgoniaNeverSeesLowersTheSame(t *testing.T) {
	body := func(args ...graph.Expr) graph.Expr {
		x := args[0].At(0)
		for i := range 2000 {
			x = x.Mul(i%7 + 2).Sin().Add(args[0].At(i % 3).Mul(0.5))
		}
		return x
	}
	var keys [2]string
	for i, define := range []func(func(...graph.Expr) graph.Expr, ...int) (*graph.Func, error){graph.Shared, graph.Define} {
		f, err := define(body, 3)
		if err != nil {
			t.Fatal(err)
		}
		p, err := lower.Func(f)
		if err != nil {
			t.Fatal(err)
		}
		keys[i] = string(p.AppendKey(nil))
	}
	if keys[0] != keys[1] {
		t.Error("the sketch and gorgonia's graph give different programs")
	}
}
