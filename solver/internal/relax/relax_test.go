package relax_test

import (
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/relax"
)

// Every comparison has this gauge, and every step this width.
const gauge, width, share = 2.0, 0.5, 0.25

// step and rise are the smooth step of a gap, and its derivative.
func step(gap float64) float64 { return 0.5 + gap/(2*math.Hypot(gap, gauge*width)) }
func rise(gap float64) float64 {
	scale := gauge * width
	return scale * scale / (2 * math.Pow(gap*gap+scale*scale, 1.5))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// program reads a formula of the states x and y, the action u and the noise w.
func program(formula string) *relax.Program {
	const text = `discount = 0.9
state = [{name = "x", init = 0, next = "x + u"}, {name = "y", init = 0, next = "y + w"}]
action = [{name = "u"}]
noise = [{name = "w", draw = "normal(0, 1)"}]
objective = {minimize = "x^2"}
constraint = [{name = "tested", value = %q, at_most = 1}]`
	return relax.New(model.Of(must(envs.Parse("test.toml", fmt.Appendf(nil, text, formula), nil))).Scores, []int{1}, nil)
}

// build relaxes a formula where the action is 0 and the noise 1.
func build(formula string, keep bool, state graph.Expr) relax.Relaxed {
	p := program(formula)
	options := relax.Options{PerGauge: graph.Zeros(p.Comparisons).Add(1 / gauge), Width: graph.Of(width), Keep: keep, Share: graph.Of(share)}
	return p.Build(options, state, graph.Of(0), graph.Of(1), graph.Of(0))
}

type point struct {
	formula         string
	x, y            float64
	value, inX, inY float64
}

// check has gorgonia differentiate each relaxed formula.
func check(t *testing.T, keep bool, points []point) {
	t.Helper()
	for _, p := range points {
		f := must(graph.Define(func(args ...graph.Expr) graph.Expr { return build(p.formula, keep, args[1]).Values }, 0, 2))
		derivative := must(graph.NewDerivative[float64](f, 1, 2))
		copy(derivative.Args[1], []float64{p.x, p.x, p.y, p.y})
		value, slopes, err := derivative.Pull([]float64{1, 1}, make([]bool, 2), nil)
		if err != nil {
			t.Fatal(err)
		}
		got, want := []float64{value[0], slopes[0], slopes[2]}, []float64{p.value, p.inX, p.inY}
		if !floats.EqualApprox(got, want, 1e-9) {
			t.Errorf("%s at (%v, %v) has the value and slopes %.6g, want %.6g", p.formula, p.x, p.y, got, want)
		}
	}
}

func TestConditionsBecomeSmoothSteps(t *testing.T) {
	check(t, false, []point{
		{"x > 1", 3, 0, step(2), rise(2), 0},
		{"x <= y", 3, 1, step(-2), -rise(2), rise(2)},
		{"not x > 1", 3, 0, step(-2), -rise(2), 0},
		{"x > 0 or y > 0", 1, 2, step(2), 0, rise(2)},
		{"x > 0 or y > 0", -1, -2, step(-1), rise(1), 0},
		{"x > 0 and y > 0", 1, 2, step(1), rise(1), 0},
		{"x > 0 and y > 0", -1, -2, step(-2), 0, rise(2)},
		{"(x > 0)*(y > 0)", 1, 2, step(1), rise(1), 0},
		{"min(x > 0, y > 0)", 2, 1, step(1), 0, rise(1)},
		{"max(x > 0, y > 0)", 1, 2, step(2), 0, rise(2)},
		{"x > 0 ? y > 0 : y < -9", 3, 1, step(1), 0, rise(1)},
		{"x > 0 ? y > 0 : y < -9", -3, -11, step(2), 0, -rise(2)},
		{"x > 0 ? y > 0 : y < -9", -1, -11, step(1), -rise(1), 0},
		{"y*(x > 1) + y^2", 3, 5, 5*step(2) + 25, 5 * rise(2), step(2) + 10},
		{"x > 1 ? 3*y : y", 3, 5, 5 + 10*step(2), 10 * rise(2), 1 + 2*step(2)},
	})
}

func TestWhatThePolicyCannotMoveStaysExact(t *testing.T) {
	check(t, false, []point{
		{"x*(w > 0)", 3, 0, 3, 1, 0},
		{"w > 0 and x > 1", 3, 0, step(2), rise(2), 0},
		{"w > 0 or x > 1", -3, 0, 1, 0, 0},
		{"w < 0 and x > 1", 3, 0, 0, 0, 0},
	})
}

func TestKeptValuesGetAShareOfTheSlope(t *testing.T) {
	check(t, true, []point{
		{"x > 1", 3, 0, 1, share * rise(2), 0},
		{"x > 1 ? 3*y : y", -1, 5, 5, 10 * share * rise(2), 1},
		{"floor(3*x) + y", 1.5, 1, 5, 3 * share, 1},
	})
}

func TestAFloorHasASlopeUnlessItMakesASawtooth(t *testing.T) {
	check(t, false, []point{
		{"floor(3*x)", 1.5, 0, 4, 3, 0},
		{"y - floor(x)", 1.5, 7, 6, -1, 1},
		{"x - floor(x)", 1.5, 0, 0.5, 1, 0},
		{"mod(x + 1, 3)", 7.5, 0, 2.5, 1, 0},
	})
}

func TestWhatIsNotFiniteDoesNotSpread(t *testing.T) {
	check(t, false, []point{
		{"x > 0 ? y : 1/(w - 1)", 3, 5, 5, 0, 1},
		{"x < 1/(w - 1)", 3, 0, 1, 0, 0},
		{"x < sqrt(-w)", 3, 0, 0, 0, 0},
	})
}

func TestMarginsAndGapsAreInGauges(t *testing.T) {
	values := func(x graph.Expr) []float64 {
		values, _ := graph.Values(x)
		return values
	}
	r := build("x > 1 and y > 1", false, graph.Vector(-2, 1e4))
	if margin, gaps := values(r.Margins[0]), values(r.Gaps); !floats.Equal(margin, []float64{-3 / gauge}) || !floats.Equal(gaps, []float64{3 / gauge, 30}) {
		t.Errorf("the margin is %v, and the gaps are %v", margin, gaps)
	}
	if size := build("2*(x > 1)", false, graph.Vector(0, 0)).Margins[0].Size(); size != 0 {
		t.Errorf("what is no condition has %d margins", size)
	}
}

func TestComparisonsAndJumpsAreThoseThatThePolicyMoves(t *testing.T) {
	for _, c := range []struct {
		formula     string
		comparisons int
		jumps       bool
	}{
		{"abs(x) + min(u, y)", 0, false},
		{"x*(w > 0) + floor(t/2)", 0, false},
		{"mod(x, 3)", 0, false},
		{"floor(u)", 0, true},
		{"x > 1 or u <= w or w > 2", 2, true},
	} {
		if p := program(c.formula); p.Comparisons != c.comparisons || p.Jumps != c.jumps {
			t.Errorf("%s has %d comparisons, and Jumps is %v", c.formula, p.Comparisons, p.Jumps)
		}
	}
}
