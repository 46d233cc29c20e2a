//go:build unix

package sweep

import (
	"syscall"
	"testing"
	"time"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/solver"
)

// BenchmarkSmallRunsAgainstOneLarge trains 64 runs as a sweep, and then one large run of the
// same method, each from its plan to its last file. ratio is the sweep's time per step over the large run's.
// cpu-ratio is the same in processor time, which a busy machine disturbs less.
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
				small.add(func() (steps int64) {
					_, s, err := sweepOn(b.Context(), cpu(b), b.TempDir(), Request{Source: from, Settings: size.small, Seeds: points}, Options{})
					if must(b, err); !s.Complete {
						b.Fatal(s.Gaps())
					}
					for _, p := range s.Points {
						steps += p.Result.EnvSteps
					}
					return steps
				})
				large.add(func() int64 {
					r, err := run.New(b.TempDir(), from, size.large)
					must(b, err)
					result, err := r.Train(b.Context(), cpu(b), run.Options{NoReport: true})
					must(b, err)
					return result.EnvSteps
				})
			}
			b.ReportMetric(small.perStep(), "sweep-ns/step")
			b.ReportMetric(large.perStep(), "large-ns/step")
			b.ReportMetric(small.perStep()/large.perStep(), "ratio")
			b.ReportMetric(small.cpuPerStep()/large.cpuPerStep(), "cpu-ratio")
		})
	}
}

type pace struct {
	elapsed, cpu time.Duration
	steps        int64
}

func (p *pace) add(job func() int64) {
	start, startCPU := time.Now(), cpuTime()
	p.steps += job()
	p.elapsed, p.cpu = p.elapsed+time.Since(start), p.cpu+cpuTime()-startCPU
}

func (p *pace) perStep() float64    { return float64(p.elapsed) / float64(p.steps) }
func (p *pace) cpuPerStep() float64 { return float64(p.cpu) / float64(p.steps) }

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
