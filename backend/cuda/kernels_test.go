//go:build gpu

package cuda

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// These take each way in which a kernel keeps spare draws, reads params and lays out a step.
func TestKernelVariantsMatchTheDefinition(t *testing.T) {
	for _, precision := range precisions {
		backend := open(t, precision)
		for name, w := range map[string]walk{
			"no draws":         {params: 3, read: 3},
			"period 2":         {uniforms: 4, normals: 6},
			"period 4":         {uniforms: 1, normals: 7},
			"mixed periods":    {uniforms: 2, normals: 1},
			"single long step": {uniforms: 3, normals: 5, padding: 1100},
			"segments":         {normals: 67, params: 1100, read: 1100},
			"shared params":    {normals: 1, params: 301, read: 100},
			"params in memory": {normals: 1, params: 260_000, read: 100},
		} {
			t.Run(fmt.Sprint(precision, "/", name), func(t *testing.T) {
				t.Parallel()
				p := w.program(t)
				tasks := []engine.Task{w.task(1, 131, 9), w.task(2, 1, 0), w.task(3, 33, 6), w.task(4, 7, 3)}
				for i, result := range run(t, load(t, backend, p), tasks...) {
					checkRows(t, p, precision, tasks[i], result)
				}
			})
		}
	}
}

// 70 features take three tiles a side, and the lanes end inside a tile, a slab and a second piece.
func TestSumsMatchTheRows(t *testing.T) {
	w := walk{normals: 1, features: 70}
	p := w.program(t)
	for _, precision := range precisions {
		tasks := []engine.Task{w.task(1, 2, 3), w.task(2, 1<<14+259, 3), w.task(3, 255, 5)}
		for i, result := range run(t, load(t, open(t, precision), p), tasks...) {
			checkRows(t, p, precision, tasks[i], result)
			lanes := tasks[i].Lanes
			rows := mat.NewDense(lanes, p.Width(), result.Rows)
			mean, variance := stat.MeanVariance(mat.Col(nil, 0, rows), nil)
			if !near(result.Mean[0], mean, 1e-12) || !near(result.Variance[0], variance, 1e-12) {
				t.Errorf("%d lanes: moments %v and %v, want %v and %v", lanes, result.Mean[0], result.Variance[0], mean, variance)
			}
			if steps := tasks[i].Params[0]; result.Mean[1] != steps || result.Variance[1] != 0 || result.Steps != int64(lanes)*int64(steps) {
				t.Errorf("%d lanes of %v steps: mean %v, variance %v, total %d", lanes, steps, result.Mean[1], result.Variance[1], result.Steps)
			}
			for j, product := range p.Products {
				columns := func(s engine.Span) mat.Matrix { return rows.Slice(0, lanes, s.First, s.First+s.Len) }
				var want mat.Dense
				want.Mul(columns(product.Left).T(), columns(product.Right))
				if !mat.EqualApprox(mat.NewDense(product.Left.Len, product.Right.Len, result.Products[j]), &want, 1e-10) {
					t.Errorf("%d lanes: product %d differs from the rows'", lanes, j)
				}
			}
		}
	}
}

func TestConcurrentCallsGetTheirOwnBits(t *testing.T) {
	backend := open(t, engine.Float32)
	walks := []walk{{normals: 1, features: 70}, {uniforms: 1, normals: 7}}
	var group sync.WaitGroup
	begin := make(chan struct{})
	for seed := range 16 {
		w := walks[seed%2]
		kernel, task := load(t, backend, w.program(t)), w.task(uint64(seed), 1+37*seed, seed)
		task.Rows = seed%3 == 0
		alone := run(t, kernel, task)
		group.Go(func() {
			<-begin
			if together, err := kernel.Run(t.Context(), []engine.Task{task}); err != nil || !reflect.DeepEqual(together, alone) {
				t.Errorf("seed %d differs among other calls (error: %v)", seed, err)
			}
		})
	}
	close(begin)
	group.Wait()
}

// No card runs this many steps in one launch, so the lanes are saved and resumed.
func TestLongHorizonIsResumed(t *testing.T) {
	const steps = 1<<21 + 3
	w := walk{uniforms: 1, normals: 7}
	p := w.program(t)
	tasks := []engine.Task{w.task(1, 1, steps), w.task(2, 3, 5)}
	results := run(t, load(t, open(t, engine.Float64), p), tasks...)
	row, _ := p.Trace(tasks[0], 0, nil)
	if got := results[0]; !near(got.Mean[0], row[0], 1e-9) || got.Mean[1] != steps || got.Steps != steps {
		t.Errorf("means %v after %d steps, want %v", got.Mean, got.Steps, row)
	}
	checkRows(t, p, engine.Float64, tasks[1], results[1])
}

func TestEndlessRunYieldsToCancelAndClose(t *testing.T) {
	w := walk{uniforms: 1, normals: 7}
	p := w.program(t)
	backend := open(t, engine.Float32)
	kernel := load(t, backend, p)
	endless := w.task(1, engine.MaxLanes, engine.MaxSteps)
	endless.Rows = false

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := kernel.Run(ctx, []engine.Task{endless}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a cancelled run gave %v", err)
	}
	next := w.task(2, 5, 5)
	checkRows(t, p, engine.Float32, next, run(t, kernel, next)[0])

	time.AfterFunc(20*time.Millisecond, func() { backend.Close() })
	if _, err := kernel.Run(t.Context(), []engine.Task{endless}); err == nil {
		t.Error("a run outlived its backend")
	}
	if _, err := backend.Load(t.Context(), p); err == nil {
		t.Error("a closed backend loaded a program")
	}
}
