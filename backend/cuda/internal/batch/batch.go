package batch

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// Limits bound a batch's memory, and the time for which one launch keeps the card.
type Limits struct {
	Bytes int
	Work  int // instructions, summed over the lanes
	// FullLanes keep the card busy. A launch with fewer is no shorter.
	FullLanes int
}

// A batch is small enough for one launch to finish this many steps, unless that leaves the card idle.
const usualSteps = 512

// Batch is the pieces that share a launch. Its buffers serve again after Reset.
//
// The arena holds, in order: the input, which is the pieces, tiles and params; the output, which
// is the summaries and the rows that were asked for; and what never leaves the card.
type Batch struct {
	Input, Output       []byte
	OutputAt, ArenaSize int

	shape         *Shape
	limits        Limits
	owners        []*task // of each piece
	pieces        []piece
	bytes         int
	groups, slabs int
	tilesAt       int
}

// piece is Piece in piece.cu.
type piece struct {
	params, rows, carries, partials, summary int
	key                                      [2]uint32
	iteration, purpose                       uint32
	firstLane, lanes                         uint32
	firstGroup, firstSlab                    uint32
}

// Reset empties the batch.
func (b *Batch) Reset(shape *Shape, limits Limits) {
	clear(b.owners)
	*b = Batch{shape: shape, limits: limits, Input: b.Input, Output: b.Output, owners: b.owners[:0], pieces: b.pieces[:0]}
}

// Take adds as many of the job's pieces as fit, and reports whether there were any.
// An empty batch has room for one of any size.
func (b *Batch) Take(job *Job) bool {
	before := len(b.pieces)
	for !job.Taken() {
		t := &job.tasks[job.next]
		lanes := min(t.lanes-t.taken, b.shape.pieceLanes)
		if len(b.pieces) > 0 && !b.fits(lanes) {
			break
		}
		b.add(t, lanes)
		if t.taken == t.lanes {
			job.next++
		}
	}
	return len(b.pieces) > before
}

func (b *Batch) fits(lanes int) bool {
	maxLanes := max(b.limits.Work/(usualSteps*b.shape.stepCost), 4*b.limits.FullLanes)
	return b.bytes+b.shape.pieceBytes(lanes) <= b.limits.Bytes && b.groups*groupLanes+lanes <= maxLanes
}

func (b *Batch) add(t *task, lanes int) {
	b.owners = append(b.owners, t)
	b.pieces = append(b.pieces, piece{
		key: t.Key(), iteration: t.Iteration, purpose: t.Purpose,
		firstLane: uint32(t.taken), lanes: uint32(lanes), firstGroup: uint32(b.groups), firstSlab: uint32(b.slabs),
	})
	t.taken += lanes
	b.bytes += b.shape.pieceBytes(lanes)
	b.groups += ceilDiv(lanes, groupLanes)
	b.slabs += b.shape.slabs(lanes)
}

// Layout places every piece in the arena, fills Input and sizes Output.
func (b *Batch) Layout() {
	s := b.shape
	b.tilesAt = len(b.pieces) * sizeOf[piece]()
	end := align(b.tilesAt + len(s.tiles)*sizeOf[tile]())
	reserve := func(bytes int) int {
		end += bytes
		return end - bytes
	}
	for i := range b.pieces {
		b.pieces[i].params = reserve(s.paramBytes())
	}
	b.OutputAt = end
	for i := range b.pieces {
		b.pieces[i].summary = reserve(s.summaryBytes())
	}
	for i := range b.pieces {
		if p := &b.pieces[i]; b.owners[i].wantsRows {
			p.rows = reserve(s.rowBytes(int(p.lanes)))
		}
	}
	b.Output = resize(b.Output, end-b.OutputAt)
	for i := range b.pieces {
		p := &b.pieces[i]
		end = align(end)
		p.partials = reserve(s.partialBytes(int(p.lanes)))
		if !b.owners[i].wantsRows {
			p.rows = reserve(s.rowBytes(int(p.lanes)))
		}
		p.carries = reserve(s.carryBytes(int(p.lanes)))
	}
	b.ArenaSize = end
	b.fillInput()
}

func (b *Batch) fillInput() {
	b.Input = resize(b.Input, b.OutputAt)
	copy(view[piece](b.Input), b.pieces)
	copy(view[tile](b.Input[b.tilesAt:]), b.shape.tiles)
	for i, p := range b.pieces {
		copy(b.Input[p.params:], b.owners[i].params)
	}
}

func resize(buffer []byte, size int) []byte { return slices.Grow(buffer[:0], size)[:size] }

// Launch is a kernel's grid, and its arguments after the arena.
type Launch struct {
	Kernel          string
	Blocks, Threads int
	Arguments       []int
}

// Stride is the number of steps that one launch may run: a multiple of 4, as rollout.cu needs.
func (b *Batch) Stride() int {
	steps := b.limits.Work / (max(b.groups*groupLanes, b.limits.FullLanes) * b.shape.stepCost)
	return min(max(steps&^3, 4), engine.MaxSteps)
}

// Rollout runs a Stride of steps, from firstStep.
func (b *Batch) Rollout(firstStep int) Launch {
	return Launch{"rollout", b.groups, groupLanes, []int{len(b.pieces), firstStep, firstStep + b.Stride()}}
}

// Sums turn the rows into the summaries.
func (b *Batch) Sums() []Launch {
	s, pieces, stats := b.shape, len(b.pieces), b.shape.program.Stats
	launches := []Launch{{"moments", pieces * (stats + 1), reduceThreads, []int{stats, s.program.Width()}}}
	if s.cells == 0 {
		return launches
	}
	return append(launches,
		Launch{"products", b.slabs * len(s.tiles), reduceThreads, []int{pieces, b.tilesAt, len(s.tiles), s.slabLanes, s.cells}},
		Launch{"totals", pieces * ceilDiv(s.cells, reduceThreads), reduceThreads, []int{stats, s.slabLanes, s.cells}})
}
