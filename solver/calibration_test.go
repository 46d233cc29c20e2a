package solver_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/testtool"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// oneStep is a problem of one step whose action u, from 0 to 10, should be large.
func oneStep(t *testing.T, constraint string) *envs.Problem {
	t.Helper()
	problem, err := envs.Parse("step.toml", []byte(`discount = 1
horizon = 1
state = [{name = "x", init = 0, next = "x"}]
action = [{name = "u", min = 0, max = 10}]
noise = [{name = "w", draw = "normal(0, 1)"}, {name = "z", draw = "uniform(0, 1)"}]
objective = {maximize = "u"}
constraint = [{name = "c", `+constraint+`}]`), nil)
	if err != nil {
		t.Fatal(err)
	}
	return problem
}

func actionAtRest(p *policy.Policy) float64 {
	action, _ := p.Act([]float64{0})
	return action[0]
}

// plant is a simulator whose constraint has a known mean, and the best action under its bound.
type plant struct {
	constraint string
	mean       func(u float64) float64
	draw       func(mean float64, r *rand.Rand) float64
	low, high  float64
	best       float64
}

func (p plant) calibrate(t *testing.T, on backend.Backend, seed uint64, episodes int) *solver.Result {
	t.Helper()
	problem, settings, asked := oneStep(t, p.constraint), solver.Settings{Seed: &seed, MaxSteps: 1e7, Features: "affine"}, 0
	seeds := map[int32]bool{}
	simulate := func(_ context.Context, policy *policy.Policy, count int, seed int32) (rows [][]float64, _ error) {
		if asked += count; seeds[seed] || seed < 0 || asked > episodes {
			return nil, fmt.Errorf("the seed %d is not new, or %d episodes are too many", seed, asked)
		}
		seeds[seed] = true
		r, u := rand.New(rand.NewPCG(uint64(seed), 0)), actionAtRest(policy)
		for range count {
			rows = append(rows, []float64{u + 0.01*r.NormFloat64(), p.draw(p.mean(u), r)})
		}
		return rows, nil
	}
	result, err := solver.Train(t.Context(), problem, on, settings)
	if err == nil {
		result, err = solver.Calibration{Simulator: simulate, Episodes: episodes}.Run(t.Context(), problem, on, settings, result)
	}
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func skewed(mean float64, r *rand.Rand) float64 { return mean * r.ExpFloat64() }
func normal(mean float64, r *rand.Rand) float64 { return mean + r.NormFloat64() }
func chance(mean float64, r *rand.Rand) float64 { return math.Floor(min(mean, 1) + r.Float64()) }

var plants = []plant{
	{`value = "u^2*w^2", at_most = 4`, func(u float64) float64 { return 3 * u * u }, skewed, 0, 4, math.Sqrt(4.0 / 3)},
	{`value = "u + w", at_most = 4`, func(u float64) float64 { return 0.7 * u }, normal, 0, 4, 4 / 0.7},
	{`value = "300 - u + w", at_least = 295`, func(u float64) float64 { return 299 - 1.2*u }, normal, 295, 300, 4 / 1.2},
	{`value = "z < u/20", over = "ever", at_most = 0.2`, func(u float64) float64 { return u * u / 30 }, chance, 0, 0.2, math.Sqrt(6)},
}

func defaultCPU(t *testing.T) backend.Backend {
	t.Helper()
	on, err := backend.Open("cpu", backend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { on.Close() })
	return on
}

func TestCalibrationClosesTheGap(t *testing.T) {
	for _, p := range plants {
		result := p.calibrate(t, defaultCPU(t), 0, 50_000) // enough that 8% of the action is over three standard errors past the aim
		u := actionAtRest(result.Policy)
		if result.Status != solver.Feasible || result.JudgedOn != "simulator" || result.Model == nil || u > p.best || u < 0.92*p.best {
			t.Errorf("%s: the action is %g, and the best %g: %+v", p.constraint, u, p.best, result)
		}
	}
}

// Each training here lands further above its bound than the last, which the model's value does not show.
func TestCalibrationOutlastsTrainingsThatDrift(t *testing.T) {
	on, problem, settings := defaultCPU(t), oneStep(t, `value = "u + w", at_most = 4`), solver.Settings{MaxSteps: 1e7, Features: "affine"}
	trained, err := solver.Train(t.Context(), problem, on, settings)
	if err != nil {
		t.Fatal(err)
	}
	result, err := solver.Calibration{
		Episodes: 20_000,
		Simulator: func(_ context.Context, p *policy.Policy, count int, seed int32) (rows [][]float64, _ error) {
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			for range count {
				rows = append(rows, []float64{actionAtRest(p) + 0.01*r.NormFloat64(), normal(2*actionAtRest(p), r)})
			}
			return rows, nil
		},
		Retrain: func(ctx context.Context, round int, moved *envs.Problem, settings solver.Settings) (*solver.Result, error) {
			next, err := solver.Train(ctx, moved, on, settings)
			if err == nil {
				floats.Scale([]float64{0.9, 1.2, 1.5, 2}[round-1], feedback.Of(next.Policy).Weights)
			}
			return next, err
		},
	}.Run(t.Context(), problem, on, settings, trained)
	if err != nil {
		t.Fatal(err)
	}
	if u := actionAtRest(result.Policy); result.Status != solver.Feasible || u > 2 || u < 1.9 {
		t.Errorf("it ends %s at %v, where the best is 2", result.Status, u)
	}
}

func TestCalibrationNamesASignalThatTheModelCannotMend(t *testing.T) {
	hopeless := plant{constraint: `value = "u + w", at_most = 4`, mean: func(u float64) float64 { return 6 + u/10 }, draw: normal}
	if result := hopeless.calibrate(t, defaultCPU(t), 0, 2000); result.Status != solver.Violated || !strings.Contains(strings.Join(result.Notes, " "), `too far off in "c"`) {
		t.Errorf("got %+v", result)
	}
}

func TestCalibrationSaysWhenItHasTooFewEpisodesForARound(t *testing.T) {
	if result := plants[1].calibrate(t, defaultCPU(t), 0, 10); !strings.Contains(strings.Join(result.Notes, " "), "at least 20 episodes") {
		t.Errorf("got %+v", result)
	}
}

func TestCalibrationsAreSeldomWronglyFeasible(t *testing.T) {
	testtool.Long(t)
	on, feasible, wrong := defaultCPU(t), 0, 0
	for seed := range uint64(300) {
		p := plants[seed%uint64(len(plants))]
		if result := p.calibrate(t, on, seed, 2000); result.Status == solver.Feasible {
			if feasible++; p.mean(actionAtRest(result.Policy)) < p.low || p.mean(actionAtRest(result.Policy)) > p.high {
				wrong++
			}
		}
	}
	if t.Logf("of 300, %d are feasible, and %d of those wrongly", feasible, wrong); wrong > 8 || feasible < 255 {
		t.Fail()
	}
}

func TestATablePastedTwiceCertifiesNothing(t *testing.T) {
	var rows [][]float64
	for i := range 50 {
		rows = append(rows, []float64{1, math.Sin(float64(i))})
	}
	result, err := solver.EvaluateTable(oneStep(t, `value = "u + w", at_most = 4`), append(rows, rows...))
	if err != nil || result.Status != solver.Borderline || !strings.Contains(result.Notes[0], "from number 51 on repeat those from number 1") {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestFingerprintsTellEqualEpisodesApart(t *testing.T) {
	problem := oneStep(t, `value = "u + w > 9", over = "ever", at_most = 0.1`)
	trained, err := solver.Train(t.Context(), problem, defaultCPU(t), solver.Settings{MaxSteps: 1e6, Features: "affine"})
	if err != nil {
		t.Fatal(err)
	}
	for heeded, want := range map[int32]string{1: solver.Feasible, 0: solver.Borderline} {
		result, err := solver.Simulator(func(_ context.Context, _ *policy.Policy, count int, seed int32) (rows [][]float64, _ error) {
			for i := range count {
				rows = append(rows, []float64{500, 0, float64(heeded*seed) + float64(i)})
			}
			return rows, nil
		}).Evaluate(t.Context(), problem, trained.Policy, solver.Settings{Episodes: 200})
		if err != nil || result.Status != want || result.Objective.Mean != 500 {
			t.Errorf("want %s, got %+v, %v", want, result, err)
		}
	}
}

func TestASimulatorThatIgnoresItsSeedCertifiesNothing(t *testing.T) {
	problem := oneStep(t, `value = "u + w", at_most = 4`)
	trained, err := solver.Train(t.Context(), problem, defaultCPU(t), solver.Settings{MaxSteps: 1e7, Features: "affine"})
	if err != nil {
		t.Fatal(err)
	}
	for spread, want := range map[float64]string{0: "identical", 1: "the same table"} {
		result, err := solver.Simulator(func(_ context.Context, _ *policy.Policy, count int, _ int32) (rows [][]float64, _ error) {
			for i := range count {
				rows = append(rows, []float64{1, spread * math.Sin(float64(i))})
			}
			return rows, nil
		}).Evaluate(t.Context(), problem, trained.Policy, solver.Settings{Episodes: 101})
		if err != nil || result.Status != solver.Borderline || !strings.Contains(result.Notes[0], want) {
			t.Errorf("got %+v, %v", result, err)
		}
	}
}
