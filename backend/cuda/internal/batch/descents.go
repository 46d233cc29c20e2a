package batch

import (
	"iter"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/kernels"
)

const (
	// The host waits for the card after the work of so many full launches, to see whether it was cancelled.
	launchesPerWait = 4
	// updateSteps is roughly what an update takes, in steps of its rollout.
	updateSteps = 16
)

// These are Descent, View and Op in update.cu.
type (
	descent struct {
		memory, schedule, ops, views        int
		before, after, updates              uint32
		params, row, means, gradient, notes matrix
	}
	matrix struct{ at, rows, columns, down, across uint32 }
	op     struct {
		keep                         float64
		kind, body, count, firstView uint32
	}
)

func matrixOf(v engine.View) matrix {
	return matrix{uint32(v.At), uint32(v.Rows), uint32(v.Columns), uint32(v.Down), uint32(v.Across)}
}

// Descents is what a batch of descents has besides its rollouts, each of which is one piece. It lies after the
// rest of the arena, and ends with the memories.
type Descents struct {
	Input          []byte
	At, MemoriesAt int

	batch    *Batch
	descents []descent
}

func descentBytes(d *engine.Descent) int {
	if d == nil {
		return 0
	}
	return (d.Size + len(d.Schedule)) * float64Bytes
}

// Descents lays them out, for a batch whose tasks have the longest schedule first.
func (b *Batch) Descents() *Descents {
	heads, rest := len(b.owners)*sizeOf[descent](), 1<<16 // the ops seldom take more
	for _, t := range b.owners {
		rest += descentBytes(t.Descent)
	}
	d := &Descents{At: align(b.ArenaSize), batch: b, Input: make([]byte, heads, heads+rest)}
	shared := map[*engine.Update]descent{}
	for _, t := range b.owners {
		u := t.Descent.Update
		if _, placed := shared[u]; !placed {
			shared[u] = d.place(u)
		}
		own := shared[u]
		own.updates, own.schedule = uint32(t.Descent.Updates()), add(d, t.Descent.Schedule)
		d.descents = append(d.descents, own)
	}
	d.MemoriesAt = d.At + len(d.Input)
	for i, t := range b.owners {
		d.descents[i].memory = add(d, t.Descent.Memory)
		d.Input = append(d.Input, make([]byte, (t.Descent.Size-t.Descent.Kept)*float64Bytes)...)
	}
	copy(view[descent](d.Input), d.descents)
	return d
}

func (d *Descents) place(u *engine.Update) descent {
	var ops []op
	var views []matrix
	for _, o := range slices.Concat(u.Before, u.After) {
		ops = append(ops, op{o.Keep, uint32(o.Kind), uint32(o.Body), uint32(o.Count), uint32(len(views))})
		for _, v := range o.Views {
			views = append(views, matrixOf(v))
		}
	}
	return descent{
		ops: add(d, ops), views: add(d, views), before: uint32(len(u.Before)), after: uint32(len(u.After)),
		params: matrixOf(u.Params), row: matrixOf(u.Row), means: matrixOf(u.Means), gradient: matrixOf(u.Gradient), notes: matrixOf(u.Notes),
	}
}

// add appends some values to Input, padded to whole float64s, and returns their offset in the arena.
func add[T any](d *Descents, values []T) int {
	end := len(d.Input)
	d.Input = append(d.Input, make([]byte, ceilDiv(len(values)*sizeOf[T](), float64Bytes)*float64Bytes)...)
	copy(view[T](d.Input[end:]), values)
	return d.At + end
}

// Launches lists them in order, and says after which to wait. A descent that has ended leaves the grid.
// The host never learns whether a rollout goes back twice, so there are launches for that too.
func (d *Descents) Launches(tables int) iter.Seq2[Launch, bool] {
	b, s := d.batch, d.batch.shape
	return func(yield func(Launch, bool) bool) {
		running, groups, queued := len(b.owners), b.groups, 0
		for done := 0; yield(Launch{"update", running, kernels.UpdateThreads, 0, []int{d.At, done, s.groupLanes, s.layout.Weights, s.gradientCells}}, false); done++ {
			for running > 0 && int(d.descents[running-1].updates) == done {
				running--
				groups = int(b.pieces[running].firstGroup)
			}
			steps, legs := 0, 0
			for _, t := range b.owners[:running] {
				now := route{t.Descent.Steps(done), t.stretch}
				steps, legs = max(steps, now.steps), max(legs, now.legs(2))
			}
			for first := 0; first < legs; first += b.Stride() {
				queued += min(steps, b.Stride()*b.stretch) + updateSteps
				wait := queued >= launchesPerWait*b.launchSteps()
				if !yield(b.rollout(groups, running, first, tables), wait) {
					return
				}
				if wait {
					queued = 0
				}
			}
			if running == 0 {
				return
			}
		}
	}
}

// Memories is the part of Input that comes back from the card.
func (d *Descents) Memories() []byte { return d.Input[d.MemoriesAt-d.At:] }

// Merge takes the job's results from Memories.
func (d *Descents) Merge() {
	for i, t := range d.batch.owners {
		t.result.Memory = slices.Clone(view[float64](d.Input[d.descents[i].memory-d.At:])[:t.Descent.Kept])
		for k := range t.Descent.Updates() {
			t.result.Steps += int64(t.Lanes * t.Descent.Steps(k))
		}
	}
}
