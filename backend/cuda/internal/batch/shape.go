// Package batch decides what each launch holds, lays out its memory, and merges what comes back.
// It is the host's half of kernels/*.cu, and calls no driver.
//
// A task is cut into pieces whose size follows from the program and the task alone. The card sums each piece
// by itself, and the host merges a task's pieces in order, so a result is the same to the bit
// whichever batches its pieces fall in.
package batch

import (
	"math/bits"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/kernels"
)

// These are THREADS and TILE in reduce.cu.
const (
	reduceThreads = 256
	tileSide      = 32
)

const (
	maxPieceLanes = 1 << 14 // one block sums a piece's column, so it must not be long
	maxPieceBytes = 64 << 20
	minSlabLanes  = 256
	float64Bytes  = 8
)

// Shape is what a batch needs to know of a program.
type Shape struct {
	layout        *kernels.Layout
	program       *engine.Program
	counting      *lane.Program // gives the steps of a task that wants a gradient
	scalar        int           // bytes
	groupLanes    int
	slabLanes     int // a block multiplies this many lanes
	cells         int // of all the products
	tiles         []tile
	gradientCells int // CELLS in gradient.cu, or 0
	stepCost      int // rough instructions, forward and back
}

// tile is Tile in reduce.cu.
type tile struct {
	cell, mirror               uint64
	left, height, right, width uint32
	stride                     uint64
}

const noMirror = ^uint64(0)

// NewShape sizes a program's pieces.
func NewShape(layout *kernels.Layout) *Shape {
	p := layout.Program
	s := &Shape{layout: layout, program: p, scalar: layout.Scalar(), groupLanes: layout.Lanes, stepCost: stepCost(p.Step)}
	for _, product := range p.Products {
		s.addTiles(product)
	}
	if p.Reverse != nil {
		s.counting, s.gradientCells = stepCounter(p), layout.Weights+p.Reverse.Notes+2
		s.stepCost += stepCost(p.Reverse.Back)
	}
	// A slab's partial products take no more than about twice the memory of its lanes.
	s.slabLanes = max(floorPower(s.cells*float64Bytes/s.laneBytes()), minSlabLanes)
	return s
}

func (s *Shape) laneBytes() int { return (s.program.Width() + 1 + s.program.Carry()) * s.scalar }

// pieceLanes counts the units wherever they lie, so that no result depends on a card's shared memory.
func (s *Shape) pieceLanes(r route) int {
	groupBytes := s.groupLanes*s.laneBytes() + s.layout.UnitBytes + s.wayBackBytes(r) + s.gradientCells*float64Bytes
	return min(max(floorPower(maxPieceBytes/groupBytes), 1)*s.groupLanes, maxPieceLanes)
}

func floorPower(n int) int { return 1 << bits.Len(uint(n)) / 2 }

// addTiles covers a product with tiles, or only the upper half of a symmetric one.
func (s *Shape) addTiles(product engine.Product) {
	left, right := product.Left, product.Right
	for i := 0; i < left.Len; i += tileSide {
		for j := 0; j < right.Len; j += tileSide {
			if left == right && j < i {
				continue
			}
			t := tile{
				cell: uint64(s.cells + i*right.Len + j), mirror: noMirror, stride: uint64(right.Len),
				left: uint32(left.First + i), height: uint32(min(tileSide, left.Len-i)),
				right: uint32(right.First + j), width: uint32(min(tileSide, right.Len-j)),
			}
			if left == right && j > i {
				t.mirror = uint64(s.cells + j*right.Len + i)
			}
			s.tiles = append(s.tiles, t)
		}
	}
	s.cells += left.Len * right.Len
}

func stepCost(step *lane.Program) int {
	const loop, draw, function = 4, 25, 30
	return loop + draw*(step.Ports[engine.PortUniforms]+step.Ports[engine.PortNormals]) + int(step.Work(func(in *lane.Instr) float64 {
		switch in.Op {
		case lane.Const:
			return 0
		case lane.Sqrt, lane.Exp, lane.Log, lane.Sin, lane.Cos, lane.Tanh, lane.Div, lane.Pow, lane.Atan2:
			return function
		case lane.Forward, lane.Backward:
			if in.Op == lane.Backward && in.IsTrained() { // it has the weights' gradient too
				return 2 * float64(in.Call.Weights())
			}
			return float64(in.Call.Weights())
		default:
			return 1
		}
	}))
}

func (s *Shape) slabs(lanes int) int  { return ceilDiv(lanes, s.slabLanes) }
func (s *Shape) groups(lanes int) int { return ceilDiv(lanes, s.groupLanes) }

// The sizes of a piece's parts.
func (s *Shape) paramBytes() int             { return align(s.program.Params() * s.scalar) }
func (s *Shape) rowBytes(lanes int) int      { return (s.program.Width() + 1) * lanes * s.scalar }
func (s *Shape) partialBytes(lanes int) int  { return s.slabs(lanes) * s.cells * float64Bytes }
func (s *Shape) gradientBytes(lanes int) int { return s.groups(lanes) * s.gradientCells * float64Bytes }
func (s *Shape) summaryBytes() int {
	return (s.firstProduct() + s.cells + s.gradientCells) * float64Bytes
}

// firstProduct is the cell of a summary that follows the pairs.
func (s *Shape) firstProduct() int { return 2 * (s.program.Stats + 1) }

func (s *Shape) carryBytes(lanes int) int {
	if s.program.Reverse != nil {
		return 0
	}
	return s.program.Carry() * lanes * s.scalar
}

// workBytes are one group's.
func (s *Shape) workBytes(r route) int {
	if s.layout.UnitsShared {
		return s.wayBackBytes(r)
	}
	return s.layout.UnitBytes + s.wayBackBytes(r)
}

func (s *Shape) pieceBytes(lanes int, r route) int {
	return s.paramBytes() + s.rowBytes(lanes) + s.carryBytes(lanes) + s.partialBytes(lanes) + s.summaryBytes() +
		s.gradientBytes(lanes) + s.groups(lanes)*s.workBytes(r)
}

func ceilDiv(n, d int) int { return (n + d - 1) / d }

// align rounds up to the widest load.
func align(offset int) int { return ceilDiv(offset, 16) * 16 }
