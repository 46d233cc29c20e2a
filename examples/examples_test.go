// Package examples_test holds the examples that read data or start from a law to answers worked out apart from the engine.
package examples_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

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

func open(t *testing.T, path string) (*envs.Problem, backend.Backend) {
	t.Helper()
	on := must(backend.Open("cpu", backend.Options{}))
	t.Cleanup(func() { on.Close() })
	return must(envs.ReadFile(path, nil)), on
}

func logged(t *testing.T, what string, r *solver.Result) *solver.Result {
	t.Helper()
	t.Logf("%s: %s, objective %.5g, %s %.5g, in %.2g steps", what, r.Status, r.Objective.Mean, r.Constraints[0].Name, r.Constraints[0].Mean, float64(r.EnvSteps))
	return r
}

func train(t *testing.T, path string) *solver.Result {
	t.Helper()
	problem, on := open(t, path)
	r := logged(t, "trained", must(solver.Train(t.Context(), problem, on, solver.Settings{})))
	if r.Status != solver.Feasible {
		t.Fatalf("the result is %+v", r)
	}
	return r
}

func judgeBase(t *testing.T, path string) *solver.Result {
	t.Helper()
	problem, on := open(t, path)
	base := feedback.Wrap[policy.Policy](must(features.BaseLaw(model.Of(problem))))
	return logged(t, "the base law", must(solver.Evaluate(t.Context(), problem, on, base, solver.Settings{Episodes: 10_000})))
}

// driveInC runs a vehicle's exports in a simulator of their own, which must give the result's values.
func driveInC(t *testing.T, r *solver.Result) {
	t.Helper()
	gcc, dir := testtool.Path(t, "gcc"), t.TempDir()
	for real, export := range map[string]func(*policy.Policy, *bytes.Buffer) error{
		"double": func(p *policy.Policy, w *bytes.Buffer) error { return p.Export(w, "c", "") },
		"float":  func(p *policy.Policy, w *bytes.Buffer) error { return p.ExportFloat32(w, "c", "") },
	} {
		var header bytes.Buffer
		if err := export(r.Policy, &header); err != nil {
			t.Fatal(err)
		}
		must(0, os.WriteFile(filepath.Join(dir, "policy.h"), header.Bytes(), 0o666))
		program := filepath.Join(dir, "vehicle")
		if out, err := exec.CommandContext(t.Context(), gcc, "-O2", "-DREAL="+real, "-I", dir, "testdata/vehicle.c", "-o", program, "-lm").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		drive := exec.CommandContext(t.Context(), program)
		drive.Stdin = bytes.NewReader(must(os.ReadFile("data/cycle.csv")))
		printed := bytes.NewReader(must(drive.Output()))
		for _, want := range []solver.Estimate{r.Objective.Estimate, r.Constraints[0].Estimate} {
			var mean, stdErr float64
			must(fmt.Fscan(printed, &mean, &stdErr))
			if t.Logf("C in %s: %.5g ± %.2g, against %.5g", real, mean, stdErr, want.Mean); !(math.Abs(mean-float64(want.Mean)) < 4*math.Hypot(stdErr, float64(want.StdErr))) {
				t.Error("they differ")
			}
		}
	}
}

func TestTheVehiclesExportHoldsItsWholeController(t *testing.T) {
	problem, on := open(t, "vehicle.toml")
	spec := *model.Of(problem)
	spec.Hidden = []int{6}
	basis := must(features.New(&spec, ""))
	weights := make([]float64, basis.Network().Weights())
	for i := range weights {
		weights[i] = 0.05 * math.Sin(float64(i*i))
	}
	p := feedback.Wrap[policy.Policy](must(basis.Law(nil, weights)))
	driveInC(t, must(solver.Evaluate(t.Context(), problem, on, p, solver.Settings{Episodes: 10_000})))
}

func TestTheVehicleLearnsToUseItsPreview(t *testing.T) {
	testtool.Long(t)
	base, trained := judgeBase(t, "vehicle.toml"), train(t, "vehicle.toml")
	if driveInC(t, trained); trained.Objective.Mean > base.Objective.Mean/4 {
		t.Error("it follows the cycle little better than the PI law")
	}
}

func TestTrainingBringsThePIDWithinANewBudget(t *testing.T) {
	testtool.Long(t)
	if base, trained := judgeBase(t, "pid.toml"), train(t, "pid.toml"); base.Status != solver.Violated || trained.Objective.Mean > base.Objective.Mean {
		t.Error("the PID should break the budget, and training should keep it with less error")
	}
}

// leastBill is a dynamic program that knows each week's load and prices in full, and pays a toll on each kWh charged.
func leastBill(hours [][]string, toll float64) (mean float64) {
	const levels, perKWh, rating = 161, 20, 60
	for week := range 52 {
		var ahead [levels]float64
		for hour := 168*week + 167; hour >= 168*week; hour-- {
			load, price := must(strconv.ParseFloat(hours[hour][1], 64)), must(strconv.ParseFloat(hours[hour][2], 64))
			var costs [2*rating + 1]float64
			for i := range costs {
				flow := float64(i-rating) / perKWh
				grid := load + max(flow/0.95, flow*0.95)
				costs[i] = max(price*grid, 0.04*grid) + toll*max(flow, 0)
			}
			var now [levels]float64
			for level := range now {
				now[level] = math.Inf(1)
				for next := max(level-rating, 0); next <= min(level+rating, levels-1); next++ {
					now[level] = min(now[level], costs[next-level+rating]+ahead[next])
				}
			}
			ahead = now
		}
		mean += ahead[0] / 52
	}
	return mean
}

// At every toll, the dynamic program's bill less the toll on the budget is a floor for policies that keep the budget.
func TestTheBatteryComesWithinThreePercentOfADynamicProgram(t *testing.T) {
	testtool.Long(t)
	hours, floor := must(csv.NewReader(bytes.NewReader(must(os.ReadFile("data/home.csv")))).ReadAll())[1:], 0.0
	for toll := 0.0; toll < 0.2; toll += 0.01 {
		bound := leastBill(hours, toll) - 48*toll
		if bound < floor {
			break
		}
		floor = bound
	}
	bill := float64(train(t, "battery.toml").Objective.Mean)
	if t.Logf("the floor is %.5g, and the bill with no battery %.5g", floor, leastBill(hours, 10)); bill > 1.03*floor || bill < 0.995*floor {
		t.Errorf("the bill is %v", bill)
	}
}

func TestAReactorTrainedWithoutSensorNoiseSurvivesALittle(t *testing.T) {
	testtool.Long(t)
	_, on := open(t, "polymer.toml")
	withNoise := func(kelvins string) *envs.Problem {
		return must(envs.ReadFile("polymer.toml", map[string]string{"jitter": "normal(0, " + kelvins + ")"}))
	}
	trained := logged(t, "with none", must(solver.Train(t.Context(), withNoise("0"), on, solver.Settings{Features: "neural"})))
	r := logged(t, "with 0.01 K", must(solver.Evaluate(t.Context(), withNoise("0.01"), on, trained.Policy, solver.Settings{Episodes: 8000})))
	if r.Constraints[0].Mean > 0.02 || r.Constraints[1].Mean > 0.02 {
		t.Errorf("the chances are %+v", r.Constraints)
	}
}
