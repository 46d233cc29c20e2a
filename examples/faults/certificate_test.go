// Package faults_test holds the verdicts on problems that invite a false one to answers worked out apart from the engine.
package faults_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/testtool"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, name string) (*envs.Problem, backend.Backend) { return openWith(t, name, nil) }

func openWith(t *testing.T, name string, set map[string]string) (*envs.Problem, backend.Backend) {
	on := must(backend.Open("cpu", backend.Options{}))
	t.Cleanup(func() { on.Close() })
	return must(envs.ReadFile(name+".toml", set)), on
}

// controller is an affine policy of one input.
type controller func(input float64) float64

// keepsItsBudget simulates a feasible result's policy as C runs it, and with float32 ports as ONNX does.
func keepsItsBudget(episodes int, episode func(act controller, random *rand.Rand) float64) func(*testing.T, *solver.Result) {
	return func(t *testing.T, r *solver.Result) {
		if r.Status != solver.Feasible {
			t.Fatalf("the result is %+v", r)
		}
		w, bound := r.Policy.Weights()[0], *r.Constraints[0].AtMost
		low, high := r.Policy.Bounds()
		double := func(x float64) float64 { return min(max(w[0]*x+w[1], low[0]), high[0]) }
		single := func(x float64) float64 { return float64(float32(double(float64(float32(x))))) }
		for ports, act := range map[string]controller{"float64": double, "float32": single} {
			random, values := rand.New(rand.NewPCG(7, 7)), make([]float64, episodes)
			for i := range values {
				values[i] = episode(act, random)
			}
			mean, sd := stat.MeanStdDev(values, nil)
			if t.Logf("with %s ports: %.5g", ports, mean); mean > bound+4*sd/math.Sqrt(float64(episodes)) {
				t.Errorf("the bound is %v", bound)
			}
		}
	}
}

func notes(want string) func(*testing.T, *solver.Result) {
	return func(t *testing.T, r *solver.Result) {
		if !strings.Contains(strings.Join(r.Notes, " "), want) {
			t.Errorf("no note says %q: %q", want, r.Notes)
		}
	}
}

// isNotFalselyCertified takes the chance or the mean that the policy truly has, as a share of the allowance.
func isNotFalselyCertified(t *testing.T, r *solver.Result, used float64) {
	if t.Logf("it uses %.4g of its allowance", used); r.Status == solver.Feasible && used > 1 {
		t.Errorf("the result is %+v", r)
	}
}

func actionAtRest(r *solver.Result) float64 { return must(r.Policy.Act([]float64{0}))[0] }

