package main

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

type benchRow struct {
	Problem, Backend, Precision, Stage string
	Batch, Threads                     int
	StepsPerSecond                     float64 `json:"steps_per_s"`
	Means                              []float64
	Gradient                           struct{ Norm float64 }
}

func benchRows(t *testing.T, args ...string) []benchRow {
	t.Helper()
	return decode[[]benchRow](t, dpgpd(t, exitDone, append([]string{"bench", "--json", "--time", "1ms"}, args...)...).stdout)
}

func TestBenchGivesTheBenchmarkPolicysMeans(t *testing.T) {
	for _, problem := range []string{"burgers", "../../examples/burgers.toml"} {
		r := benchRows(t, problem, "--batch", "1000", "--threads", "1")[0]
		if r.Problem != "burgers" || r.Backend != "cpu" || r.Precision != "f32" || r.Batch != 1000 || r.Threads != 1 || !(r.StepsPerSecond > 0) {
			t.Errorf("%s: got %+v", problem, r)
		}
		// Four standard errors of 1,000 episodes.
		if len(r.Means) != 2 || math.Abs(r.Means[0]+29.2583) > 0.064 || math.Abs(r.Means[1]+10.4822) > 0.016 {
			t.Errorf("%s: got the means %v", problem, r.Means)
		}
	}
}

func TestBenchSpansItsGridWithRolloutsFirst(t *testing.T) {
	plot := filepath.Join(t.TempDir(), "speed.svg")
	rows := benchRows(t, "nav-quadratic", "--full", "--backend", "cpu", "--threads", "1", "--batch", "64,7", "--plot", plot)
	var stages []string
	for _, r := range rows {
		stages = append(stages, r.Stage)
	}
	if len(rows) != 4*2*2 || !slices.Equal(slices.Compact(stages), []string{"rollouts", "features", "critic", "iteration"}) {
		t.Errorf("got %+v", rows)
	}
	drawn, err := os.ReadFile(plot)
	if err != nil {
		t.Fatal(err)
	}
	mentions(t, string(drawn), "<svg", "nav-quadratic: critic", "f64")
	mentions(t, dpgpd(t, exitDone, "bench", "burgers", "--backend", "tape", "--batch", "1", "--time", "1ms").stdout, "M steps/s", "tape (gorgonia)", "compile")
}

func TestBenchSkipsOnlyTheStagesThatWereNotAskedFor(t *testing.T) {
	crane := []string{"bench", "../../examples/crane.toml", "--backend", "cpu", "--precision", "f32", "--threads", "1", "--batch", "8", "--time", "1ms"}
	got := dpgpd(t, exitDone, append(crane, "--full")...)
	mentions(t, got.stderr, "skipped iteration")
	mentions(t, got.stdout, "critic")
	mentions(t, dpgpd(t, exitBadInput, append(crane, "--stage", "iteration")...).stderr, "sampled")
}

func TestBenchTakesGradientsOfThePolicyThatWasAskedFor(t *testing.T) {
	norms := func(policy ...string) (single, double float64) {
		grid := []string{"../../examples/pendulum.toml", "--stage", "gradient", "--backend", "cpu", "--precision", "f32,f64", "--batch", "8"}
		rows := benchRows(t, append(grid, policy...)...)
		return rows[0].Gradient.Norm, rows[1].Gradient.Norm
	}
	seen := map[float64]bool{}
	for _, policy := range [][]string{{}, {"--features", "neural", "--hidden", "4,3"}, {"--hidden", "4"}, {"--hidden", "4", "--memory", "1"}} {
		single, double := norms(policy...)
		if seen[double] || !(single > 0 && double > 0) {
			t.Errorf("%v: the gradient's norms are %v and %v, after %v", policy, single, double, seen)
		}
		seen[double] = true
	}
}

func TestBenchRefusesBadFlags(t *testing.T) {
	for want, args := range map[string][]string{
		"--batch must be from 1":  {"--batch", "0"},
		"16777216, not 20000000":  {"--batch", "20000000"},
		"--threads must be 1":     {"--threads", "0"},
		"--time must be above 0":  {"--time", "0s"},
		`did you mean "rollouts"`: {"--stage", "rollout"},
		"f32, f64":                {"--precision", "f16"},
		"cpu, cuda":               {"--backend", "cpu,tpu"},
		"svg, png, pdf":           {"--plot", "speed.gif"},
		"width of each layer":     {"--hidden", "wide"},
		`did you mean "neural"`:   {"--features", "neurl"},
		"memory":                  {"--memory", "-1"},
		"no hidden layers":        {"--stage", "critic", "--hidden", "8"},
		"there is no folder":      {"--plot", "missing/speed.svg"},
		`did you mean "nav-abs"`:  {"nav-ab"},
	} {
		mentions(t, dpgpd(t, exitBadInput, append([]string{"bench"}, args...)...).stderr, want)
	}
}
