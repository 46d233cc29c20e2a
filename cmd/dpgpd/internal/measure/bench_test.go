package measure_test

import (
	"fmt"
	"path"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/measure"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

const (
	pendulum   = "../../../../examples/pendulum.toml"
	burgers100 = "../../../../bench/problems/burgers100.toml"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, name string) *envs.Problem {
	from, err := problemarg.Find(name)
	check(t, err)
	problem, err := from.Problem()
	check(t, err)
	return problem
}

// setup is one benchmark. It takes as many threads as go test's -cpu gives it.
type setup struct {
	problem, backend, precision string
	batch                       int
}

func (s setup) String() string {
	return fmt.Sprintf("problem=%s/backend=%s/precision=%s/batch=%d", path.Base(s.problem), s.backend, s.precision, s.batch)
}

// prepare checks the stage against the oracle, warms it up, and returns a run that counts its steps.
func (s setup) prepare(t testing.TB, stage string) func() int64 {
	on, err := backend.Open(s.backend, backend.Options{Precision: s.precision})
	check(t, err)
	t.Cleanup(func() { check(t, on.Close()) })
	job, err := measure.Prepare(t.Context(), read(t, s.problem), measure.Policy{}, stage, on)
	check(t, err)
	run := func() int64 {
		outcome, err := job.Run(t.Context(), s.batch)
		check(t, err)
		return outcome.Steps
	}
	run()
	return run
}

func benchmark(b *testing.B, stage string, setups ...setup) {
	for _, s := range setups {
		b.Run(s.String(), func(b *testing.B) {
			run, steps := s.prepare(b, stage), int64(0)
			b.ReportAllocs()
			for b.Loop() {
				steps += run()
			}
			b.ReportMetric(float64(steps)/b.Elapsed().Seconds(), "steps/s")
		})
	}
}

// paper is the paper's two timed problems on each vector backend that works here.
func paper(batch int) (setups []setup) {
	for _, b := range backend.List() {
		if b.Err == nil && b.Name != "tape" {
			setups = append(setups, setup{"nav-abs", b.Name, "f32", batch}, setup{"burgers", b.Name, "f32", batch})
		}
	}
	return setups
}

func BenchmarkRollouts(b *testing.B) {
	setups := append(paper(256), paper(65536)...)
	benchmark(b, measure.Rollouts, append(setups,
		setup{pendulum, "cpu", "f32", 65536},
		setup{burgers100, "cpu", "f32", 4096},
		setup{"nav-abs", "cpu", "f64", 65536},
		setup{"burgers", "cpu", "f64", 65536},
		setup{pendulum, "cpu", "f64", 65536},
		setup{"nav-abs", "cpu:plain", "f64", 4096},
		setup{"nav-abs", "tape", "f32", 4096},
	)...)
}

func BenchmarkFeatures(b *testing.B)  { benchmark(b, measure.Features, paper(65536)...) }
func BenchmarkCritic(b *testing.B)    { benchmark(b, measure.Critic, paper(65536)...) }
func BenchmarkGradient(b *testing.B)  { benchmark(b, measure.Gradient, paper(4096)...) }
func BenchmarkIteration(b *testing.B) { benchmark(b, measure.Iteration, paper(1000)...) }

// BenchmarkCompile goes from a problem's name or file to its loaded rollouts.
func BenchmarkCompile(b *testing.B) {
	for _, name := range []string{"nav-abs", "burgers", burgers100} {
		b.Run("problem="+path.Base(name), func(b *testing.B) {
			for b.Loop() {
				spec := model.Of(read(b, name))
				basis, err := features.New(spec, "")
				check(b, err)
				on, err := backend.Open("cpu", backend.Options{})
				check(b, err)
				_, err = rollout.Load(b.Context(), on, rollout.New(spec, basis).Returns())
				check(b, err)
				check(b, on.Close())
			}
		})
	}
}

// BenchmarkMemory reports the peak of what Go holds from the system during 4 million episodes.
func BenchmarkMemory(b *testing.B) {
	on, err := backend.Open("cpu", backend.Options{})
	check(b, err)
	defer on.Close()
	job, err := measure.Prepare(b.Context(), read(b, "nav-abs"), measure.Policy{}, measure.Rollouts, on)
	check(b, err)
	debug.FreeOSMemory()
	peak := watchMemory()
	b.ReportAllocs()
	for b.Loop() {
		_, err := job.Run(b.Context(), 4_000_000)
		check(b, err)
	}
	b.ReportMetric(float64(peak())/1e6, "peak-MB")
}

// watchMemory samples until the function that it returns is called for the peak.
func watchMemory() func() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	var peak uint64
	var watching sync.WaitGroup
	stop, ticks := make(chan struct{}), time.Tick(10*time.Millisecond)
	watching.Go(func() {
		for {
			metrics.Read(samples)
			peak = max(peak, samples[0].Value.Uint64()-samples[1].Value.Uint64())
			select {
			case <-stop:
				return
			case <-ticks:
			}
		}
	})
	return func() uint64 {
		close(stop)
		watching.Wait()
		return peak
	}
}

func TestTheLargeProblemsAgreeWithTheOracleAndAreStable(t *testing.T) {
	on, err := backend.Open("cpu", backend.Options{})
	check(t, err)
	defer on.Close()
	for _, name := range []string{burgers100, "../../../../bench/problems/burgers100-ten.toml"} {
		job, err := measure.Prepare(t.Context(), read(t, name), measure.Policy{}, measure.Rollouts, on)
		check(t, err)
		outcome, err := job.Run(t.Context(), 64)
		check(t, err)
		// A wave that never faded would cost Σ sin² / (1 - 0.9) = 495.
		if cost := -outcome.Means[0]; !(cost > 300 && cost < 495) {
			t.Errorf("%s costs %v", name, cost)
		}
	}
}
