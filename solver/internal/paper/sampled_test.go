package paper_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/testtool"
	"github.com/dpgpd/dpgpd/solver"
)

// lastQuarter returns the mean objective, and then each constraint's, over a run's last quarter.
func lastQuarter(t *testing.T, trainer *solver.Trainer) []float64 {
	t.Helper()
	var means []float64
	for quarter := trainer.Settings().Iterations / 4; !trainer.Done(); {
		it, err := trainer.Step(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if means == nil {
			means = make([]float64, 1+len(it.Constraints))
		}
		for i, value := range append([]float64{it.Objective}, it.Constraints...) {
			if it.Iteration > 3*quarter {
				means[i] += value / float64(quarter)
			}
		}
	}
	return means
}

func TestWithoutNoiseSampledFollowsExact(t *testing.T) {
	p := parse(scalar, "+ w", "+ 0.1", "0.9\n", "0.9\nhorizon = 300\n", "0.5", "0.2")
	wide := must(backend.Open("cpu", backend.Options{Precision: "f64"}))
	defer wide.Close()
	s := solver.Settings{Method: "exact", Eta: 0.05, Tau: new(0.3), Iterations: 40, Samples: 20, Episodes: 2}
	want := train(t, p, s)
	s.Method = "sampled"
	got := must(solver.Train(t.Context(), p, wide, s))
	if want.Constraints[0].Multiplier == 0 {
		t.Fatal("the constraint never mattered")
	}
	near(t, "λ and the gain", append(gain(got), summary(got)[0]), append(gain(want), summary(want)[0]), 1e-9)
}

func TestSampledMethodsFindTheSaddleOfTwoConstraints(t *testing.T) {
	p := parse(scalar, "at_most = 0.5", "at_most = 0.5\n[[constraint]]\nname = 'level'\nvalue = 'x'\nat_least = 1", "0.9\n", "0.7\n")
	best := train(t, p, solver.Settings{Method: "riccati"})
	if best.Constraints[0].Multiplier == 0 || best.Constraints[1].Multiplier == 0 {
		t.Fatalf("the problem is too easy: %+v", best.Constraints)
	}
	for _, s := range []solver.Settings{
		{Method: "sampled", Eta: 0.02, Tau: new(0.0), Rollouts: 500},
		{Method: "sampled", Eta: 0.02, Tau: new(0.0), Critic: "sgd", Samples: 1000},
		{Method: "pgdual", Eta: 0.005, DualEta: 0.1, DualEvery: 5},
	} {
		s.Iterations = 1000
		near(t, s.Method+s.Critic, lastQuarter(t, must(solver.NewTrainer(p, cpu, s))), []float64{float64(best.Objective.Mean), 0.5, 1}, 0.04)
	}
}

// bounded is not linear-quadratic in three ways, and only watches its state through noise.
var bounded = []string{
	`name = "u"`, "name = 'u'\nmin = -0.5\nmax = 1", `"u^2"`, `"abs(u)"`, "0.9\n", "0.8\n",
	"at_most = 0.5", "at_most = 5\n[policy]\nobserve = ['x + w']",
}

func TestEveryKindOfFeaturesTrains(t *testing.T) {
	for _, method := range []string{"sampled", "pgdual"} {
		for _, kind := range []string{"linear", "affine", "quadratic", "rbf", ""} {
			edits := slices.Clone(bounded)
			if kind == "" {
				edits[len(edits)-1] += "\nfeatures = ['tanh(obs)', 1]"
			}
			r := train(t, parse(scalar, edits...), solver.Settings{Method: method, Features: kind, Eta: 0.02, Iterations: 40, Rollouts: 100, Episodes: 4000})
			// With no control, the objective is 3.9.
			if r.Objective.Mean > 2.4 || r.Status != solver.Feasible {
				t.Errorf("%s with %q: %s at %v", method, kind, r.Status, r.Objective.Mean)
			}
		}
	}
}

// failing fails its next call of a kernel once calls runs out.
type failing struct {
	backend.Backend
	kernel engine.Kernel
	calls  *int
}

var errInjected = errors.New("injected")

func (f failing) Load(ctx context.Context, p *engine.Program) (engine.Kernel, error) {
	kernel, err := f.Backend.Load(ctx, p)
	return failing{f.Backend, kernel, f.calls}, err
}

func (f failing) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	if *f.calls--; *f.calls == 0 {
		return nil, errInjected
	}
	return f.kernel.Run(ctx, tasks)
}

