//go:build gpu

package cuda

import (
	"math"
	"runtime"
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/testtool"
)

var precisions = []engine.Precision{engine.Float32, engine.Float64}

// open takes the GPU, or the driver's test double under scripts/with-gpu-double.
func open(t testing.TB, precision engine.Precision) engine.Backend {
	t.Helper()
	backend, err := Open(0, engine.Options{Precision: precision, Threads: runtime.NumCPU()})
	if err != nil {
		testtool.Missing(t, "a GPU or scripts/with-gpu-double: "+err.Error())
	}
	t.Cleanup(func() {
		if err := backend.Close(); err != nil {
			t.Error(err)
		}
	})
	return backend
}

func load(t testing.TB, backend engine.Backend, p *engine.Program) engine.Kernel {
	t.Helper()
	kernel, err := backend.Load(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	return kernel
}

func run(t testing.TB, kernel engine.Kernel, tasks ...engine.Task) []engine.Result {
	t.Helper()
	results, err := kernel.Run(t.Context(), tasks)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

// walk is a program that adds up its draws and params, each with a weight of its own. Param 0 is
// the step count. Its row is the sum, the steps that ran, and then sums scaled by 2, 3 and so on.
type walk struct {
	uniforms, normals int // a step
	params, read      int // after the step count, and how many of them a step reads
	padding           int // further operations a step
	features          int
}

func (w walk) program(t testing.TB) *engine.Program {
	t.Helper()
	params := 1 + w.params
	start := lane.NewBuilder(params, 0, 1, 1, 1)
	first := start.Apply(lane.Add, start.Input(engine.PortUniforms, 0), start.Input(engine.PortNormals, 0))

	step := lane.NewBuilder(params, 2, 1, w.uniforms, w.normals)
	gain := step.Const(0)
	add := func(term lane.Ref, weight float64) {
		gain = step.Apply(lane.Add, gain, step.Apply(lane.Mul, term, step.Const(weight)))
	}
	for i := range w.uniforms {
		add(step.Input(engine.PortUniforms, i), float64(i+2)/float64(w.uniforms))
	}
	for i := range w.normals {
		add(step.Input(engine.PortNormals, i), float64(i+2)/float64(w.normals))
	}
	for i := range w.read {
		add(step.Input(engine.PortParams, w.params-i*(w.params/w.read)), 1/float64(i+1))
	}
	for range w.padding {
		gain = step.Apply(lane.Max, gain, step.Const(-1e9))
	}
	// A weight that follows the step's number tells apart draws that come at the wrong step.
	gain = step.Apply(lane.Div, gain, step.Apply(lane.Add, step.Input(engine.PortIndex, 0), step.Const(1)))

	finish := lane.NewBuilder(params, 2, 0, 0, 0)
	row := []lane.Ref{finish.Input(engine.PortCarry, 0), finish.Input(engine.PortCarry, 1)}
	for i := range w.features {
		row = append(row, finish.Apply(lane.Add, finish.Apply(lane.Mul, row[0], finish.Const(float64(i+2))), finish.Const(float64(i))))
	}
	features := engine.Span{First: 2, Len: w.features}
	p := &engine.Program{
		Start: start.Finish(first, start.Const(0), start.Input(engine.PortParams, 0)),
		Step: step.Finish(step.Apply(lane.Add, step.Input(engine.PortCarry, 0), gain),
			step.Apply(lane.Add, step.Input(engine.PortCarry, 1), step.Const(1))),
		Finish: finish.Finish(row...),
		Stats:  2, Products: []engine.Product{{Left: features, Right: features}, {Left: features, Right: engine.Span{Len: 2}}},
	}
	if err := p.Seal(); err != nil {
		t.Fatal(err)
	}
	return p
}

func (w walk) task(seed uint64, lanes, steps int) engine.Task {
	params := []float64{float64(steps)}
	for i := range w.params {
		params = append(params, math.Sin(float64(i)+float64(seed)))
	}
	stream := philox.Stream{Seed: seed<<32 | 7, Purpose: engine.PurposeTrial, Iteration: 11}
	return engine.Task{Stream: stream, Lanes: lanes, Params: params, Rows: true}
}

func near(got, want, tolerance float64) bool {
	return math.Abs(got-want) <= tolerance*(1+math.Abs(want))
}

// checkRows compares some lanes with their definition.
func checkRows(t *testing.T, p *engine.Program, precision engine.Precision, task engine.Task, result engine.Result) {
	t.Helper()
	tolerance := map[engine.Precision]float64{engine.Float32: 3e-5, engine.Float64: 1e-12}[precision]
	for i := task.Lanes - 1; i >= 0; i -= 1 + task.Lanes/200 {
		row, _ := p.Trace(task, i, nil)
		for e, want := range row[:2] {
			if got := result.Rows[i*p.Width()+e]; !near(got, want, tolerance) {
				t.Fatalf("%s: lane %d of %d, element %d is %v, want %v", precision, i, task.Lanes, e, got, want)
			}
		}
	}
}
