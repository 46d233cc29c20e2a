package code

import "iter"

// Shape is how a vector path divides its work.
type Shape struct {
	VectorBytes int
	Vectors     int  // in a slot: enough independent sums to hide the latency of each
	Group       int  // the columns in a block of a product
	Rows        bool // there are registers for Sums accumulators, and so for the ops on them
	Height      int  // the most rows in a block of Rows or Outer
}

// The shapes of the vector paths.
var (
	AVX512 = Shape{VectorBytes: 64, Vectors: 8, Group: 16, Rows: true, Height: 6}
	AVX2   = Shape{VectorBytes: 32, Vectors: 8, Group: 8, Height: 3}
	NEON   = Shape{VectorBytes: 16, Vectors: 16, Group: 8, Height: 6}
)

// Narrow lists the counts of vectors for which AVX512 has more handlers in float32. Its tiles are
// the widest, and these skip what the usual small tasks, of 64 and of 100 lanes, leave empty.
var Narrow = [...]int{4, 7}

// VectorLanes is how many of a tile's lanes a vector holds.
func (s Shape) VectorLanes(lanes int) int { return lanes / s.Vectors }

// Has reports whether the path has the registers for an op.
func (s Shape) Has(op Op) bool {
	if _, height := op.Block(); height > 0 {
		return height <= s.Height
	}
	return s.Rows || op <= Store || op > AddProductAll
}

// Cut yields the top and the height of runs of rows, as few and as nearly equal as a most height allows.
func Cut(rows, most int) iter.Seq2[int, int] {
	return func(yield func(top, height int) bool) {
		count := (rows + most - 1) / most
		for i := range count {
			if top := i * rows / count; !yield(top, (i+1)*rows/count-top) {
				return
			}
		}
	}
}

// SlotBytes is the size of a slot.
func (s Shape) SlotBytes() int { return s.VectorBytes * s.Vectors }
