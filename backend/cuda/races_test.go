//go:build gpu

package cuda

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/backend/cuda/internal/batch"
	"github.com/dpgpd/dpgpd/backend/cuda/internal/driver"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/kernels"
)

// runEdited runs a task on the double, which reads a kernel's source and not its image.
func runEdited(t *testing.T, p *engine.Program, task engine.Task, edit func(source string) string) engine.Result {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	card, err := driver.Find(0)
	must(err)
	context, err := card.Attach()
	must(err)
	defer context.Close()
	stream, err := context.NewStream()
	must(err)

	layout := kernels.NewLayout(p, engine.Float32, card.SharedMemory)
	shape, b := batch.NewShape(layout), new(batch.Batch)
	job := shape.NewJob([]engine.Task{task})
	b.Take(job, batch.Limits{Work: 1 << 40})
	tables, err := context.Keep(shape.Tables())
	must(err)
	must(stream.Reserve(b.ArenaSize))
	must(stream.Upload(b.Input, 0))
	launch := func(source string, l batch.Launch) {
		functions, err := context.Load([]byte("no image"), source, l.Kernel)
		must(err)
		must(stream.Launch(functions[l.Kernel], l.Blocks, l.Threads, l.SharedBytes, l.Arguments...))
	}
	launch(edit(layout.Source()), b.Rollout(0, tables))
	for _, l := range b.Sums() {
		launch(kernels.Sums(engine.Float32), l)
	}
	must(stream.Download(b.Output, b.OutputAt))
	b.Merge()
	return job.Results()[0]
}

func TestDoubleShowsRacesAndUnwrittenMemory(t *testing.T) {
	needDouble(t)
	if os.Getenv("CUDA_DOUBLE_PTX") != "" {
		t.Skip("this test edits a kernel's source, and makes no PTX of it")
	}
	p, task := spoiled.program(t), spoiled.task(1, 64, 1)
	for name, removed := range map[string]string{
		"nothing":                      "",
		"a barrier":                    "__syncthreads();  // the units that it read are overwritten next",
		"a write of shared memory":     "shared[i] = params[i]",
		"a write of the card's memory": "sums[w] = 0",
	} {
		t.Run("without "+name, func(t *testing.T) {
			result := runEdited(t, p, task, func(source string) string {
				if !strings.Contains(source, removed) {
					t.Fatalf("the source no longer has %q", removed)
				}
				return strings.Replace(source, removed, "", 1)
			})
			if err := gradientFault(p, engine.Float32, task, result); (err == nil) != (removed == "") {
				t.Errorf("the fault is %v", err)
			}
		})
	}
}
