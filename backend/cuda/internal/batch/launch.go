package batch

import "github.com/dpgpd/dpgpd/internal/compiler/engine"

// A rollout advances in turns, which are steps, or the legs of gradient.cu.

// The kernels in kernels.Layout.Source, kernels.Update and kernels.Sums.
var (
	RolloutKernels = []string{"rollout"}
	UpdateKernels  = []string{"update"}
	SumKernels     = []string{"moments", "products", "total_products", "total_gradients"}
)

// Launch is a kernel's grid, and its arguments after the arena.
type Launch struct {
	Kernel                       string
	Blocks, Threads, SharedBytes int
	Arguments                    []int
}

// launchSteps is how many steps one launch has time for.
func (b *Batch) launchSteps() int {
	return min(b.limits.Work/(max(b.groups*b.shape.groupLanes, b.limits.FullLanes)*b.shape.stepCost), engine.MaxSteps)
}

// Stride is the number of turns that one launch may run. Of steps it is a multiple of 4, as rollout.cu needs.
func (b *Batch) Stride() int {
	steps := b.launchSteps()
	if b.shape.program.Reverse != nil {
		return max(steps/b.stretch, 1)
	}
	return max(steps&^3, 4)
}

// KnownTurns are those that are sure to come. Output tells of the rest: see Turns.
func (b *Batch) KnownTurns() int { return max(b.legs, 1) }

// Rollout runs a Stride of turns. The program's tables are at an address on the card.
func (b *Batch) Rollout(firstTurn, tables int) Launch {
	return b.rollout(b.groups, len(b.pieces), firstTurn, tables)
}

func (b *Batch) rollout(groups, pieces, firstTurn, tables int) Launch {
	s := b.shape
	return Launch{"rollout", groups, s.layout.Threads, s.layout.SharedBytes, []int{pieces, firstTurn, firstTurn + b.Stride(), tables}}
}

// Sums turn the rows and the groups' gradients into the summaries.
func (b *Batch) Sums() (launches []Launch) {
	s, pieces, stats := b.shape, len(b.pieces), b.shape.program.Stats
	add := func(kernel string, blocks int, arguments ...int) {
		if blocks > 0 {
			launches = append(launches, Launch{kernel, blocks, reduceThreads, 0, arguments})
		}
	}
	add("moments", pieces*(stats+1), stats, s.program.Width())
	add("products", b.slabs*len(s.tiles), pieces, b.tilesAt, len(s.tiles), s.slabLanes, s.cells)
	add("total_products", pieces*ceilDiv(s.cells, reduceThreads), s.firstProduct(), s.slabLanes, s.cells)
	add("total_gradients", pieces*ceilDiv(s.gradientCells, reduceThreads), s.firstProduct()+s.cells, s.groupLanes, s.gradientCells)
	return launches
}
