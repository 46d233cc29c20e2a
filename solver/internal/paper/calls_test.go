package paper_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/solver"
)

// watched is the CPU under some name. It counts the steps that it simulates, and each call takes a delay.
type watched struct {
	backend.Backend
	name   string
	delay  time.Duration
	steps  *atomic.Int64
	kernel engine.Kernel
	// A critic's program takes its first step in Start.
	isCritic bool
}

func watch(name string, delay time.Duration) watched {
	return watched{Backend: cpu, name: name, delay: delay, steps: new(atomic.Int64)}
}

func (w watched) Info() engine.Info {
	info := w.Backend.Info()
	info.Name = w.name
	return info
}

func (w watched) Load(ctx context.Context, p *engine.Program) (_ engine.Kernel, err error) {
	w.kernel, err = w.Backend.Load(ctx, p)
	w.isCritic = len(p.Products) > 0
	return w, err
}

func (w watched) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	time.Sleep(w.delay)
	results, err := w.kernel.Run(ctx, tasks)
	for i, result := range results {
		if w.steps.Add(result.Steps); w.isCritic {
			w.steps.Add(int64(tasks[i].Lanes))
		}
	}
	return results, err
}

func TestEnvStepsCountEverySimulatedStep(t *testing.T) {
	const iterations, rollouts, samples, horizon = 3, 1000, 300, 100
	for _, name := range []string{"cpu", "cuda"} {
		for _, taken := range []int{iterations, iterations - 1} { // the second ends as a time limit would
			on := watch(name, 0)
			trainer := must(solver.NewTrainer(builtIn("burgers"), on, solver.Settings{Method: "sampled", Iterations: iterations, Samples: samples, Episodes: 10}))
			var last solver.Iterate
			for range taken {
				last = must(trainer.Step(t.Context()))
			}
			if want := int64((taken+1)*rollouts+taken*samples) * horizon; last.EnvSteps != want {
				t.Errorf("%s: %d iterations took %d steps, want %d", name, taken, last.EnvSteps, want)
			}
			result := must(trainer.Finish(t.Context()))
			if got := result.EnvSteps + result.Review.EnvSteps; got != on.steps.Load() {
				t.Errorf("%s: %d iterations, the verdict and the review count %d steps, and the backend ran %d", name, taken, got, on.steps.Load())
			}
		}
	}
}

func TestOnAGPUAnIterationsCallsRunTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for name, want := range map[string]time.Duration{"cpu": 2 * time.Second, "cuda": time.Second} {
			s := solver.Settings{Method: "sampled", Eta: 0.02, Rollouts: 50}
			trainer := must(solver.NewTrainer(parse(scalar), watch(name, time.Second), s))
			must(trainer.Step(t.Context()))
			began := time.Now()
			if must(trainer.Step(t.Context())); time.Since(began) != want {
				t.Errorf("on %s, with calls of a second, an iteration takes %v", name, time.Since(began))
			}
		}
	})
}

func TestCallsThatRunTogetherChangeNoBit(t *testing.T) {
	p := parse(scalar, "0.5", "0.02")
	for _, s := range []solver.Settings{
		{Method: "sampled", Features: "quadratic"}, {Method: "sampled", Samples: 4}, {Method: "sampled", Critic: "sgd"}, {Method: "pgdual", DualEvery: 3},
	} {
		s.Eta, s.Iterations, s.Rollouts, s.Episodes = 0.02, 12, 50, 100
		want := train(t, p, s)
		trainer := must(solver.NewTrainer(p, watch("cuda", 0), s))
		for step := 1; !trainer.Done(); step++ {
			if must(trainer.Step(t.Context())); step%5 == 0 {
				checkpoint := must(trainer.Checkpoint())
				trainer = must(solver.NewTrainer(p, watch("cuda", 0), s))
				if err := trainer.Restore(checkpoint); err != nil {
					t.Fatal(err)
				}
			}
		}
		got := must(trainer.Finish(t.Context()))
		if near(t, fmt.Sprintf("%+v", s), summary(got), summary(want), 0); got.EnvSteps != want.EnvSteps {
			t.Errorf("%+v took %d steps, want %d", s, got.EnvSteps, want.EnvSteps)
		}
	}
}
