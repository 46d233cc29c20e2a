package paper_test

import (
	"math"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var cpu = must(backend.Open("cpu", backend.Options{}))

func builtIn(name string) *envs.Problem { return must(envs.BuiltIn(name)) }

// parse reads a problem file, after replacing each old text with its new one.
func parse(text string, oldNew ...string) *envs.Problem {
	return must(envs.Parse("test.toml", []byte(strings.NewReplacer(oldNew...).Replace(text)), nil))
}

func withBound(p *envs.Problem, bound float64) *envs.Problem {
	return model.Wrap[envs.Problem](must(model.Of(p).WithBound(0, bound)))
}

func train(t *testing.T, p *envs.Problem, s solver.Settings) *solver.Result {
	t.Helper()
	r, err := solver.Train(t.Context(), p, cpu, s)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func gain(r *solver.Result) []float64 { return feedback.Of(r.Policy).Weights }

// summary is λ, V_r, V_u and the gain of a problem with one constraint.
func summary(r *solver.Result) []float64 {
	c := r.Constraints[0]
	return append([]float64{float64(c.Multiplier), float64(r.Objective.Mean), float64(c.Mean)}, gain(r)...)
}

func near(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if len(got) != len(want) || !(math.Abs(got[i]-want[i]) <= tolerance) {
			t.Errorf("%s: got %v, want %v to %g", what, got, want, tolerance)
			return
		}
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from: %s", part, text)
		}
	}
}

// scalar is a linear-quadratic problem that the tests edit.
const scalar = `
name = "scalar"
discount = 0.9
[[state]]
name = "x"
init = "uniform(-2, 2)"
next = "0.9*x + u + w"
[[action]]
name = "u"
[[noise]]
name = "w"
draw = "normal(0, 0.1)"
[objective]
minimize = "x^2"
[[constraint]]
name = "effort"
value = "u^2"
at_most = 0.5
`