func TestFailedStepsAndCheckpointsChangeNoBit(t *testing.T) {
	for _, s := range []solver.Settings{
		{Method: "sampled", Features: "quadratic"}, {Method: "sampled", Samples: 4}, {Method: "sampled", Critic: "sgd", Rollouts: 50},
		{Method: "pgdual", DualEvery: 3}, {Method: "pgdual", Critic: "sgd"}, {Method: "exact"}, {Method: "approx"}, {Method: "riccati"},
	} {
		s.Eta, s.Iterations, s.Episodes = 0.02, 12, 100
		p := parse(scalar, "0.5", "0.02")
		want := train(t, p, s)
		trainer := must(solver.NewTrainer(p, cpu, s))
		for step := 0; !trainer.Done(); step++ {
			checkpoint := must(trainer.Checkpoint())
			trainer = must(solver.NewTrainer(p, failing{Backend: cpu, calls: new(2 - step%2)}, s))
			if err := trainer.Restore(checkpoint); err != nil {
				t.Fatal(err)
			}
			if _, err := trainer.Step(t.Context()); errors.Is(err, errInjected) {
				must(trainer.Step(t.Context()))
			}
		}
		resumed := must(solver.NewTrainer(p, cpu, s))
		if err := resumed.Restore(must(trainer.Checkpoint())); err != nil {
			t.Fatal(err)
		}
		got := must(resumed.Finish(t.Context()))
		near(t, fmt.Sprintf("%+v", s), summary(got), summary(want), 0)
		if got.EnvSteps != want.EnvSteps || got.Iterations != want.Iterations || got.Stop != want.Stop || want.Constraints[0].Multiplier == 0 {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestAFailingRunNamesTheIterationAndKeepsTheLastGoodPolicy(t *testing.T) {
	for _, c := range []struct {
		settings solver.Settings
		edits    []string
		want     string
	}{
		{solver.Settings{Method: "sampled", Eta: 0.01}, []string{"0.9*x", "x^3"}, "under the starting policy"},
		{solver.Settings{Method: "pgdual", Eta: 0.3}, []string{"minimize", "maximize", "+ u", "+ 5*u"}, "lower eta"},
		{solver.Settings{Method: "sampled", Eta: 0.01}, []string{`"x^2"`, `"sqrt(x + 3.5) + 0*u"`, "0.5", "100"}, "left its domain"},
		{solver.Settings{Method: "sampled", Eta: 1}, []string{"minimize", "maximize"}, "convex in the action"},
	} {
		trainer := must(solver.NewTrainer(parse(scalar, c.edits...), cpu, c.settings))
		for iteration := 1; ; iteration++ {
			good := feedback.Of(must(trainer.Policy())).Weights
			if _, err := trainer.Step(t.Context()); err != nil {
				mentions(t, err.Error(), fmt.Sprintf("iteration %d:", iteration), c.want)
				near(t, "the policy", feedback.Of(must(trainer.Policy())).Weights, good, 0)
				break
			}
		}
	}
}

func TestLambdaMaxCapsTheMultiplier(t *testing.T) {
	for _, method := range []string{"exact", "riccati"} {
		r := train(t, builtIn("nav-quadratic"), solver.Settings{Method: method, LambdaMax: 0.25, Iterations: 10000})
		if r.Constraints[0].Multiplier != 0.25 || r.Stop != "converged" || r.Status != solver.Violated {
			t.Errorf("%s: %+v", method, r)
		}
	}
}

func TestSampledNearsThePapersValueOnBurgers(t *testing.T) {
	s := solver.Settings{Method: "sampled", Iterations: 1500, Rollouts: 128}
	means := lastQuarter(t, must(solver.NewTrainer(builtIn("burgers"), cpu, s)))
	if math.Abs(means[0]/-22.7-1) > 0.05 || math.Abs(means[1]/-20-1) > 0.1 {
		t.Errorf("got %v", means)
	}
}

func TestTheSGDCriticAveragesToTheOptimum(t *testing.T) {
	testtool.Long(t)
	s := solver.Settings{Method: "sampled", Critic: "sgd", Samples: 2000, Eta: 0.001, Iterations: 20000}
	means := lastQuarter(t, must(solver.NewTrainer(builtIn("nav-quadratic"), cpu, s)))
	near(t, "against the optimum", []float64{means[0] / -595.5, means[1] / -90}, []float64{1, 1}, 0.005)
}

func TestRadialFeaturesOutsideTheSamplesDoNotBlowUp(t *testing.T) {
	// The noise carries the state, and so the bumps, well past the start that ν draws from.
	p := parse(scalar, "normal(0, 0.1)", "normal(0, 1)", "0.5", "100")
	r := train(t, p, solver.Settings{Method: "sampled", Features: "rbf", Eta: 0.01, Iterations: 30, Rollouts: 100, Episodes: 4000})
	// With no control the objective is 38, and at best 10.3.
	if r.Objective.Mean > 16 {
		t.Errorf("the objective is %v", r.Objective.Mean)
	}
}
