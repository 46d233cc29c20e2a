package envs_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// plantWith has a state x with this law, an action u, and any other keys.
func plantWith(law, rest string) string {
	return fmt.Sprintf("discount = 1\nhorizon = 5\n%s\naction = [{name = 'u'}]\nobjective = {minimize = 'x^2', over = 'average'}\nstate = [{name = 'x', init = 1, %s}]", rest, law)
}

func TestAlgebraicVariablesAreSolvedFor(t *testing.T) {
	for name, c := range map[string]struct {
		algebraic, rest string
		want            float64
	}{
		"one":               {"{name = 'z', zero = 'z + z^3 - u*x'}", "", 2},
		"through a let":     {"{name = 'z', zero = 'cubic - u*x'}", "let.cubic = 'z + z^3'", 2},
		"from a guess":      {"{name = 'z', guess = '-x', zero = 'z^2 - u*x'}", "", -math.Sqrt(10)},
		"two together":      {"{name = 'z', guess = 1, zero = 'z*y - u*x'}, {name = 'y', guess = 4, zero = 'y - z - 3'}", "", 2},
		"one after another": {"{name = 'z', zero = 'exp(z) - y'}, {name = 'y', guess = 1, zero = 'y^3 - 4*u*x + 13'}", "", math.Log(3)},
		"a vector":          {"{name = 'v', size = 2, zero = '[v[1] - u, v[0] + v[1] - x]'}", "let.z = 'v[0]'", -3},
		"no solution":       {"{name = 'z', guess = 1, zero = 'z^2 + u*x'}", "", math.NaN()},
	} {
		spec := specOf(t, plantWith("next = 'z'", c.rest+"\nalgebraic = ["+c.algebraic+"]"))
		if got := step(spec, []float64{2}, 5)[0]; !(math.Abs(got-c.want) < 1e-9) && !(math.IsNaN(got) && math.IsNaN(c.want)) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAnAlgebraicVariableFollowsTheStateInsideAStep(t *testing.T) {
	b := envs.New("decay", 0.9)
	b.Integrate(1, 50)
	x, u, z := b.State("x", 1.0), b.Action("u", 1), b.Algebraic("z", 1.0)
	z.Zero(z.Log().Sub(x.Log()))
	x.Rate(u.Sub(z))
	b.Minimize(envs.Sum(x))
	if got := step(model.Of(must(b.Build())), []float64{1}, 0)[0]; !(math.Abs(got-math.Exp(-1)) < 1e-8) {
		t.Errorf("got %v", got)
	}
}

func TestBadEquationsAreRefused(t *testing.T) {
	for rest, want := range map[string]string{
		"let = {z = 'u - y', y = 'z^3'}":                                 "[[algebraic]]",
		"algebraic = [{name = 'z'}]":                                     "zero",
		"algebraic = [{name = 'z', zero = 'x - u'}]":                     "it does not depend on z",
		"algebraic = [{name = 'z', zero = '[z, z - u]'}]":                "needs as many equations",
		"algebraic = [{name = 'z', guess = 'z', zero = 'z - u'}]":        "solved for with it",
		"algebraic = [{name = 'z', guess = 1, zero = 'z^2 + 1'}]":        "finds no solution",
		"algebraic = [{name = 'z', size = 17, zero = 'z + sum(z) - u'}]": "the limit is 16",
		"let.z = 'u'\nruns_on = 'sometimes'":                             "runs_on",
	} {
		_, err := parse(plantWith("next = 'sum(z)'", rest))
		wantRefusal(t, err, want)
	}
}

func TestTheProgramDoesNotGrowWithTheSubsteps(t *testing.T) {
	size := func(substeps int) int {
		return specOf(t, plantWith("rate = 'sin(x) + u'", fmt.Sprintf("dt = 1\nsubsteps = %d", substeps))).Dynamics.Size()
	}
	if few, many := size(5), size(1000); few != many {
		t.Errorf("it has %d instructions, and then %d", few, many)
	}
}

func TestOnlyAValueThatRestsOnANaNIsSpoiled(t *testing.T) {
	nan := math.NaN()
	for formula, want := range map[string]float64{
		"root < 1": nan, "root >= 1": nan, "root == 1": nan, "root != 1": nan, "not (root < 1)": nan, "0 < root < 1": nan,
		"root < 1 ? 2 : 3": nan, "root ? 2 : 3": nan, "sign(root)": nan, "max(root, 1) > 0": nan, "clip(root, 0, 1) > 2": nan,
		"x < 0 and root < 1": nan, "x > 0 or root < 1": nan, "sum([root < 1, 1])": nan, "2*(root < 1) + u": nan,
		"x > 0 and root < 1": 0, "root < 1 and x > 0": 0, "x < 0 or root < 1": 1, "root < 1 or x < 0": 1,
		"x > 0 ? root < 1 : 7": 7, "x < 0 ? 7 : root": 7, "[root < 1, 7][1]": 7,
	} {
		text := plantWith(fmt.Sprintf("next = %q", formula), fmt.Sprintf("let.root = 'sqrt(x)'\nconstraint = [{name = 'c', value = %q, at_most = 1}]", formula))
		spec, x := specOf(t, text), []float64{-1}
		for part, got := range map[string]float64{"state": step(spec, x, 0)[0], "score": call(spec.Score, x, []float64{0}, nil, []float64{0})[1]} {
			if got != want && !(math.IsNaN(got) && math.IsNaN(want)) {
				t.Errorf("%s as a %s is %v, want %v", formula, part, got, want)
			}
		}
	}
}

func TestAPlantRunsOnUnlessSomethingSpeaksOfAnEnd(t *testing.T) {
	const rest = "horizon = 9\naction = [{name = 'u'}]\nstate = [{name = 'x', init = 1, next = 'x + u + push'}]\n"
	const average, still = "discount = 1\nobjective = {minimize = 'x', over = 'average'}\n", "let.push = '0*x'\n"
	for text, want := range map[string]bool{
		average + still: true,
		"discount = 0.9\nobjective.minimize = 'x'\n" + still:                                      true,
		"discount = 1\nobjective.minimize = 'x'\n" + still:                                        false,
		"discount = 1\nobjective.minimize = 'x'\nruns_on = true\n" + still:                        true,
		average + still + "runs_on = false":                                                       false,
		average + still + "constraint = [{name = 'c', value = 'x', over = 'final', at_most = 1}]": false,
		average + still + "constraint = [{name = 'c', value = 'x*t', at_most = 1}]":               false,
		average + still + "policy.observe = ['x', 't']":                                           false,
		average + "let.push = 'sin(t)'":                                                           false,
		average + "let.push = '1/horizon'":                                                        false,
	} {
		if got := specOf(t, rest+text).RunsOn; got != want {
			t.Errorf("got %v for\n%s", got, text)
		}
	}
}
