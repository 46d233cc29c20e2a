package batch

import (
	"context"
	"math"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/vm"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// burst is about the most instructions that run between looks at the context. Go cannot preempt
// assembly, so it also bounds how long a garbage collection waits.
const burst = 1 << 14

// worker rolls out one tile at a time.
type worker[T vm.Float] struct {
	*kernel[T]
	machine *vm.Machine[T]
	values  []float64 // of the constants' instructions
}

func newWorker[T vm.Float](k *kernel[T]) *worker[T] {
	return &worker[T]{k, vm.New[T](k.path, k.image.Size), make([]float64, len(k.image.Constants.Code))}
}

// bind fills the cells for a task. It rounds after every op, as a lane would.
func (w *worker[T]) bind(params []float64) {
	v := w.values
	for i := range v {
		switch in := &w.image.Constants.Code[i]; in.Op {
		case lane.Const:
			v[i] = in.Value
		case lane.Input:
			v[i] = params[in.Index]
		default:
			v[i] = in.Op.Eval(v[in.Args[0]], v[in.Args[1]], v[in.Args[2]])
		}
		v[i] = float64(T(v[i]))
	}
	for i, out := range w.image.Constants.Outputs {
		w.machine.Memory[w.image.Cells+i] = T(v[out])
	}
}

func (w *worker[T]) rollOut(ctx context.Context, stream philox.Stream, t *tile) {
	w.seek(w.program.Start, stream, philox.StartUniform, philox.StartNormal, t.first)
	w.countFrom(t.first)
	w.machine.Run(&w.image.Start, 0, 1)
	longest := 0
	for _, steps := range w.machine.Slot(w.image.Steps)[:t.lanes] {
		if steps > 0 {
			t.steps += int64(min(steps, engine.MaxSteps))
			longest = max(longest, int(min(steps, engine.MaxSteps)))
		}
	}
	if longest > 0 {
		w.seek(w.program.Step, stream, philox.StepUniform, philox.StepNormal, t.first)
		w.step(ctx, longest)
	}
	w.machine.Run(&w.image.Finish, 0, 1)
}

func (w *worker[T]) seek(part *lane.Program, stream philox.Stream, uniforms, normals philox.Kind, first int) {
	if part.Ports[engine.PortUniforms] > 0 {
		w.machine.Seek(stream, uniforms, first)
	}
	if part.Ports[engine.PortNormals] > 0 {
		w.machine.Seek(stream, normals, first)
	}
}

func (w *worker[T]) countFrom(first int) {
	index := w.machine.Slot(w.image.Index)
	for i := range index {
		index[i] = T(first + i)
	}
}

func (w *worker[T]) step(ctx context.Context, steps int) {
	stride := max(burst/len(w.image.Step.Code), 1)
	for first := 0; first < steps; first += w.lanes {
		w.countFrom(first)
		w.machine.Run(&w.image.Clock, 0, 1)
		for at, end := 0, min(w.lanes, steps-first); at < end; at += stride {
			if ctx.Err() != nil {
				return
			}
			w.machine.Run(&w.image.Step, at, min(at+stride, end))
		}
	}
}

// column is one element of the rows of the tile just run.
func (w *worker[T]) column(t *tile, element int) []T {
	return w.machine.Slot(w.image.Row[element])[:t.lanes]
}

// report copies out of the machine all that the results need.
func (w *worker[T]) report(t *tile, rows []float64) {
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
