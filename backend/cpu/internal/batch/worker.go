package batch

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
	"github.com/dpgpd/dpgpd/backend/cpu/internal/compile"
	"github.com/dpgpd/dpgpd/backend/cpu/internal/vm"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// burst is about the most instructions that run between looks at the context. Go cannot preempt
// assembly, so it also bounds how long a garbage collection waits.
const burst = 1 << 16

// stepsPerLook is how often a tile asks whether all of its lanes have ended.
const stepsPerLook = 16

// worker rolls out one tile at a time.
type worker[T vm.Float] struct {
	*kernel[T]
	machine *vm.Machine[T]
	values  []float64 // of the constants' instructions
	used    int       // the tile's own lanes
	live    int       // the lanes that the tile's steps run, some of which may be spare

	checkpoints []T   // the carry at the start of each stretch
	lost        []int // lanes of the tile
}

func newWorker[T vm.Float](k *kernel[T]) *worker[T] {
	return &worker[T]{kernel: k, machine: vm.New[T](k.path, k.image.Size, k.image.Tables, k.image.Loops...), values: make([]float64, len(k.image.Constants.Code))}
}

// bind fills the cells and the weights for a task.
func (w *worker[T]) bind(params []float64) {
	compile.FillCells(w.image, w.machine.Memory, w.values, params)
	weights := w.machine.Memory[w.image.WeightsAt:]
	for i, param := range w.image.Weights {
		if fixed := int(param) - len(params); fixed >= 0 {
			weights[i] = T(w.image.Fixed[fixed])
		} else if param != compile.NoParam {
			weights[i] = T(params[param])
		}
	}
}

func (w *worker[T]) rollOut(ctx context.Context, task *engine.Task, t *tile, rows []float64) {
	if w.used, w.live = t.lanes, w.machine.Fill(t.lanes); w.image.Reverse != nil {
		w.differentiate(ctx, task, t, rows)
		return
	}
	w.step(ctx, &w.image.Step, task.Stream, t, 0, w.start(task.Stream, t))
	w.finish(t, rows)
}

// start returns the steps of the tile's longest lane.
func (w *worker[T]) start(stream philox.Stream, t *tile) (longest int) {
	w.seek(w.program.Start, stream, philox.StartUniform, philox.StartNormal, t.first, 0)
	w.count(t.first, 1)
	w.machine.Run(&w.image.Start, 0, 1)
	t.steps = 0
	for _, steps := range w.machine.Slot(w.image.Steps)[:t.lanes] {
		if steps > 0 {
			t.steps += int64(min(steps, engine.MaxSteps))
			longest = max(longest, int(min(steps, engine.MaxSteps)))
		}
	}
	return longest
}

// seek moves the noise to a step, which is a multiple of code.Phases.
func (w *worker[T]) seek(part *lane.Program, stream philox.Stream, uniforms, normals philox.Kind, first, step int) {
	if draws := part.Ports[engine.PortUniforms]; draws > 0 {
		w.machine.Seek(stream, uniforms, first, uint32(step/code.Phases*draws))
	}
	if draws := part.Ports[engine.PortNormals]; draws > 0 {
		w.machine.Seek(stream, normals, first, uint32(step/code.Phases*draws))
	}
}

func (w *worker[T]) count(first, stride int) {
	index := w.machine.Slot(w.image.Index)
	for i := range index {
		index[i] = T(first + i*stride)
	}
}

// step runs the steps from first up to end.
func (w *worker[T]) step(ctx context.Context, s *compile.Stepper, stream philox.Stream, t *tile, first, end int) {
	if first < end {
		w.seek(w.program.Step, stream, philox.StepUniform, philox.StepNormal, t.first, first)
		w.repeat(ctx, s, first, 1, end-first)
	}
}

// repeat runs so many steps, whose numbers go up or down from first.
func (w *worker[T]) repeat(ctx context.Context, s *compile.Stepper, first, direction, steps int) {
	stride := max(burst/s.Body.Work, 1)
	if w.program.Ends {
		stride = min(stride, stepsPerLook)
	}
	for done := 0; done < steps; done += w.lanes {
		w.count(first+direction*done, direction)
		w.machine.Run(&s.Clock, 0, 1)
		for at, end := 0, min(w.lanes, steps-done); at < end; at += stride {
			if ctx.Err() != nil || w.program.Ends && !slices.Contains(w.machine.Slot(w.image.Carry)[:w.used], 0) {
				return
			}
			w.machine.Run(&s.Body, at, min(at+stride, end))
		}
	}
}

// column is one element of the rows of the tile just run.
func (w *worker[T]) column(t *tile, element int) []T {
	return w.machine.Slot(w.image.Row[element])[:t.lanes]
}

// finish makes the rows, and copies out of the machine all that the results need.
func (w *worker[T]) finish(t *tile, rows []float64) {
	w.machine.Run(&w.image.Finish, 0, 1)
	for i := range t.moments {
		t.moments[i] = moments(w.column(t, i))
	}
	for span, start := range w.panel.starts {
		for i := range span.Len {
			scatter(t.panel[w.panel.column(start, i):], w.panel.group, w.column(t, span.First+i))
		}
	}
	if width := len(w.image.Row); rows != nil {
		for i := range width {
			scatter(rows[t.first*width+i:], width, w.column(t, i))
		}
	}
}

func scatter[T vm.Float](dst []float64, stride int, values []T) {
	for i, value := range values {
		dst[i*stride] = float64(value)
	}
}

func moments[T vm.Float](values []T) engine.Moments {
	m := engine.Moments{Count: float64(len(values))}
	for _, value := range values {
		m.Mean += float64(value)
	}
	m.Mean /= m.Count
	// The gaps would sum to zero but for the rounding of the mean, which this takes back.
	var drift float64
	for _, value := range values {
		gap := float64(value) - m.Mean
		m.Squares += float64(gap * gap)
		drift += gap
	}
	if !math.IsNaN(drift) {
		m.Mean += drift / m.Count
		m.Squares = max(m.Squares-drift*drift/m.Count, 0)
	}
	return m
}
