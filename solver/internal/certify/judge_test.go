package certify

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/problem/rounding"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func file(name string) *model.Spec {
	return model.Of(must(envs.ReadFile("../../../examples/faults/"+name+".toml", nil)))
}

// walk has a state x, a latched flag, an action u in [0, 1], and draws z and w.
func walk(horizon int, value, rest string) *model.Spec {
	return model.Of(must(envs.Parse("walk.toml", fmt.Appendf(nil, `discount = 1
horizon = %d
state = [{name = "x", init = 0, next = "x + w"}, {name = "flag", init = 0, next = "max(flag, x > 3)"}]
action = [{name = "u", min = 0, max = 1}]
noise = [{name = "z", draw = "uniform(0, 1)"}, {name = "w", draw = "normal(0, 1)"}]
objective = {maximize = "u"}
[[constraint]]
name = "c"
value = %q
%s`, horizon, value, rest), nil)))
}

// affine takes a weight for each state, and then the constant.
func affine(spec *model.Spec, weights ...float64) *feedback.Law {
	return must(features.Affine(spec).Law(nil, weights))
}

func cpu(t *testing.T) engine.Backend {
	on := must(backend.Open("cpu", backend.Options{}))
	t.Cleanup(func() { on.Close() })
	return on
}

func judge(t *testing.T, spec *model.Spec, episodes int, weights ...float64) *Verdict {
	return must(Judge(t.Context(), cpu(t), spec, affine(spec, weights...), philox.Stream{Seed: 1}, episodes, Risk))
}

func TestVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		spec    *model.Spec
		weights []float64
		status  Status
		doubt   Doubt
		note    string
	}{
		"steps that float32 drops":  {file("far-wall"), []float64{0, 3}, Violated, "", ""},
		"a gain across a threshold": {file("thermostat"), []float64{1e-10, 0.5 + 1e-9}, Violated, "", ""},
		"an action on a threshold":  {walk(5, "u >= 0.5", "at_most = 1"), []float64{0, 0, 0.5 - 1e-9}, Borderline, Rounding, "float32"},
		"an action clear of it":     {walk(5, "u >= 0.5", "at_most = 1"), []float64{0, 0, 0.499}, Feasible, "", "under 0.0011"},
		"six nines":                 {file("docked"), []float64{0, 0}, Borderline, TooFewEpisodes, "4605168 episodes"},
		"a heavy tail":              {file("heavy-tail"), []float64{0, 1.1}, Borderline, HeavyTail, "too heavy"},
		"a clipped one":             {walk(1, "min(u*z^-0.95/20, 10)", "at_most = 1"), []float64{0, 0, 1}, Feasible, "", ""},
		"a cost too rare to see":    {walk(1, "w^2 + 1e7*u*(z < 1e-6)", "at_most = 2"), []float64{0, 0, 1}, Violated, "", "includes +10"},
		"a sum of indicators":       {walk(20, "z < 1e-4", "at_most = 0.01"), []float64{0, 0, 1}, Feasible, "", ""},
		"never":                     {walk(5, "max(x - 100, 0)", "at_most = 0"), []float64{0, 0, 1}, Feasible, "", "under 0.0011"},
	} {
		v := judge(t, c.spec, 4096, c.weights...)
		if doubt, _ := v.Doubt(); v.Status != c.status || doubt != c.doubt || !strings.Contains(strings.Join(v.Notes, " "), c.note) || c.note == "" && len(v.Notes) > 0 {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}

func TestInputsAreRoundedToo(t *testing.T) {
	// The policy stops at 1e6 + 4.98, where float32 reads 1e6 + 5.
	spec := model.Of(must(envs.Parse("stop.toml", []byte(`discount = 1
horizon = 1
state = [{name = "x", init = "1e6 + 4.98", next = "x"}]
action = [{name = "u"}]
objective = {maximize = "u"}
constraint = [{name = "c", value = "u", at_most = 4.99}]`), nil)))
	if v := judge(t, spec, 1, 1, -1e6); v.Status != Borderline || v.Signals[1].Doubt != Rounding {
		t.Errorf("got %+v", v)
	}
}

func TestADeterministicProblemOnItsBoundIsFeasible(t *testing.T) {
	for bound, want := range map[string]Status{"at_most = 3": Feasible, "at_least = 3": Feasible, "at_most = 2.99999999": Violated} {
		spec := model.Of(must(envs.Parse("sum.toml", []byte(`discount = 1
horizon = 30
state = [{name = "x", init = 0, next = "x"}]
action = [{name = "u"}]
objective = {maximize = "u"}
constraint = [{name = "c", value = "u", `+bound+`}]`), nil)))
		if v := judge(t, spec, 1, 0, 0.1); v.Status != want {
			t.Errorf("thirty times 0.1, %s: got %+v", bound, v)
		}
	}
}

func TestChancesAreReadFromTheGraph(t *testing.T) {
	for value, want := range map[string]bool{
		"abs(x) < 0.1": true, "flag": true, "1 - flag": true, "x > 1 and x < 2": true, "(x > 1)*(x < 2)": true,
		"(x > 1) + (x > 2)": false, "clip(x, 0, 1)": false, "x": false, "flag/2": false,
	} {
		if got := Chances(walk(5, value, "over = 'final'\nat_most = 0.5"))[1]; got != want {
			t.Errorf("%s at the end: a chance is %v", value, got)
		}
	}
	if Chances(walk(5, "flag", "at_most = 0.5"))[1] || !Chances(walk(1, "z < u", "at_most = 0.5"))[1] {
		t.Error("a sum of conditions is a chance only on a horizon of 1")
	}
}

// Near 0, a quarter of each cell of the uniforms must come up, though no midpoint lies there.
func TestUniformsReachBetweenTheirCells(t *testing.T) {
	e := judge(t, walk(2048, "z < 2^-12 and mod(z*2^23, 1) < 0.25", "at_most = 1"), 2048, 0, 0, 0).Signals[1]
	if math.Abs(e.Mean-0.125) > 4*math.Sqrt(0.125/2048) {
		t.Errorf("it came up %g times an episode, want 0.125", e.Mean)
	}
}

func TestRemarks(t *testing.T) {
	for _, c := range []struct {
		spec    *model.Spec
		weights []float64
		want    string
	}{
		{file("unbounded"), []float64{0, 1}, "without limit"},
		{file("unstable-loop"), []float64{-0.2, 1, 0}, `"x[1]" is still growing at the horizon, by about 11% a step`},
		{file("unstable-loop"), []float64{-0.2, 0.5, 0}, ""},
		{file("far-wall"), []float64{0, 5}, `"v" sits at its bound (max) in 100%`},
		{walk(100, "x", "at_most = 1"), []float64{0, 0, 0.5}, ""},
	} {
		notes, _, err := Remarks(t.Context(), cpu(t), c.spec, affine(c.spec, c.weights...), 0)
		if got := strings.Join(notes, " "); err != nil || !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s with %v: got %q, %v", c.spec.Name, c.weights, got, err)
		}
	}
	spec := walk(1, "w^2 + 1e6*(z < 0.002)", "at_most = 1")
	spec.Signals, spec.Scores.Outputs = spec.Signals[1:], spec.Scores.Outputs[1:]
	tally := newTally(spec)
	for i := range 1000 {
		tally.add([]float64{float64(i%7) + 1e6*float64(i/998), 0})
	}
	if notes := tally.verdict(Risk).Notes; len(notes) != 1 || !strings.Contains(notes[0], "ruled by a few episodes: 2 of 1000") {
		t.Errorf("got %q", notes)
	}
}

func TestPrecisionsPartOnlyWhereRoundingMatters(t *testing.T) {
	for _, c := range []struct {
		name    string
		weights []float64
		part    bool
	}{
		{"far-wall", []float64{0, 3}, true}, {"expanded-square", []float64{-0.5, 150.05}, true},
		{"thermostat", []float64{-1e-8, 0.5 + 1.8e-7}, true}, {"thermostat", []float64{-1, 18.5}, false}, {"docked", []float64{0.1, 0.02}, false},
	} {
		spec := file(c.name)
		gap, _, err := rounding.Compare(t.Context(), cpu(t), must(rollout.OfLaw(spec, affine(spec, c.weights...))), engine.Task{Lanes: 256, Params: c.weights})
		if err != nil || (gap != nil) != c.part {
			t.Errorf("%s with %v: got %v, %v", c.name, c.weights, gap, err)
		}
	}
}
