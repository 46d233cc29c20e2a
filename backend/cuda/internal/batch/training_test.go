//go:build unix

package batch_test

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/backend/cuda/internal/batch"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/kernels"
	"github.com/dpgpd/dpgpd/solver"
)

const multiprocessors = 132

var h100 = batch.Limits{Bytes: 1 << 30, Work: multiprocessors * 64 * 1.98e9 / 32, FullLanes: multiprocessors * 256}

// BenchmarkTraining trains pendulum-v1 on the CPU, since the double is too slow for it, and packs
// each call as for an H100. It gives the fewest blocks among the largest launches that hold 90% of
// the work, and the host's CPU time for one update of one network.
func BenchmarkTraining(b *testing.B) {
	problem, err := envs.ReadFile("../../../../examples/pendulum-v1.toml", nil)
	if err != nil {
		b.Fatal(err)
	}
	for name, c := range map[string]struct {
		threads  int
		settings solver.Settings
	}{
		// The layers do not change the blocks, and these steps are enough to field every start.
		"wide": {2, solver.Settings{Features: "neural", Hidden: "4", Width: 80, MaxSteps: 4e10}},
		// One thread runs a race in one heat, so no kernel runs during the host's updates.
		"narrow": {1, solver.Settings{Features: "neural", Hidden: "32,32", MaxSteps: 2e8}},
	} {
		b.Run(name, func(b *testing.B) {
			cpu, err := backend.Open("cpu", backend.Options{Threads: c.threads})
			if err != nil {
				b.Fatal(err)
			}
			defer cpu.Close()
			on := &tracer{Backend: cpu, work: map[int]float64{}}
			for b.Loop() {
				if _, err := solver.Train(b.Context(), problem, on, c.settings); err != nil {
					b.Fatal(err)
				}
			}
			if b.ReportMetric(float64(on.blocksHolding(0.9)), "blocks"); c.threads == 1 {
				b.ReportMetric(float64(on.host.Microseconds())/float64(on.updates), "host-µs/update")
			}
		})
	}
}

// tracer runs one call at a time.
type tracer struct {
	backend.Backend
	mutex sync.Mutex
	work  map[int]float64 // rough instructions, by the blocks of their launch

	host    time.Duration // CPU time since the last gradient of hidden layers, summed over such calls in a row
	updates int
	since   time.Duration // 0 after any other call
}

func (t *tracer) blocksHolding(share float64) int {
	var total, held float64
	for _, work := range t.work {
		total += work
	}
	for _, blocks := range slices.Backward(slices.Sorted(maps.Keys(t.work))) {
		if held += t.work[blocks]; held >= share*total {
			return blocks
		}
	}
	return 0
}

func (t *tracer) Load(ctx context.Context, p *engine.Program) (engine.Kernel, error) {
	kernel, err := t.Backend.Load(ctx, p)
	layered := slices.ContainsFunc(p.Step.Code, func(in lane.Instr) bool { return in.Call != nil && len(in.Call.Hidden) > 0 })
	shape := batch.NewShape(kernels.NewLayout(p, cmp.Or(p.Precision, engine.Float32), 227<<10))
	return &traced{tracer: t, kernel: kernel, shape: shape, trains: layered && p.Reverse != nil}, err
}

type traced struct {
	*tracer
	kernel engine.Kernel
	shape  *batch.Shape
	batch  batch.Batch
	trains bool
}

func (t *traced) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	launches, blocks := t.pack(tasks)
	if t.trains && t.since > 0 {
		t.host, t.updates = t.host+cpuTime()-t.since, t.updates+len(tasks)
	}
	results, err := t.kernel.Run(ctx, tasks)
	for _, r := range results {
		for _, launch := range launches {
			t.work[launch] += float64(r.Steps) * float64(t.shape.StepCost()*launch) / float64(blocks)
		}
	}
	if t.since = 0; t.trains {
		t.since = cpuTime()
	}
	return results, err
}

// pack does all that the host does for a call on a card, and returns the blocks of each launch and of all.
func (t *traced) pack(tasks []engine.Task) (launches []int, blocks int) {
	job := t.shape.NewJob(tasks)
	for !job.Taken() {
		t.batch.Take(job, h100)
		t.batch.Merge()
		launch := t.batch.Rollout(0, 0).Blocks
		launches, blocks = append(launches, launch), blocks+launch
	}
	job.Results()
	return launches, blocks
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
