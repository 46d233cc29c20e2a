package kernels

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// NVRTC's time grows with the square of a function's length, or faster. So a part of more than
// longestFunction instructions becomes a series of functions of segmentOps operations each.
const (
	longestFunction = 4096
	segmentOps      = 512
)

// portLive is a segment's extra port: the slots in which values wait for a later segment.
const portLive = engine.NumPorts

// segment is a run of a part's operations.
type segment struct {
	lane.Program
	stores []store // where each of Outputs goes
}

// store is a slot of portLive, or else an output of the part.
type store struct {
	live  bool
	index int
}

// split cuts a part into segments, and counts the slots that they need.
func split(part *lane.Program) (segments []segment, slots int) {
	runs := [][]lane.Ref{demandOrder(part)}
	if len(part.Code) > longestFunction && len(runs[0]) > 0 {
		runs = slices.Collect(slices.Chunk(runs[0], segmentOps))
	}
	s := splitter{part: part, lastUse: make([]int, len(part.Code)), slotOf: map[lane.Ref]int{}, outputsOf: map[lane.Ref][]int{}}
	for number, run := range runs {
		for _, ref := range run {
			for _, arg := range part.Code[ref].Operands() {
				s.lastUse[arg] = number
			}
		}
	}
	for i, out := range part.Outputs {
		s.outputsOf[out] = append(s.outputsOf[out], i)
	}
	for number, run := range runs {
		segments = append(segments, s.segment(number, run))
	}
	return segments, s.slots
}

// demandOrder lists the outputs and the operations behind them, each as late as it can come. In
// the graph's order, a matrix's products would all be alive before the first of its sums.
func demandOrder(part *lane.Program) (order []lane.Ref) {
	listed := make([]bool, len(part.Code))
	waiting := func(ref lane.Ref) bool { return !listed[ref] && part.Code[ref].Op.Arity() > 0 }
	for _, out := range part.Outputs {
		for path := []lane.Ref{out}; len(path) > 0 && !listed[out]; {
			ref := path[len(path)-1]
			operands := part.Code[ref].Operands()
			if i := slices.IndexFunc(operands, waiting); i >= 0 {
				path = append(path, operands[i])
				continue
			}
			listed[ref], order, path = true, append(order, ref), path[:len(path)-1]
		}
	}
	return order
}

type splitter struct {
	part      *lane.Program
	lastUse   []int // the last segment that reads a value
	outputsOf map[lane.Ref][]int
	slotOf    map[lane.Ref]int
	free      []int
	slots     int
}

// segment stores nothing until it has read all it needs, so it may reuse the slots that it frees.
func (s *splitter) segment(number int, run []lane.Ref) (seg segment) {
	local := map[lane.Ref]lane.Ref{}
	add := func(ref lane.Ref, in lane.Instr) {
		local[ref] = lane.Ref(len(seg.Code))
		seg.Code = append(seg.Code, in)
	}
	for _, ref := range run {
		in := s.part.Code[ref]
		for i, arg := range in.Operands() {
			if _, known := local[arg]; !known {
				add(arg, s.fetch(number, arg))
			}
			in.Args[i] = local[arg]
		}
		add(ref, in)
	}
	for _, ref := range run {
		if s.lastUse[ref] > number && s.part.Code[ref].Op.Arity() > 0 {
			seg.Outputs, seg.stores = append(seg.Outputs, local[ref]), append(seg.stores, store{true, s.claim(ref)})
		}
		for _, i := range s.outputsOf[ref] {
			seg.Outputs, seg.stores = append(seg.Outputs, local[ref]), append(seg.stores, store{false, i})
		}
	}
	return seg
}

// fetch is how a segment reads a constant, an input or an earlier segment's value.
func (s *splitter) fetch(number int, ref lane.Ref) lane.Instr {
	slot, waits := s.slotOf[ref]
	if !waits {
		return s.part.Code[ref]
	}
	if s.lastUse[ref] == number {
		s.free = append(s.free, slot)
	}
	return lane.Instr{Op: lane.Input, Port: portLive, Index: int32(slot)}
}

func (s *splitter) claim(ref lane.Ref) int {
	if last := len(s.free) - 1; last >= 0 {
		s.slotOf[ref], s.free = s.free[last], s.free[:last]
	} else {
		s.slotOf[ref] = s.slots
		s.slots++
	}
	return s.slotOf[ref]
}
