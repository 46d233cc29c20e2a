//go:build unix

package batch_test

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/backend/cuda/internal/batch"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lift"
	"github.com/dpgpd/dpgpd/kernels"
	"github.com/dpgpd/dpgpd/solver"
)

const multiprocessors = 132

var h100 = batch.Limits{Bytes: 1 << 30, Work: multiprocessors * 64 * 1.98e9 / 32, FullLanes: multiprocessors * 256}

// BenchmarkRace runs the first race of pendulum-v1's networks on the CPU, since the double is too slow for it, and packs each
// call as for an H100. It counts the waits for the card, and gives the host's CPU time for one update of one network.
func BenchmarkRace(b *testing.B) {
	problem, err := envs.ReadFile("../../../../examples/pendulum-v1.toml", nil)
	if err != nil {
		b.Fatal(err)
	}
	for _, width := range []int{1, 80} {
		b.Run(fmt.Sprint("width=", width), func(b *testing.B) {
			cpu, err := backend.Open("cpu", backend.Options{})
			if err != nil {
				b.Fatal(err)
			}
			defer cpu.Close()
			var race counts
			for b.Loop() {
				on := &tracer{Backend: cpu}
				trainer, err := solver.NewTrainer(problem, on, solver.Settings{Features: "neural", Width: width})
				if err != nil {
					b.Fatal(err)
				}
				race = on.firstRace(b, trainer)
			}
			b.ReportMetric(float64(race.waits), "waits")
			b.ReportMetric(float64(race.updates), "updates")
			b.ReportMetric(float64(race.host.Microseconds())/float64(race.updates), "host-µs/update")
		})
	}
}

type counts struct {
	waits, updates int
	host           time.Duration
}

// tracer passes for a card, and runs one call at a time.
type tracer struct {
	backend.Backend
	mutex sync.Mutex
	counts
}

func (t *tracer) firstRace(b *testing.B, trainer *solver.Trainer) counts {
	const race = "racing networks"
	for stage, racing := "", false; stage == race || !racing; {
		if racing = stage == race; !racing {
			t.counts = counts{}
		}
		before := cpuTime()
		iterate, err := trainer.Step(b.Context())
		if err != nil {
			b.Fatal(err)
		}
		stage, t.host = iterate.Stage, t.host+cpuTime()-before
	}
	return t.counts
}

func (t *tracer) Info() engine.Info {
	info := t.Backend.Info()
	info.Name = "cuda"
	return info
}

func (t *tracer) Load(ctx context.Context, p *engine.Program) (engine.Kernel, error) {
	if _, _, err := lift.Program(p); err != nil { // as a card's Load does
		return nil, err
	}
	kernel, err := t.Backend.Load(ctx, p)
	return &traced{t, kernel, batch.NewShape(kernels.NewLayout(p, cmp.Or(p.Precision, engine.Float32), 227<<10))}, err
}

type traced struct {
	*tracer
	kernel engine.Kernel
	shape  *batch.Shape
}

func (t *traced) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if _, err := t.shape.InJobs(tasks, t.pack); err != nil {
		return nil, err
	}
	before := cpuTime()
	defer func() { t.host -= cpuTime() - before }()
	return t.kernel.Run(ctx, tasks)
}

// pack does all that the host does for a job on a card.
func (t *traced) pack(job *batch.Job) error {
	for b := new(batch.Batch); !job.Taken(); t.waits++ {
		if b.Take(job, h100); job.Update() == nil {
			b.Merge()
			continue
		}
		descents := b.Descents()
		for launch, wait := range descents.Launches(0) {
			if wait {
				t.waits++
			}
			if launch.Kernel == "update" && launch.Arguments[1] > 0 {
				t.updates += launch.Blocks
			}
		}
		descents.Merge()
	}
	return nil
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
