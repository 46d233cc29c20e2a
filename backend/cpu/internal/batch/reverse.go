package batch

import (
	"context"
	"math"
	"slices"
	"unsafe"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
	"github.com/dpgpd/dpgpd/backend/cpu/internal/compile"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

const (
	// A thread keeps a whole episode for the way back, up to wholeBytes. A longer one is cut into
	// stretches that fit the cache, and all but the last run forward twice.
	wholeBytes, stretchBytes = 48 << 20, 4 << 20
	// longestStretch bounds the terms of a sum that is not yet in float64.
	longestStretch = 4096
)

// stretch is how many steps the tape holds. Stretches start where a block of draws does.
func (w *worker[T]) stretch(steps int) int {
	record, carry := max(w.image.Reverse.RecordSize, 1), w.program.Carry()*w.lanes
	bytes := record * int(unsafe.Sizeof(T(0)))
	fits := min(wholeBytes/bytes, longestStretch)
	if steps > fits {
		fits = min(stretchBytes/bytes, fits)
	}
	leastMemory := int(math.Sqrt(float64(steps) * float64(carry) / float64(record)))
	return (max(min(max(fits, leastMemory), steps), 1) + code.Phases - 1) / code.Phases * code.Phases
}

// differentiate rolls a tile out and back. A lane that is spoiled only on the way back has added to
// the sums by then, so the tile runs again without it.
func (w *worker[T]) differentiate(ctx context.Context, task *engine.Task, t *tile, rows []float64) {
	w.lost = w.lost[:0]
	for again := true; again && ctx.Err() == nil; {
		steps := w.start(task.Stream, t)
		stretch := w.stretch(steps)
		last := max(steps-1, 0) / stretch * stretch
		spare := w.image.Reverse.SeedSize + code.BlockWidth*w.lanes // Outer reads whole groups of columns
		carry := w.machine.Reserve(w.image.Size + stretch*w.image.Reverse.RecordSize + spare)[w.image.Carry:w.image.Steps]
		w.checkpoints = w.checkpoints[:0]
		for first := 0; first < last; first += stretch {
			w.checkpoints = append(w.checkpoints, carry...)
			w.step(ctx, &w.image.Step, task.Stream, t, first, first+stretch)
		}
		w.record(ctx, task, t, last, steps)
		w.finish(t, rows)
		w.seed(t)
		clear(t.sums)
		for first, end := last, steps; first >= 0; first, end = first-stretch, first {
			if first < last {
				copy(carry, w.checkpoints[first/stretch*len(carry):])
				w.record(ctx, task, t, first, end)
			}
			w.back(ctx, t, first, end)
		}
		again = w.noteLost(t)
	}
	w.sumNotes(t)
}

func (w *worker[T]) record(ctx context.Context, task *engine.Task, t *tile, first, end int) {
	w.machine.WindTo(w.image.Size)
	w.step(ctx, &w.image.Reverse.Record, task.Stream, t, first, end)
}

func (w *worker[T]) adjoint(element int) []T {
	return w.machine.Slot(w.image.Reverse.Adjoint + element*w.lanes)
}

func (w *worker[T]) spoilage() []T { return w.adjoint(w.program.Carry() + w.program.Reverse.Notes) }

// seed starts the way back. The lanes that the tile has to spare count as spoiled too.
func (w *worker[T]) seed(t *tile) {
	w.machine.Run(&w.image.Reverse.Seed, 0, 1)
	w.noteLost(t)
	spoilage := w.spoilage()
	for _, lane := range w.lost {
		spoilage[lane] = T(math.NaN())
	}
	for lane := t.lanes; lane < w.lanes; lane++ {
		spoilage[lane] = T(math.NaN())
	}
}

// noteLost reports whether any lane is newly spoiled.
func (w *worker[T]) noteLost(t *tile) bool {
	before := len(w.lost)
	for lane, spoilage := range w.spoilage()[:t.lanes] {
		if spoilage != 0 && !slices.Contains(w.lost, lane) {
			w.lost = append(w.lost, lane)
		}
	}
	return len(w.lost) > before
}

// back takes the adjoint from step end down to step first, and moves the sums to float64.
func (w *worker[T]) back(ctx context.Context, t *tile, first, end int) {
	r := w.image.Reverse
	if len(w.lost) > 0 || t.lanes < w.live {
		w.scrub(t, end-first)
	}
	vector := w.path.VectorLanes(w.lanes)
	sums := w.machine.Memory[r.SumsAt:][:len(r.Sums)*vector]
	clear(sums)
	w.repeat(ctx, &r.Back, end-1, -1, end-first)
	for i, param := range r.Sums {
		if param != compile.NoParam {
			t.sums[param] += total(sums[i*vector:][:vector])
		}
	}
}

// scrub clears the spoiled lanes' units on the tape: their adjoints are 0, but 0 times NaN is not.
func (w *worker[T]) scrub(t *tile, steps int) {
	r := w.image.Reverse
	for step := range steps {
		record := w.machine.Memory[w.image.Size+step*r.RecordSize:][:r.RecordSize]
		for slot := range slices.Chunk(record[r.Networks:], w.lanes) {
			clear(slot[t.lanes:w.live])
			for _, lane := range w.lost {
				slot[lane] = 0
			}
		}
	}
}

func (w *worker[T]) sumNotes(t *tile) {
	t.lost = len(w.lost)
	for i := range w.program.Reverse.Notes {
		notes := w.adjoint(w.program.Carry() + i)[:t.lanes]
		for _, lane := range w.lost {
			notes[lane] = 0
		}
		t.sums[w.program.Params()+i] = total(notes)
	}
}

func total[T float32 | float64](values []T) (sum float64) {
	for _, value := range values {
		sum += float64(value)
	}
	return sum
}
