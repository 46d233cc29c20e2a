package solver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// fittedGain has 128 plants, whose k lies evenly from 0.68 to 1.315, out of order. So the third greatest is 1.305, and the third least
// 0.69. Its state counts the steps, and its log covered u up to 4.
func fittedGain(t *testing.T, runsOn bool, constraint string) *envs.Problem {
	t.Helper()
	rows := ""
	for i := range 128 {
		rows += fmt.Sprintf("[%v],", float64(i*37%128-64)/200)
	}
	problem, err := envs.Parse("gain.toml", fmt.Appendf(nil, `discount = 1
horizon = 1
runs_on = %v
params = {k = 1}
fit = {free = ["k"], measured = {x = "x"}}
state = [{name = "x", init = 0, next = "min(x + 1, 1) + 0*k"}]
action = [{name = "u", min = 0, max = 10}]
noise = [{name = "w", draw = "normal(0, 1)"}]
objective = {maximize = "u"}
constraint = [{name = "c", %s}]
policy = {features = "affine", clock = false}
[fitted]
rows = 500
error = {x = 0.1}
covered = {of = ["u"], low = [0], high = [4], outside = 0.02}
plants = {of = ["k"], rows = [%s]}`, runsOn, constraint, rows), nil)
	if err != nil {
		t.Fatal(err)
	}
	return problem
}

func judgeHolding(t *testing.T, problem *envs.Problem, action float64) *solver.Result {
	t.Helper()
	r, err := solver.Evaluate(t.Context(), problem, openCPU(t), holding(t, problem, action), solver.Settings{Episodes: 1 << 14})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAFittedBudgetMustHoldOnNearlyEveryPlant(t *testing.T) {
	const open = "borderline uncertain_plant"
	for _, c := range []struct {
		budget, want string
		low, high    float64
	}{
		{`value = "k*u + w/10", at_most = 1.31`, "feasible", 0.69, 1.305},
		{`value = "k*u + w/10", at_most = 1.3`, open, 0.69, 1.305},
		{`value = "k*u + w/10", at_most = 0.9`, "violated", 0.69, 1.305},
		{`value = "k*u + w/10", at_least = 0.685`, "feasible", 0.69, 1.305},
		{`value = "k*u + w/10", at_least = 0.695`, open, 0.69, 1.305},
		{`value = "k*u + w/10", equal_to = 1, within = 0.33`, "feasible", 0.68, 1.315},
		{`value = "k*u + w/10", equal_to = 0.97, within = 0.33`, open, 0.68, 1.315},
		{`value = "k*u + w/10", equal_to = 1.03, within = 0.33`, open, 0.68, 1.315},
		// The episodes' own noise is no part of the spread.
		{`value = "u + w/10", at_most = 1.01`, "feasible", 1, 1},
		// A normal draw passes 1.475 with a chance of 7%, and the mean of its worst tenth is 1.755.
		{`value = "5*k*u + w > 8", over = "ever", at_most = 0.08`, "feasible", 0, 0.07},
		{`value = "5*k*u + w > 8", over = "ever", at_most = 0.05`, open, 0, 0.07},
		{`value = "k*u + w/20", worst = 0.1, at_most = 1.37`, open, math.NaN(), 1.393},
	} {
		r := judgeHolding(t, fittedGain(t, false, c.budget), 1)
		got := r.Constraints[0]
		if strings.TrimSpace(r.Status+" "+got.Doubt) != c.want || math.Abs(float64(got.Low)-c.low) > 0.01 || math.Abs(float64(got.High)-c.high) > 0.01 {
			t.Errorf("%s: %s %s, from %v to %v", c.budget, r.Status, got.Doubt, got.Low, got.High)
		}
		if said := strings.Contains(fmt.Sprint(r.Notes), "longer log"); said != (c.want == open) {
			t.Errorf("%s: the notes are %q", c.budget, r.Notes)
		}
	}
}

func TestLaterStretchesLeaveRoomForThePlants(t *testing.T) {
	for rise, want := range map[float64]string{0.05: solver.Feasible, 0.2: solver.Borderline} {
		r := judgeHolding(t, fittedGain(t, true, fmt.Sprintf(`value = "k*u + %v*x + w/10", over = "average", at_most = 1.4`, rise)), 1)
		if r.Status != want {
			t.Errorf("with a later rise of %v, it is %s: %q", rise, r.Status, r.Notes)
		}
	}
}

func TestAFittedVerdictSaysWhatItRestsOn(t *testing.T) {
	r := judgeHolding(t, fittedGain(t, false, `value = "u + w/10", at_most = 9`), 5)
	if text, _ := json.Marshal(r); !strings.Contains(string(text), `"fitted":{"rows":500,"error":{"x":0.1},"undetermined":[],"plants":128}`) {
		t.Errorf("the result is %s", text)
	}
	if r.Status != solver.Violated || !strings.Contains(fmt.Sprint(r.Notes), "--set bound.outside_log=1") {
		t.Errorf("outside the log's region it is %s: %q", r.Status, r.Notes)
	}
}

func TestAutoAimsForNearlyEveryPlant(t *testing.T) {
	for budget, best := range map[string]float64{
		`value = "k*u + w/10", at_most = 2`:                      2 / 1.305,
		`value = "k*u + w/10", equal_to = 2, within = 1`:         3 / 1.315,
		`value = "k*u + w/5 > 3", over = "ever", at_most = 0.05`: (3 - 1.645/5) / 1.305,
	} {
		r := trainOnCPU(t, fittedGain(t, false, budget), solver.Settings{MaxSteps: 3e6})
		if got := float64(r.Objective.Mean); r.Status != solver.Feasible || got > best || got < 0.98*best || r.BestPossible != nil {
			t.Errorf("%s: %s at %v, where the best is %v; the best possible is said to be %v", budget, r.Status, got, best, r.BestPossible)
		}
	}
}

func TestAnOutsideJudgeKnowsOnlyTheStatedBudgets(t *testing.T) {
	problem, settings := fittedGain(t, false, `value = "k*u + w/10", at_most = 2`), solver.Settings{MaxSteps: 1e6}
	plant := solver.Simulator(func(_ context.Context, p *policy.Policy, episodes int, seed int32) (rows [][]float64, _ error) {
		for r, u := rand.New(rand.NewPCG(uint64(seed), 0)), actionAtRest(p); len(rows) < episodes; {
			rows = append(rows, []float64{u, 0.9*u + r.NormFloat64()/10})
		}
		return rows, nil
	})
	trained := trainOnCPU(t, problem, settings)
	rows, _ := plant(t.Context(), trained.Policy, 100, 0)
	check := func(r *solver.Result, err error) *solver.Result {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		if r.Status != solver.Feasible || len(r.Constraints) != 1 || r.Fitted != nil || r.Model != nil && len(r.Model.Constraints) != 1 {
			t.Errorf("the result is %+v", r)
		}
		return r
	}
	check(solver.EvaluateTable(problem, rows))
	check(plant.Evaluate(t.Context(), problem, trained.Policy, solver.Settings{}))
	if r := check(solver.Calibration{Simulator: plant}.Run(t.Context(), problem, openCPU(t), settings, trained)); r.Constraints[0].Mean < 1.9 {
		t.Errorf("the calibrated policy uses only %v of its budget", r.Constraints[0].Mean)
	}
}
