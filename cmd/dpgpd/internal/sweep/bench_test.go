//go:build linux

package sweep

import (
	"context"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/solver"
)

// BenchmarkSmallRunsAgainstOneLarge trains 64 runs as a sweep, and one large run of the same method, each
// from its plan to its last file. ratio is the sweep's processor time per step over the large run's.
// The two take turns, since a shared core's speed drifts by more than they differ. Run it with -cpu 1.
func BenchmarkSmallRunsAgainstOneLarge(b *testing.B) {
	const points = 64
	from := problemarg.Source{BuiltIn: "nav-abs"}
	sampled := func(batch, iterations int) solver.Settings {
		return solver.Settings{Method: "sampled", Iterations: iterations, Samples: batch, Rollouts: batch, Episodes: 4 * batch}
	}
	for _, size := range []struct {
		name         string
		small, large solver.Settings
	}{
		{"sampled-256", sampled(256, 300), sampled(points*256, 300)},
		// The paper's batch leaves part of each of the CPU's tiles empty.
		{"sampled-100", sampled(100, 600), sampled(points*100, 600)},
		// A run of auto that is cut short has tiny batches, whose steps cost more.
		{"auto-short", solver.Settings{MaxSteps: 6e7, Episodes: 4096}, solver.Settings{}},
	} {
		b.Run(size.name, func(b *testing.B) {
			var small, large pace
			for b.Loop() {
				thread, err := backend.Open("cpu", backend.Options{Threads: 1})
				must(b, err)
				on, start, before := &takingTurns{Backend: thread, theirs: make(chan int64)}, cpuTime(syscall.RUSAGE_SELF), large.cpu
				go func() {
					defer close(on.theirs)
					runtime.LockOSThread() // so that its time can be told apart
					began := cpuTime(syscall.RUSAGE_THREAD)
					r, err := run.New(b.TempDir(), from, size.large)
					must(b, err)
					result, err := r.Train(b.Context(), thread, run.Options{NoReport: true, Progress: func(it solver.Iterate) { on.theirs <- it.EnvSteps }})
					must(b, err)
					large.steps, large.cpu = large.steps+result.EnvSteps, large.cpu+cpuTime(syscall.RUSAGE_THREAD)-began
				}()
				_, s, err := sweepOn(b.Context(), on, b.TempDir(), Request{Source: from, Settings: size.small, Seeds: points}, Options{})
				if must(b, err); !s.Complete {
					b.Fatal(s.Gaps())
				}
				on.catchUp(1 << 60)
				small.cpu += cpuTime(syscall.RUSAGE_SELF) - start - (large.cpu - before)
				for _, p := range s.Points {
					small.steps += p.Result.EnvSteps
				}
			}
			b.ReportMetric(small.perStep(), "sweep-ns/step")
			b.ReportMetric(large.perStep(), "large-ns/step")
			b.ReportMetric(small.perStep()/large.perStep(), "ratio")
		})
	}
}

type pace struct {
	cpu   time.Duration
	steps int64
}

func (p *pace) perStep() float64 { return float64(p.cpu) / float64(p.steps) }

// takingTurns lets another job match the steps of each call.
type takingTurns struct {
	backend.Backend
	theirs chan int64 // that job's steps so far

	mutex         sync.Mutex
	ours, matched int64
}

func (t *takingTurns) catchUp(steps int64) {
	t.ours += steps
	for more := true; more && t.matched < t.ours; {
		t.matched, more = <-t.theirs
	}
}

func (t *takingTurns) Load(ctx context.Context, p *engine.Program) (engine.Kernel, error) {
	kernel, err := t.Backend.Load(ctx, p)
	return turnKernel{kernel, t}, err
}

type turnKernel struct {
	engine.Kernel
	turns *takingTurns
}

func (k turnKernel) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	k.turns.mutex.Lock()
	defer k.turns.mutex.Unlock()
	results, err := k.Kernel.Run(ctx, tasks)
	var steps int64
	for _, result := range results {
		steps += result.Steps
	}
	k.turns.catchUp(steps)
	return results, err
}

func cpuTime(of int) time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(of, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
