package solver_test

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/testtool"
	"github.com/dpgpd/dpgpd/solver"
)

func openCPU(t testing.TB) backend.Backend {
	t.Helper()
	cpu, err := backend.Open("cpu", backend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cpu.Close() })
	return cpu
}

func needVectorPath(t *testing.T) {
	if openCPU(t).Info().Device == "plain" {
		t.Skip("too slow without vector instructions")
	}
}

func trainOnCPU(t *testing.T, problem *envs.Problem, settings solver.Settings) *solver.Result {
	t.Helper()
	result, err := solver.Train(t.Context(), problem, openCPU(t), settings)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// trainAffine is for the tests of what a linear policy can reach.
func trainAffine(t *testing.T, problem *envs.Problem, settings solver.Settings) *solver.Result {
	t.Helper()
	if model.Of(problem).FeatureKind == "auto" {
		settings.Features = "affine"
	}
	return trainOnCPU(t, problem, settings)
}

func actionAt(t *testing.T, r *solver.Result, input ...float64) float64 {
	t.Helper()
	action, err := r.Policy.Act(input)
	if err != nil {
		t.Fatal(err)
	}
	return action[0]
}

func hardProblem(t *testing.T, name string, set map[string]string) *envs.Problem {
	t.Helper()
	problem, err := envs.ReadFile(filepath.Join("testdata", "auto", name+".toml"), set)
	if err != nil {
		t.Fatal(err)
	}
	return problem
}

var brief = solver.Settings{MaxSteps: 1e8}

func within(got solver.Number, want, share float64) bool {
	return math.Abs(float64(got)-want) <= share*math.Abs(want)
}

func TestAutoMatchesRiccatiOnAwkwardPlants(t *testing.T) {
	testtool.Long(t)
	// The narrow band's margin is dear, so it needs the usual certificate.
	for name, settings := range map[string]solver.Settings{"unstable": brief, "kelvin": brief, "deterministic": brief, "narrow-band": {}} {
		problem := hardProblem(t, name, nil)
		want, got := trainOnCPU(t, problem, solver.Settings{Method: "riccati"}), trainAffine(t, problem, settings)
		if got.Status != solver.Feasible || math.Abs(float64(got.Objective.Mean-want.Objective.Mean)) > float64(0.005*want.Objective.Mean+3*got.Objective.StdErr) {
			t.Errorf("%s: %s at %g, want feasible at %g", name, got.Status, got.Objective.Mean, want.Objective.Mean)
		}
		if λ := want.Constraints[0].Multiplier; !within(got.Constraints[0].Multiplier, float64(λ), 0.1) {
			t.Errorf("%s: multiplier %g, want %g", name, got.Constraints[0].Multiplier, λ)
		}
	}
}

func TestAutoKeepsAwkwardBudgets(t *testing.T) {
	for name, objective := range map[string]float64{
		"least-effort":     0.24, // no gradient at the start, and an indicator
		"hinge":            18,   // a bound of 0 that only the interior keeps
		"hinge-and-effort": 22,   // and one that presses against another constraint
		"zero-bound":       11.7, // and a constraint that never stirs
		"plateau":          0.99, // an objective that is 0 all around the start
		"runaway":          62,   // the resting action overflows, and the state is seen through noise
	} {
		r := trainAffine(t, hardProblem(t, name, nil), brief)
		if r.Status != solver.Feasible || gain(r.Objective, objective) < 0 || r.EnvSteps > brief.MaxSteps {
			t.Errorf("%s: %s at %g in %d steps, want feasible at %g or better", name, r.Status, r.Objective.Mean, r.EnvSteps, objective)
		}
	}
}

// The slope of the hinge, taken under noise and along the effort's bound, often points the wrong way.
func TestAutoBacksAwayFromAHingeOnSeveralSeeds(t *testing.T) {
	for seed := range uint64(6) {
		if r := trainAffine(t, hardProblem(t, "hinge-and-effort", nil), solver.Settings{MaxSteps: brief.MaxSteps, Seed: &seed}); r.Status != solver.Feasible {
			t.Errorf("seed %d: %s", seed, r.Status)
		}
	}
}

// Whole turns of the pendulum make the models noisy, and their multipliers too low. Rest keeps the budget.
func TestAutoDoesNotWanderOutOfABudget(t *testing.T) {
	needVectorPath(t)
	r := trainAffine(t, hardProblem(t, "swing-up", map[string]string{"bound.e": "30"}), solver.Settings{MaxSteps: 3e8, Seed: new(uint64(1))})
	if r.Status != solver.Feasible {
		t.Errorf("%s at %+v", r.Status, r.Constraints[0].Estimate)
	}
}

func TestAutoSaysThatAnObjectiveHasNoLimit(t *testing.T) {
	if r := trainOnCPU(t, hardProblem(t, "unbounded", nil), brief); !strings.Contains(strings.Join(r.Notes, "\n"), "without limit") {
		t.Errorf("%g, with the notes %q", r.Objective.Mean, r.Notes)
	}
}

func TestAutoNamesConflictingBudgets(t *testing.T) {
	r := trainOnCPU(t, hardProblem(t, "conflict", nil), brief)
	if r.Status != solver.Violated || r.Stop != "infeasible" || !strings.Contains(strings.Join(r.Notes, "\n"), "conflicts") {
		t.Fatalf("%s, %s, %q", r.Status, r.Stop, r.Notes)
	}
	// Deadbeat control leaves the start and the noise: 1 + 0.25·0.9/0.1. No control takes no effort.
	if deviation, effort := *r.Constraints[0].Best, *r.Constraints[1].Best; !within(deviation, 3.25, 0.03) || effort > 1e-3 {
		t.Errorf("best values %g and %g, want 3.25 and 0", deviation, effort)
	}
}

// heater states one problem in any units of its state, its action and its signals.
func heater(t *testing.T, offset, state, action, signal float64) *envs.Problem {
	b := envs.New("heater", 0.9)
	x, u := b.State("x", b.Normal(1, offset, state)), b.Action("u", 1)
	u.Bounds(0, math.Inf(1))
	warmth, power := x.Sub(offset).Div(state), u.Div(action)
	x.Next(warmth.Mul(0.8).Add(power).Add(b.Noise("w", b.Normal(1, 0, 0.3))).Mul(state).Add(offset))
	b.Minimize(envs.Sum(warmth.Sub(3).Abs().Mul(signal)))
	b.AtMost("energy", envs.Sum(power.Square().Div(signal)), 4/signal)
	problem, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return problem
}

func TestAutoIgnoresUnits(t *testing.T) {
	want := trainAffine(t, heater(t, 0, 1, 1, 1), brief)
	for _, units := range [][4]float64{{300, 1, 5000, 1e8}, {0, 1e-6, 1e-4, 1e-7}, {1e5, 1e3, 1e7, 1}} {
		got, signal := trainAffine(t, heater(t, units[0], units[1], units[2], units[3]), brief), units[3]
		if got.Status != solver.Feasible || !within(got.Objective.Mean, float64(want.Objective.Mean)*signal, 0.005) ||
			!within(got.Constraints[0].Multiplier, float64(want.Constraints[0].Multiplier)*signal*signal, 0.05) {
			t.Errorf("units %v: %s, %+v, %+v; plain units give %+v, %+v", units, got.Status, got.Objective, got.Constraints, want.Objective, want.Constraints)
		}
	}
}

func TestAutoCutShortStillCertifies(t *testing.T) {
	for stop, settings := range map[string]solver.Settings{"time_limit": {TimeLimit: 1e-9, Features: "rbf"}, "iteration_limit": {Iterations: 5, Features: "quadratic"}} {
		r := trainOnCPU(t, heater(t, 0, 1, 1, 1), settings)
		if r.Stop != stop || r.Status != solver.Feasible || r.Episodes == 0 || len(r.Policy.Features()) < 3 {
			t.Errorf("want feasible at its %s, got %+v with features %v", stop, r, r.Policy.Features())
		}
	}
}

func TestAutoResumesFromEveryIteration(t *testing.T) {
	resumesFromEveryIteration(t, heater(t, 0, 1, 1, 1), solver.Settings{MaxSteps: 1e7, Features: "quadratic"})
}

func TestAutoResumesASearchThatStartedAgain(t *testing.T) {
	for _, name := range []string{"thin-wall", "slow-leak"} {
		r := resumesFromEveryIteration(t, builtInOrExample(t, "faults/"+name+".toml", nil), solver.Settings{MaxSteps: 3e7, Features: "affine"})
		if !strings.Contains(strings.Join(r.Notes, " "), "started again") {
			t.Errorf("%s: the notes are %q", name, r.Notes)
		}
	}
}

func resumesFromEveryIteration(t *testing.T, problem *envs.Problem, settings solver.Settings) *solver.Result {
	want, cpu := trainOnCPU(t, problem, settings), openCPU(t)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	var checkpoint []byte
	for {
		trainer, err := solver.NewTrainer(problem, cpu, settings)
		if err == nil && checkpoint != nil {
			err = trainer.Restore(checkpoint)
		}
		if err != nil {
			t.Fatal(err)
		}
		if _, err := trainer.Finish(cancelled); !errors.Is(err, context.Canceled) {
			t.Fatalf("a cancelled Finish gave %v", err)
		}
		if trainer.Done() {
			got, err := trainer.Finish(t.Context())
			if err != nil || !reflect.DeepEqual(got.Policy.Weights(), want.Policy.Weights()) || got.EnvSteps != want.EnvSteps {
				t.Fatalf("got %+v, %v; want %+v", got, err, want)
			}
			return got
		}
		if _, err = trainer.Step(t.Context()); err == nil {
			checkpoint, err = trainer.Checkpoint()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestAutoRefusesAChanceTooSmallToCertify(t *testing.T) {
	_, err := solver.NewTrainer(builtInOrExample(t, "reservoir.toml", map[string]string{"spill": "1e-9"}), openCPU(t), solver.Settings{})
	if !errors.Is(err, solver.ErrInput) || !strings.Contains(err.Error(), "4961845128 episodes") {
		t.Errorf("got %v", err)
	}
}
