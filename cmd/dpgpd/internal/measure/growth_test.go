package measure_test

import (
	"fmt"
	"math"
	"runtime/debug"
	"testing"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/measure"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

func openCPU(b *testing.B) backend.Backend {
	on, err := backend.Open("cpu", backend.Options{})
	check(b, err)
	b.Cleanup(func() { check(b, on.Close()) })
	return on
}

// reportGrowth runs both in turn, and reports the ratio of their fastest times.
func reportGrowth(b *testing.B, smaller, larger func()) {
	fastest := [2]float64{math.Inf(1), math.Inf(1)}
	for b.Loop() {
		for i, run := range []func(){smaller, larger} {
			start := time.Now()
			run()
			fastest[i] = min(fastest[i], time.Since(start).Seconds())
		}
	}
	b.ReportMetric(fastest[1]/fastest[0], "times-as-long")
}

// gradientOver differentiates a hanging pendulum under a network. Its torque is too weak to swing it up,
// so no lane is lost however long the horizon.
func gradientOver(b *testing.B, horizon, batch int) func() {
	plant := envs.New("hanging", 1)
	plant.Horizon(horizon)
	angle, spin, torque := plant.State("angle", plant.Uniform(1, -1, 1)), plant.State("spin", plant.Uniform(1, -1, 1)), plant.Action("torque", 1)
	torque.Bounds(-2, 2)
	faster := spin.Add(torque.Sub(angle.Sin().Mul(15)).Sub(spin.Mul(3)).Mul(0.05)).Add(plant.Noise("gust", plant.Normal(1, 0, 0.1)))
	spin.Next(faster)
	angle.Next(angle.Add(faster.Mul(0.05)))
	plant.Minimize(envs.Average(angle.Square().Add(torque.Square())))
	problem, err := plant.Build()
	check(b, err)
	job, err := measure.Prepare(b.Context(), problem, measure.Policy{Features: "neural", Hidden: []int{32, 32}}, measure.Gradient, openCPU(b))
	check(b, err)
	return func() {
		outcome, err := job.Run(b.Context(), batch)
		check(b, err)
		if outcome.Steps != int64(horizon*batch) || !(outcome.Slope.Norm > 0) {
			b.Fatalf("%d steps gave the gradient %v", outcome.Steps, outcome.Slope)
		}
	}
}

func BenchmarkGradientMemory(b *testing.B) {
	run := gradientOver(b, 100_000, 128)
	debug.FreeOSMemory()
	peak := watchMemory()
	for b.Loop() {
		run()
	}
	b.ReportMetric(float64(peak())/1e6, "peak-MB")
}

func BenchmarkGradientGrowth(b *testing.B) {
	for _, horizon := range []int{200, 2000} {
		b.Run(fmt.Sprint("horizon=", horizon), func(b *testing.B) { reportGrowth(b, gradientOver(b, horizon, 128), gradientOver(b, 10*horizon, 128)) })
	}
	b.Run("batch=512", func(b *testing.B) { reportGrowth(b, gradientOver(b, 200, 512), gradientOver(b, 200, 5120)) })
}

// lookingUp has each lane start anywhere in a table, and wander through it by its noise and what it reads.
func lookingUp(b *testing.B, size int) func() {
	values := make([]float64, size)
	for i := range values {
		values[i] = math.Sin(float64(i))
	}
	table := lane.NewTable(values)
	kernel, err := rollout.Load(b.Context(), openCPU(b), engine.Scan{
		StartDraws: engine.Draws{Uniforms: 1}, StepDraws: engine.Draws{Normals: 1},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) { return in.Uniforms.Mul(size), graph.Of(1000) },
		Step: func(in engine.Inputs) graph.Expr {
			return in.Carry.Add(1).Add(in.Normals).Add(graph.Lookup(table, in.Carry)).Add(graph.Lookup(table, in.Index)).Mod(size)
		},
		Finish: func(in engine.Inputs) engine.Row { return engine.Row{Stats: in.Carry} },
	})
	check(b, err)
	return func() {
		_, err := rollout.RunOne(b.Context(), kernel, engine.Task{Lanes: 4096})
		check(b, err)
	}
}

func BenchmarkTableGrowth(b *testing.B) {
	for _, size := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint("values=", size), func(b *testing.B) { reportGrowth(b, lookingUp(b, size), lookingUp(b, 10*size)) })
	}
}
