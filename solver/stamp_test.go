package solver_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// gauges has a hard limit, a tail, and a ramp that goes on past the horizon. No action moves them.
const gauges = `discount = 1
horizon = 10
state = [{name = "flat", init = "uniform(10, 20)", next = "flat"}, {name = "bell", init = 0, next = "w"}, {name = "ramp", init = 0, next = "ramp + 1"}]
noise = [{name = "w", draw = "normal(0, 1)"}]
action = [{name = "u", min = 0, max = 10}]
objective = {maximize = "u", over = "average"}
constraint = [{name = "wear", value = "u + w", over = "average", at_most = 4}]
solver.max_steps = 2e6
[policy]
features = [1]
`

func trainGauges(t *testing.T, text string, settings solver.Settings) (*envs.Problem, backend.Backend, *solver.Result) {
	t.Helper()
	problem, err := envs.Parse("gauges.toml", []byte(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	on, err := backend.Open("cpu", backend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { on.Close() })
	r, err := solver.Train(t.Context(), problem, on, settings)
	if err != nil {
		t.Fatal(err)
	}
	return problem, on, r
}

func TestATrainingStampsItsPolicy(t *testing.T) {
	for runsOn, lastStep := range map[string]float64{"false": 9, "true": 79} {
		_, _, r := trainGauges(t, "runs_on = "+runsOn+"\n"+gauges, solver.Settings{})
		low, high := r.Policy.Range()
		if r.Policy.Verdict() != solver.Feasible || len(low) != 3 {
			t.Fatalf("%s gave %q, from %v", r.Status, r.Policy.Verdict(), low)
		}
		if low[0] < 7.5 || high[0] > 22.5 || low[1] < -7 || high[1] > 7 || high[2] < lastStep || high[2] > 1.1*lastStep {
			t.Errorf("the range is too wide, or lacks step %v: %v to %v", lastStep, low, high)
		}
		random, outside := rand.New(rand.NewPCG(1, 2)), 0
		for range 100_000 {
			if status, _ := r.Policy.Status([]float64{10 + 10*random.Float64(), random.NormFloat64(), random.Float64() * lastStep}); status != policy.StatusOK {
				outside++
			}
		}
		if t.Log(low, high, outside); outside > 10 {
			t.Errorf("%d ordinary inputs are outside %v to %v", outside, low, high)
		}
	}
}

func TestNoVerdictOutlivesItsTraining(t *testing.T) {
	problem, on, first := trainGauges(t, "runs_on = false\n"+gauges, solver.Settings{})
	trainer, err := solver.NewTrainer(problem, on, solver.Settings{Init: first.Policy})
	if err != nil {
		t.Fatal(err)
	}
	if p, err := trainer.Policy(); err != nil || p.Verdict() != "" {
		t.Errorf("a training that has only begun has the verdict %q, %v", p.Verdict(), err)
	}

	worn := func(_ context.Context, p *policy.Policy, episodes int, seed int32) (rows [][]float64, _ error) {
		if action, _ := p.Act([]float64{math.NaN(), 0, 0}); p.Verdict() != "" || !math.IsNaN(action[0]) {
			t.Errorf("a simulator got the verdict %q, and %v for a NaN", p.Verdict(), action)
		}
		for i := range episodes {
			rows = append(rows, []float64{1, 100 + float64(i) + float64(seed)/1e10})
		}
		return rows, nil
	}
	r, err := solver.Calibration{Simulator: worn, Episodes: 16}.Run(t.Context(), problem, on, solver.Settings{}, first)
	if err != nil {
		t.Fatal(err)
	}
	if low, _ := r.Policy.Range(); r.Policy.Verdict() != solver.Violated || low != nil || first.Policy.Verdict() != solver.Feasible {
		t.Errorf("%s on the simulator gave %q, from %v", r.Status, r.Policy.Verdict(), low)
	}
	if action, _ := r.Policy.Act([]float64{math.NaN(), 0, 0}); action[0] != 0 {
		t.Errorf("the safe action is %v", action)
	}

	reordered, err := envs.Parse("p.toml", []byte(gauges+`observe = ["ramp", "flat", "bell"]`), nil)
	if err != nil {
		t.Fatal(err)
	}
	_, before := first.Policy.Range()
	if _, after := solver.Match(reordered, first.Policy).Range(); !slices.Equal(after, []float64{before[2], before[0], before[1]}) {
		t.Errorf("Match made %v of %v", after, before)
	}
}

func TestAnInputThatIsNotFiniteOnTheModelFailsTheEpisode(t *testing.T) {
	_, _, r := trainGauges(t, "runs_on = false\n"+gauges+`observe = ["flat", "1/(ramp - 3)"]`, solver.Settings{})
	if r.Status != solver.Violated || r.Diverged != r.Episodes {
		t.Errorf("it is %s, with %d of %d diverged", r.Status, r.Diverged, r.Episodes)
	}
}
