package report

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// check fails the test on the error of a call: check(f())(t).
func check[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// judged makes a run of a problem, with these leading weights, a real verdict and a noisy history.
func judged(t *testing.T, b *envs.Builder, iterations int, weights ...float64) Run {
	t.Helper()
	problem := check(b.Build())(t)
	spec := model.Of(problem)
	basis := check(features.New(spec, ""))(t)
	all := make([]float64, basis.Network().Weights())
	copy(all, weights)
	l := check(basis.Law(basis.Place(nil), all))(t)
	cpu := check(backend.Open("cpu", backend.Options{Threads: 1}))(t)
	defer cpu.Close()
	result := check(solver.Evaluate(t.Context(), problem, cpu, feedback.Wrap[policy.Policy](l), solver.Settings{Episodes: 400}))(t)
	result.Method, result.Stop, result.Iterations = "auto", "converged", iterations
	run := Run{Name: "runs/" + spec.Name, Spec: spec, Law: l, Result: result, Settings: solver.Settings{Method: "auto"}}
	random := rand.New(rand.NewPCG(1, uint64(iterations)))
	for i := range iterations {
		near := func(mean solver.Number) float64 {
			return float64(mean) * (1 + math.Exp(-8*float64(i)/float64(iterations)) + 0.05*random.NormFloat64())
		}
		it := solver.Iterate{Iteration: i + 1, EnvSteps: int64(i+1) * 1000, Objective: near(result.Objective.Mean)}
		for _, c := range result.Constraints {
			it.Constraints, it.Multipliers = append(it.Constraints, near(c.Mean)), append(it.Multipliers, near(1))
		}
		run.History = append(run.History, it)
	}
	return run
}

// oven holds a temperature near 300 K, with a budget on power and a chance of overheating.
func oven(name string, power float64) *envs.Builder {
	b := envs.New(name, 1)
	b.Horizon(60)
	kelvin, heat := b.State("kelvin", b.Uniform(1, 295, 296)), b.Action("heat", 1)
	heat.Bounds(0, 2)
	kelvin.Next(kelvin.Add(heat).Sub(kelvin.Sub(290).Mul(0.05)).Add(b.Noise("draught", b.Normal(1, 0, 0.2))))
	b.Minimize(envs.Average(kelvin.Sub(300).Square()))
	b.AtMost("power", envs.Average(heat), power)
	b.AtMost("overheat", envs.Ever(kelvin.Greater(300.7)), 0.2)
	return b
}

func ovenRun(t *testing.T, power float64, iterations int) Run {
	t.Helper()
	return judged(t, oven("oven", power), iterations, -0.5, 150.5)
}

// wide has the most states, actions and constraints, in variables of the given size, all with long names.
func wide(size, horizon int) *envs.Builder {
	b, long := envs.New("wide", 0.99), strings.Repeat("long", 24)
	b.Horizon(horizon)
	b.Observe("jitter", b.Noise("w", b.Normal(1, 0, 1)))
	for i := range model.MaxStates / size {
		x := b.State(fmt.Sprint("x", i, long), b.Normal(size, 0, 1))
		x.Next(x.Mul(-0.99).Add(b.Action(fmt.Sprint("u", i, long), size)))
		if i < model.MaxConstraints {
			b.AtMost(fmt.Sprint("c", i, long), envs.Sum(x.Square().Sum()), 1e4)
		}
	}
	b.Minimize(envs.Sum(1))
	return b
}

func page(t *testing.T, runs ...Run) string {
	t.Helper()
	var text strings.Builder
	if err := Write(t.Context(), &text, runs...); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func wantIn(t *testing.T, page string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		_, after, found := strings.Cut(page, part)
		if !found {
			t.Fatalf("the page lacks %q, or has it out of order", part)
		}
		page = after
	}
}
