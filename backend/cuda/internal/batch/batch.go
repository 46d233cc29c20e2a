package batch

import (
	"slices"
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

// lineBytes are what a warp reads at once.
const lineBytes = 128

// Batch is the pieces that share a launch. Its buffers serve again at the next Take.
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
	stretch, legs int // the most of any route, if it goes back once
}

// piece is Piece in piece.cu.
type piece struct {
	params, rows, carries, partials, summary int
	work, workBytes, gradients               int
	steps, stretch                           uint32
	key                                      [2]uint32
	iteration, purpose                       uint32
	firstLane, lanes                         uint32
	firstGroup, firstSlab                    uint32
}

// Take makes a batch of as many of the job's pieces as fit, and at least one.
func (b *Batch) Take(job *Job, limits Limits) {
	*b = Batch{shape: job.shape, limits: limits, Input: b.Input, Output: b.Output, pieces: b.pieces[:0]}
	for !job.Taken() {
		t := &job.tasks[job.next]
		lanes := min(t.Lanes-t.taken, b.shape.pieceLanes(t.route))
		if t.Descent != nil { // its update needs all of its lanes
			lanes = t.Lanes
		}
		if len(b.pieces) > 0 && !b.fits(lanes, t) {
			break
		}
		b.add(t, lanes)
		if t.taken == t.Lanes {
			job.next++
		}
	}
	b.layOut()
}

func (b *Batch) fits(lanes int, t *task) bool {
	maxLanes := max(b.limits.Work/(usualSteps*b.shape.stepCost), 4*b.limits.FullLanes)
	return b.bytes+b.shape.pieceBytes(lanes, t.route)+descentBytes(t.Descent) <= b.limits.Bytes && b.groups*b.shape.groupLanes+lanes <= maxLanes
}

func (b *Batch) add(t *task, lanes int) {
	s := b.shape
	b.owners = append(b.owners, t)
	b.pieces = append(b.pieces, piece{
		workBytes: s.workBytes(t.route), steps: uint32(t.steps), stretch: uint32(t.stretch),
		key: t.Key(), iteration: t.Iteration, purpose: t.Purpose,
		firstLane: uint32(t.taken), lanes: uint32(lanes), firstGroup: uint32(b.groups), firstSlab: uint32(b.slabs),
	})
	t.taken += lanes
	b.bytes += s.pieceBytes(lanes, t.route) + descentBytes(t.Descent)
	b.groups += s.groups(lanes)
	b.slabs += s.slabs(lanes)
	if s.program.Reverse != nil {
		b.stretch, b.legs = max(b.stretch, t.stretch), max(b.legs, t.legs(1))
	}
}

// layOut places every piece in the arena, fills Input and sizes Output.
func (b *Batch) layOut() {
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
		if p := &b.pieces[i]; b.owners[i].Rows {
			p.rows = reserve(s.rowBytes(int(p.lanes)))
		}
	}
	b.Output = resize(b.Output, end-b.OutputAt)
	for i := range b.pieces {
		p := &b.pieces[i]
		end = align(end)
		p.partials = reserve(s.partialBytes(int(p.lanes)))
		if !b.owners[i].Rows {
			p.rows = reserve(s.rowBytes(int(p.lanes)))
		}
		p.carries = reserve(s.carryBytes(int(p.lanes)))
		end = ceilDiv(end, lineBytes) * lineBytes
		p.work = reserve(s.groups(int(p.lanes)) * p.workBytes)
		p.gradients = reserve(s.gradientBytes(int(p.lanes)))
	}
	b.ArenaSize = end
	b.fillInput()
}

func (b *Batch) fillInput() {
	b.Input = resize(b.Input, b.OutputAt)
	copy(view[piece](b.Input), b.pieces)
	copy(view[tile](b.Input[b.tilesAt:]), b.shape.tiles)
	for i, p := range b.pieces {
		b.shape.round(b.Input[p.params:], b.owners[i].Params)
	}
}

func resize(buffer []byte, size int) []byte { return slices.Grow(buffer[:0], size)[:size] }
