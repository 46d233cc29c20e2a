package measure

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// faulty is a backend that changes each task before it runs it, or each result after.
type faulty struct {
	engine.Backend
	kernel engine.Kernel
	before func(*engine.Task)
	after  func(*engine.Result)
}

func (f faulty) Load(ctx context.Context, p *engine.Program) (_ engine.Kernel, err error) {
	f.kernel, err = f.Backend.Load(ctx, p)
	return f, err
}

func (f faulty) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	tasks = slices.Clone(tasks)
	for i := range tasks {
		f.before(&tasks[i])
	}
	results, err := f.kernel.Run(ctx, tasks)
	for i := range results {
		f.after(&results[i])
	}
	return results, err
}

func TestABackendThatDisagreesIsNotTimed(t *testing.T) {
	cpu, problem := must(backend.Open("cpu", backend.Options{})), must(envs.BuiltIn("nav-quadratic"))
	otherNoise := faulty{Backend: cpu, before: func(task *engine.Task) { task.Seed++ }, after: func(*engine.Result) {}}
	wrongProduct := faulty{Backend: cpu, before: func(*engine.Task) {}, after: func(r *engine.Result) { r.Products[0][0] *= 1.1 }}
	refused := func(stage string, on backend.Backend) {
		s := Series{Problem: problem, Stage: stage, Backend: on, Batches: []int{8}, Time: time.Millisecond}
		if err := s.Run(t.Context(), func(Row) { t.Errorf("%s was timed", stage) }); err == nil || !strings.Contains(err.Error(), "differ from the oracle") {
			t.Errorf("%s gave the error %v", stage, err)
		}
	}
	for _, stage := range Stages {
		refused(stage, otherNoise)
	}
	refused(Critic, wrongProduct)
	refused(Gradient, faulty{Backend: cpu, before: func(*engine.Task) {}, after: func(r *engine.Result) { floats.Scale(1.01, r.Gradient) }})
}

func TestChaosAndDivergenceAreNoFault(t *testing.T) {
	for name, next := range map[string]func(x envs.Expr) envs.Expr{
		"chaotic":   func(x envs.Expr) envs.Expr { return x.Mul(3.9).Mul(envs.Value(1).Sub(x)) },
		"divergent": func(x envs.Expr) envs.Expr { return x.Square().Add(1) },
	} {
		b := envs.New(name, 0.99)
		x := b.State("x", b.Uniform(1, 0, 1))
		x.Next(next(x.Expr).Add(b.Action("a", 1)))
		b.Minimize(envs.Sum(x))
		if _, err := Prepare(t.Context(), must(b.Build()), Policy{}, Rollouts, must(backend.Open("cpu", backend.Options{}))); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestPatienceEndsASeries(t *testing.T) {
	for _, c := range []struct {
		patience time.Duration
		lastOnly bool
		want     []int
	}{{0, false, []int{256, 1024}}, {math.MaxInt64, true, []int{1024}}, {1, true, []int{256}}} {
		s := Series{
			Problem: must(envs.BuiltIn("nav-quadratic")), Stage: Rollouts, Backend: must(backend.Open("cpu:plain", backend.Options{})),
			Batches: Ladder(2000), Patience: c.patience, LastOnly: c.lastOnly, Time: time.Millisecond,
		}
		var got []int
		if err := s.Run(t.Context(), func(r Row) { got = append(got, r.Batch) }); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}
