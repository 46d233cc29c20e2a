package check

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/solver"
)

// file has the text top, a state x with these keys, an action u, and the text rest.
func file(top, state, rest string) string {
	if !strings.Contains(rest, "objective") {
		rest += "\nobjective.minimize = 'x^2 + u^2'"
	}
	return fmt.Sprintf("%s\n%s\n[[action]]\nname = 'u'\n[[state]]\nname = 'x'\n%s", top, rest, state)
}

func describe(t *testing.T, text string) (*Report, error) {
	t.Helper()
	problem, err := envs.Parse("p.toml", []byte(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	return Describe(t.Context(), problem, solver.Settings{})
}

const (
	discounted = "discount = 0.9"
	steady     = "init = 1\nnext = 'x/2 + u'"
	timed      = "discount = 1\nhorizon = 100\ndt = 0.1"
	noisy      = "noise = [{name = 'w', draw = 'normal(0, 1)'}]"
	speed      = "\n[[state]]\nname = 'v'\ninit = 0\n"
)

func TestWarnings(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"a steady plant":       {file(discounted, steady, ""), ""},
		"chained integrators":  {file(timed, "init = 0\nrate = 'v'"+speed+"rate = 'u + w + 1'", noisy), ""},
		"a late step":          {file(timed, "init = 1e-9\nnext = 't > 60 ? 1 + u : x'", ""), ""},
		"a branch not taken":   {file(discounted, "init = 1\nnext = 'x < 0 ? log(-x) : u'", ""), ""},
		"a slow oscillator":    {file(timed, "init = 1\nrate = 'v'"+speed+"rate = 'u - 9*x'", ""), ""},
		"enough substeps":      {file(timed+"\nsubsteps = 8", "init = 1\nrate = 'v'"+speed+"rate = 'u - 100*x'", ""), ""},
		"chaos in small steps": {file("discount = 1\nhorizon = 3000\ndt = 0.02\nsubsteps = 8", "init = 1\nrate = '10*(v - x)'"+speed+"rate = 'x*(28 - z) - v + u'\n[[state]]\nname = 'z'\ninit = 20\nrate = 'x*v - 8/3*z'", ""), "precision: "},

		"a fast oscillator":     {file(timed, "init = 1\nrate = 'v'"+speed+"rate = 'u - 900*x'", ""), "integration: with 1 Runge-Kutta step, this plant goes far from its equations"},
		"a stiff plant at rest": {file(timed, "init = 0\nrate = '50*(u - x)'", ""), "integration: with 1 Runge-Kutta step, this plant goes far from its equations; a search that simulates it starts with 3"},
		"a NaN state":           {file(discounted, "init = 2\nnext = 'sqrt(x) - 1.5 + u'", ""), "nan: at step 2 of the starting policy, the state x is NaN"},
		"a NaN start":           {file(discounted, "init = 'log(normal(0, 1))'\nnext = 'u'", ""), "nan: at step 0 of the starting policy, the state x is NaN"},
		"an infinite cost":      {file(discounted, steady, "objective.minimize = '1/u'"), "nan: at step 0 of the starting policy, the objective is infinite"},
		"a NaN at the end":      {file(timed, steady, "objective = {minimize = 'log(x - 1/4)', over = 'final'}"), "nan: at step 100 of the starting policy, the objective is NaN"},
		"a NaN feature":         {file(discounted, steady, "policy.features = ['x', 'sqrt(-x)']"), "nan: at step 0 of the starting policy, the feature sqrt(-x) is NaN"},
		"an unstable plant":     {file(discounted, "init = 1\nnext = '1.1*x + u'", ""), "divergence: under the starting policy the state x diverges, to 4.4e+03 within 88 steps"},
		"an explosion":          {file(discounted, "init = 2\nnext = 'x^2 + u'", ""), "divergence: under the starting policy the state x diverges, to 3.4e+38 at step 7"},
		"a far position":        {file(timed, "init = 1e7\nnext = 'x + 0.1 + u'", "objective = {maximize = 'x - 1e7', over = 'final'}"), "precision: float32 is too coarse"},
		"a table's end":         {file(timed, steady, "params.r = [1, 2]\nobjective.minimize = 'r[1 - t]*x^2'"), "index: at step 2 of the starting policy, the index in r[1 - t] is -1"},
		"a short horizon":       {file("discount = 0.99\nhorizon = 50", steady, ""), "horizon: the horizon of 50 steps cuts off 60.5%"},
		"an idle action":        {file(discounted, "init = 1\nnext = 'x/2'", "objective.minimize = 'x^2'"), "idle_action: the action u has no effect"},
		"no step size":          {file(discounted, steady, "solver.method = 'sampled'"), "settings: train would refuse these settings: the method sampled needs a step size"},
		"a tiny chance": {
			file(timed, "init = 0\nnext = 'u + w'", noisy+"\nconstraint = [{name = 'c', value = 'x > 9', over = 'ever', at_most = 1e-12}]"),
			`settings: train would refuse these settings: constraint "c": certifying a chance of 1e-12 would take at least`,
		},
	} {
		r, err := describe(t, c.text)
		if err != nil {
			t.Fatal(name, err)
		}
		var got string
		for _, warning := range r.Warnings {
			got += warning.Kind + ": " + warning.Message + "\n"
		}
		if !strings.HasPrefix(got, c.want) || len(r.Warnings) != min(len(c.want), 1) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestStartingValuesAndBoundsPerStep(t *testing.T) {
	r, err := describe(t, file("discount = 0.5\nhorizon = 3", "init = 1\nnext = 'x + 1 + u'", `objective.maximize = 'x'
constraint = [
  {name = 'a', value = 'x', at_least = 7},
  {name = 'b', value = 'x', over = 'average', at_most = 1},
  {name = 'c', value = 'x', over = 'final', at_most = 1},
  {name = 'd', value = 'x > 3', over = 'ever', at_most = 0.1},
  {name = 'e', value = 'x + u > 3', over = 'ever', at_most = 0.1},
]`))
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []float64{2.75, 2, 4, 1, 0} {
		if got := float64(r.Constraints[i].Start); math.Abs(got-want) > 1e-12 {
			t.Errorf("%s starts at %v, want %v", r.Constraints[i].Name, got, want)
		}
	}
	if !r.Deterministic || r.Objective.Sense != "maximize" || *r.Constraints[0].PerStep != 4 || r.Constraints[1].PerStep != nil {
		t.Errorf("got %+v", r)
	}
}

func TestARareCostShowsOnALongHorizon(t *testing.T) {
	r, err := describe(t, file("discount = 1\nhorizon = 1000", "init = 'uniform(0, 1)'\nnext = 'x + u'", "objective.minimize = 'x < 0.01'"))
	if err != nil || math.Abs(float64(r.Objective.Start)-10) > 5 {
		t.Errorf("got %+v, %v; want a start near 10", r, err)
	}
}

func TestFormAndMethods(t *testing.T) {
	for text, want := range map[string]string{
		file(discounted, steady, ""):                            "true auto sampled approx exact pgdual riccati",
		file(discounted+"\ndt = 1", "init = 1\nrate = 'u'", ""): "true auto sampled approx exact pgdual riccati",
		file(discounted, steady, "policy.features = ['x']"):     "true auto sampled pgdual",
		file(timed, steady, ""):                                 "true auto",
		file(discounted, "init = 1\nnext = 'sin(x) + u'", ""):   "false auto sampled pgdual",
	} {
		r, err := describe(t, text)
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprint(r.LinearQuadratic)
		for _, m := range r.Methods {
			if m.Applies {
				got += " " + m.Name
			}
		}
		if got != want {
			t.Errorf("%s\ngot %q, want %q", text, got, want)
		}
	}
}

func TestMethodsApplyJustWhereTrainTakesThePolicy(t *testing.T) {
	on, err := backend.Open("cpu", backend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer on.Close()
	for _, suggested := range []string{
		"", "policy.features = 'neural'", "policy.features = ['x']", "policy.hidden = [4]", "policy.memory = 2",
		"solver.features = 'neural'", "solver.hidden = '4'", "solver.memory = 2",
	} {
		problem, err := envs.Parse("p.toml", []byte(file(discounted, steady, suggested)), nil)
		if err != nil {
			t.Fatal(err)
		}
		for i, given := range []solver.Settings{{}, {Features: "neural"}, {Features: "affine"}, {Hidden: "8"}, {Hidden: "0"}, {Memory: new(1)}, {Memory: new(0)}} {
			r, err := Describe(t.Context(), problem, given)
			if err != nil {
				t.Fatal(err)
			}
			if given.Eta = 0.01; i == 0 && strings.Contains(suggested, "solver") && len(r.Hidden)+r.Memory == 0 && r.Features != "neural" {
				t.Errorf("%q is described with no network and no memory", suggested)
			}
			for _, m := range r.Methods {
				given.Method = m.Name
				if _, err := solver.NewTrainer(problem, on, given); m.Applies != (err == nil) {
					t.Errorf("%q with settings %d: check says %+v, and train %v", suggested, i, m, err)
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	const wide = "size = 100\n" + steady
	for want, text := range map[string]string{
		"5151 policy features, past the limit of 1024": file(discounted, wide, "objective.minimize = 0\npolicy.features = 'quadratic'"),
		"past the limit of 4096":                       file(discounted, wide, "objective.minimize = 0\nsolver.method = 'sampled'"),
		"use the method auto":                          file(timed, steady, "solver.method = 'riccati'"),
	} {
		if _, err := describe(t, text); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAWorstShareStartsAtItsOwnMean(t *testing.T) {
	r, err := describe(t, `discount = 1
horizon = 1
state = [{name = "x", init = "uniform(0, 1)", next = "x + on + size"}]
action = [{name = "on", values = [0, 1]}, {name = "size", min = 0, max = 1, per = "episode"}]
objective = {maximize = "x", worst = 0.2}
constraint = [{name = "c", value = "x", worst = 0.1, at_most = 1}, {name = "rare", value = "x", worst = 1e-4, at_most = 1}]`)
	if err != nil {
		t.Fatal(err)
	}
	c := r.Constraints
	if !(math.Abs(float64(r.Objective.Start)-0.1) < 0.015 && math.Abs(float64(c[0].Start)-0.95) < 0.015) || c[0].Worst != 0.1 || !math.IsNaN(float64(c[1].Start)) || len(r.Warnings) > 0 {
		t.Errorf("got %+v", r)
	}
}
