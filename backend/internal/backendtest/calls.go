package backendtest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// walk is a random walk of params[0] steps with the drift params[1], and every kind of summary.
func (s suite) walk() *engine.Program {
	return s.compile(engine.Scan{
		Params: 2, StartDraws: engine.Draws{Uniforms: 3}, StepDraws: engine.Draws{Normals: 3},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) { return in.Uniforms, in.Params.At(0) },
		Step:  func(in engine.Inputs) graph.Expr { return in.Carry.Mul(0.9).Add(in.Normals).Add(in.Params.At(1)) },
		Finish: func(in engine.Inputs) engine.Row {
			return engine.Row{
				Stats: in.Carry, Columns: []graph.Expr{graph.Outer(in.Carry, in.Carry.Sin()), in.Carry},
				Products: [][2]int{{0, 0}, {0, 1}},
			}
		},
	})
}

// walks are tasks that differ in every field.
func (s suite) walks() []engine.Task {
	var tasks []engine.Task
	for i, lanes := range []int{255, 1, s.scaled(150_001, 9001), 7, 256, 4099, 1, 100, 1000} {
		tasks = append(tasks, engine.Task{
			Stream: philox.Stream{Seed: uint64(i) << 31, Purpose: uint32(i % 3), Iteration: uint32(i)},
			Lanes:  lanes, Params: []float64{float64((i + 1) % 5), 0.1 * float64(i)}, Rows: i%2 == 1,
		})
	}
	return tasks
}

func (s suite) checkSame(how string, got, want engine.Result) {
	s.Helper()
	if len(got.Rows) == 0 && len(want.Rows) == 0 {
		got.Rows = want.Rows
	}
	if !reflect.DeepEqual(got, want) {
		s.Errorf("%s, a task gives other bits: means %v and %v, variances %v and %v, steps %d and %d; same products: %t; same gradient: %t",
			how, got.Mean, want.Mean, got.Variance, want.Variance, got.Steps, want.Steps, reflect.DeepEqual(got.Products, want.Products),
			reflect.DeepEqual(got.Gradient, want.Gradient))
	}
}

func (s suite) manyTasks() {
	p, tasks := s.walk(), s.walks()
	together := s.runOn(s.backend, p, tasks...)
	for i, task := range tasks {
		s.checkSame("alone", s.runOn(s.backend, p, task)[0], together[i])
		if !task.Rows && len(together[i].Rows) > 0 {
			s.Errorf("task %d got rows that it did not ask for", i)
		}
	}
	_, largest := s.rows(p, tasks[2])
	largest.Rows = nil
	s.checkSame("with its rows", largest, together[2])
	s.agree(p, tasks[5])
}

func (s suite) threadCounts() { s.checkThreadCounts(s.walk(), s.walks()) }

func (s suite) checkThreadCounts(p *engine.Program, tasks []engine.Task) {
	want := s.runOn(s.backend, p, tasks...)
	for _, threads := range []int{1, 5} {
		for i, got := range s.runOn(s.open(threads), p, tasks...) {
			s.checkSame(fmt.Sprint("on ", threads, " threads"), got, want[i])
		}
	}
}

func (s suite) concurrentRuns() { s.checkConcurrentRuns(s.walk(), s.walks()) }

// checkConcurrentRuns also shows that a result is the caller's own: later runs must leave it alone.
func (s suite) checkConcurrentRuns(p *engine.Program, tasks []engine.Task) {
	want := s.runOn(s.backend, p, tasks...)
	fresh := s.open(2)
	got, errs := make([][]engine.Result, len(tasks)), make([]error, len(tasks))
	var running sync.WaitGroup
	for i := range tasks {
		running.Go(func() {
			var kernel engine.Kernel
			if kernel, errs[i] = fresh.Load(s.Context(), p); errs[i] == nil {
				got[i], errs[i] = kernel.Run(s.Context(), tasks[i:i+1])
			}
		})
	}
	running.Wait()
	s.must(errors.Join(errs...))
	for i := range tasks {
		s.checkSame("among concurrent runs", got[i][0], want[i])
	}
}

// cancellation starts days of work, so a backend that ignores its context never returns.
func (s suite) cancellation() {
	s.checkCancellation(s.walk(), s.walks()[0], engine.Task{Lanes: engine.MaxLanes, Params: []float64{1e6, 0}})
}

func (s suite) checkCancellation(p *engine.Program, task, endless engine.Task) {
	kernel, want := s.load(s.backend, p), s.runOn(s.backend, p, task)[0]

	cancelled, cancel := context.WithCancel(s.Context())
	cancel()
	if _, err := kernel.Run(cancelled, []engine.Task{task}); !errors.Is(err, context.Canceled) {
		s.Errorf("a run on a cancelled context gave the error %v", err)
	}

	ctx, cancel := context.WithTimeout(s.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := kernel.Run(ctx, []engine.Task{endless}); !errors.Is(err, context.DeadlineExceeded) {
		s.Errorf("a run past its deadline gave the error %v", err)
	}
	s.checkSame("after a cancelled run", s.runOn(s.backend, p, task)[0], want)
}

func (s suite) badTasks() {
	p, good := s.walk(), s.walks()[0]
	kernel := s.load(s.backend, p)
	for name, bad := range map[string]engine.Task{
		"no lanes":        {Params: good.Params},
		"negative lanes":  {Lanes: -1, Params: good.Params},
		"too many lanes":  {Lanes: engine.MaxLanes + 1, Params: good.Params},
		"too few params":  {Lanes: 1, Params: good.Params[:1]},
		"too many params": {Lanes: 1, Params: []float64{1, 2, 3}},
	} {
		if _, err := kernel.Run(s.Context(), []engine.Task{good, bad}); err == nil {
			s.Errorf("a task with %s was run", name)
		}
	}
	s.runOn(s.backend, p) // no task at all is no fault
}

// otherPrecision runs one program in both precisions on one backend, which must keep the kernels apart.
func (s suite) otherPrecision() {
	other := s
	if other.precision = engine.Float32; s.precision == engine.Float32 {
		other.precision = engine.Float64
	}
	p, task := s.compile(steered(oddDraws, steering)), steeredTask(steering, 67, 5)
	host := other.open(2)
	before := s.runOn(host, p, task)[0]
	view := engine.In(s.precision, host)
	got := s.runOn(view, p, task)[0]
	s.checkSame("through a backend opened in the other precision", got, s.runOn(s.backend, p, task)[0])
	s.checkSame("after a run in the other precision", s.runOn(host, p, task)[0], before)
	if view.Info().Precision != s.precision || reflect.DeepEqual(got.Gradient, before.Gradient) {
		s.Errorf("a view in %s gives the bits of %s, or describes itself as %+v", s.precision, other.precision, view.Info())
	}
}