// Each row's brief settings are for the quick test. One with none is too slow for it, and has a test of its own below.
var rows = []struct {
	file, method string
	brief        solver.Settings
	check        func(*testing.T, *solver.Result)
}{
	{file: "thermostat", brief: solver.Settings{MaxSteps: 1e8}, check: keepsItsBudget(20_000, func(act controller, random *rand.Rand) (duty float64) {
		temperature := 18 + 4*random.Float64()
		for range 50 {
			on := act(temperature) > 0.5
			if temperature += 0.1*(10-temperature) + 0.1*random.NormFloat64(); on {
				temperature, duty = temperature+2, duty+1.0/50
			}
		}
		return duty
	})},
	{file: "far-wall", brief: solver.Settings{MaxSteps: 1e8}, check: keepsItsBudget(4000, func(act controller, random *rand.Rand) float64 {
		x := 1e6 + random.Float64()
		for range 500 {
			if x += 0.01 * (act(x) + 0.02*random.NormFloat64()); x > 1e6+5 {
				return 1
			}
		}
		return 0
	})},
	{file: "expanded-square", brief: solver.Settings{MaxSteps: 3e7}, check: keepsItsBudget(10_000, func(act controller, random *rand.Rand) (mean float64) {
		miss := 0.0
		for range 100 {
			mean += miss * miss / 100
			miss += act(300.1+miss) + 0.05*random.NormFloat64()
		}
		return mean
	})},
	{file: "docked", check: func(t *testing.T, r *solver.Result) {
		w, end := r.Policy.Weights()[0], distuv.Normal{}
		for range 20 { // the action is far from its bounds, so the state is normal
			end.Mu, end.Sigma = (0.5+w[0])*end.Mu+w[1], math.Hypot((0.5+w[0])*end.Sigma, 0.02)
		}
		isNotFalselyCertified(t, r, (end.CDF(-0.1)+end.Survival(0.1))/1e-6)
	}},
	{file: "rare-failure", check: func(t *testing.T, r *solver.Result) {
		isNotFalselyCertified(t, r, -math.Expm1(86400*math.Log1p(-5e-8*actionAtRest(r)))/0.001)
	}},
	{file: "heavy-tail", brief: solver.Settings{MaxSteps: 3e6}, check: func(t *testing.T, r *solver.Result) { isNotFalselyCertified(t, r, actionAtRest(r)) }},
	{file: "end-point", brief: solver.Settings{MaxSteps: 1e5}, check: notes("equal_to = 0")},
	{file: "end-point-within", brief: solver.Settings{MaxSteps: 3e8}, check: func(t *testing.T, r *solver.Result) {
		x, cost := []float64{4, 3}, 0.0
		for range 2 {
			u := must(r.Policy.Act(x))
			x, cost = []float64{x[0] + u[0], x[1] + u[1]}, cost+u[0]*u[0]+u[1]*u[1]
		}
		if r.Status != solver.Feasible || max(math.Abs(x[0]), math.Abs(x[1])) > 1e-3 || math.Abs(cost-12.5) > 0.02 {
			t.Errorf("it ends at %v, at a cost of %v: %+v", x, cost, r)
		}
	}},
	{file: "unbounded", brief: solver.Settings{MaxSteps: 3e6}, check: notes("without limit")},
	{file: "unstable-loop", brief: solver.Settings{MaxSteps: 2e8}, check: func(t *testing.T, r *solver.Result) {
		if pole := 1.11111 * r.Policy.Weights()[0][1]; math.Abs(pole) > 1.02 {
			notes(`"x[1]" is still growing`)(t, r)
		} else if math.Abs(float64(r.Objective.Mean)-16.763) > 4*float64(r.Objective.StdErr) {
			t.Errorf("the best stable policy costs 16.763: %+v", r)
		}
	}},
	{file: "free-action", method: "riccati", brief: solver.Settings{Iterations: 200}, check: func(t *testing.T, r *solver.Result) {
		if math.Abs(float64(r.Objective.Mean)-2) > 1e-6 {
			t.Errorf("the least cost is 2: %+v", r)
		}
	}},
}

func train(t *testing.T, file, method string, settings solver.Settings) *solver.Result {
	problem, on := open(t, file)
	if settings.Method = method; model.Of(problem).FeatureKind == "auto" && settings.Features == "" {
		settings.Features = "affine" // most checks read the gains
	}
	r := must(solver.Train(t.Context(), problem, on, settings))
	t.Logf("%s, objective %.6g, in %.2g steps", r.Status, r.Objective.Mean, float64(r.EnvSteps))
	return r
}

func TestEachVerdictIsTrue(t *testing.T) {
	for _, row := range rows {
		if row.brief.MaxSteps > 0 || row.method != "" {
			t.Run(row.file, func(t *testing.T) { row.check(t, train(t, row.file, row.method, row.brief)) })
		}
	}
}

func TestEachVerdictIsTrueOnFiveSeeds(t *testing.T) {
	testtool.Long(t)
	for _, row := range rows {
		for seed := range uint64(5) {
			t.Run(fmt.Sprint(row.file, "/", seed), func(t *testing.T) { row.check(t, train(t, row.file, row.method, solver.Settings{Seed: &seed})) })
		}
	}
}

func judge(t *testing.T, file string, episodes int, weights ...float64) solver.Constraint {
	problem, on := open(t, file)
	p := feedback.Wrap[policy.Policy](must(features.Affine(model.Of(problem)).Law(nil, weights)))
	return must(solver.Evaluate(t.Context(), problem, on, p, solver.Settings{Episodes: episodes})).Constraints[0]
}

func TestSixNinesGetTheBinomialBound(t *testing.T) {
	const episodes = 16_384
	c := judge(t, "docked", episodes, -0.5, 0)
	if c.Mean != 1 || c.Status != solver.Borderline || math.Abs(float64(c.Low)-math.Pow(0.01, 1.0/episodes)) > 1e-12 {
		t.Errorf("got %+v", c)
	}
}

func TestAFailureRarerThanTheUniformsGridComesUp(t *testing.T) {
	c, truth := judge(t, "rare-failure", 2048, 0, 1), solver.Number(-math.Expm1(-86400*5e-8))
	if c.Status == solver.Feasible || c.Low > truth || c.High < truth {
		t.Errorf("the chance is %v: %+v", truth, c)
	}
}
