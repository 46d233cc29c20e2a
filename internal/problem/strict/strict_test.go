package strict_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/integrate"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/problem/strict"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestASearchStartsWithTheCheapestStepsThatWillDo(t *testing.T) {
	for _, c := range []struct {
		rates    [2]string
		substeps int
		want     string
	}{
		{[2]string{"v", "u - x"}, 1, "1 Runge-Kutta step"},
		{[2]string{"v", "u - x"}, 7, "7 Runge-Kutta steps"},
		{[2]string{"30*v", "u - 30*x"}, 1, "3 Runge-Kutta steps"},
		{[2]string{"v - x", "1e6*(u - v)"}, 1, "1 implicit step"},
		{[2]string{"v - x", "1e6*(u - v)"}, 1000, "1 implicit step"},
	} {
		spec := model.Of(must(envs.Parse("p.toml", fmt.Appendf(nil, `discount = 0.9
dt = 0.1
substeps = %d
state = [{name = "x", init = 1, rate = %q}, {name = "v", init = 0, rate = %q}]
action = [{name = "u", min = -1, max = 1}]
objective = {minimize = "x^2"}`, c.substeps, c.rates[0], c.rates[1]), nil)))
		if got := must(strict.Start(spec)).Stepping.String(); got != c.want {
			t.Errorf("%v from %d substeps: got %s, want %s", c.rates, c.substeps, got, c.want)
		}
	}
}

// BenchmarkAStiffStep reports the time of the reactor's rollouts in the steps that a search starts with, and in
// those of a verdict, as shares of that in the 25 explicit substeps which it needs to stay finite.
func BenchmarkAStiffStep(b *testing.B) {
	spec := model.Of(must(envs.ReadFile("../../../examples/polymer.toml", nil)))
	on := must(backend.Open("cpu", backend.Options{Threads: 1}))
	defer on.Close()
	specs := []*model.Spec{must(spec.Stepped(integrate.Stepping{Substeps: 25})), must(strict.Start(spec)), must(strict.Faithful(spec))}
	law := must(features.BaseLaw(spec))
	for i, row := range law.Rows() {
		row[len(row)-1] = []float64{5000, 360, 350}[i]
	}
	kernels, times := make([]engine.Kernel, len(specs)), make([]time.Duration, len(specs))
	for i, spec := range specs {
		kernels[i] = must(rollout.Load(b.Context(), on, must(rollout.OfLaw(spec, law)).Returns()))
	}
	for b.Loop() {
		for i, kernel := range kernels {
			began := time.Now()
			if result := must(rollout.RunOne(b.Context(), kernel, engine.Task{Lanes: 1024, Params: law.Weights})); result.Mean[len(spec.Signals)] > 0 {
				b.Fatalf("episodes diverge in %v", specs[i].Stepping)
			}
			times[i] += time.Since(began)
		}
	}
	b.ReportMetric(float64(times[1])/float64(times[0]), "search/explicit")
	b.ReportMetric(float64(times[2])/float64(times[0]), "verdict/explicit")
}
