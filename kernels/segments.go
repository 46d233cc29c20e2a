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
const portLive = engine.PortAdjoint + 1

// segment is a run of a part's operations, or else one call of a network or one loop.
type segment struct {
	lane.Program
	// call is the call or the loop in the part, or noCall. Its numbers are the Outputs.
	call   lane.Ref
	stores []store
}

const noCall lane.Ref = -1

// store takes one of a segment's Outputs, or of its call's results, to a slot of portLive or else
// to an output of the part.
type store struct {
	from  int
	live  bool
	index int
}

func isLong(part *lane.Program) bool { return len(part.Code) > longestFunction }

func isComputed(in *lane.Instr) bool { return in.Op != lane.Const && in.Op != lane.Input }

// numbers leaves out the Forward that a Backward reads.
func numbers(in *lane.Instr) []lane.Ref {
	if in.Op == lane.Backward {
		return in.Operands()[1:]
	}
	return in.Operands()
}

// split cuts a part into segments, and counts the slots that they need.
func split(part *lane.Program) (segments []segment, slots int) {
	runs := cut(part, demandOrder(part))
	s := splitter{part: part, lastUse: make([]int, len(part.Code)), slotOf: map[lane.Ref]int{}, outputsOf: map[lane.Ref][]int{}}
	for number, run := range runs {
		for _, ref := range run {
			for _, arg := range numbers(&part.Code[ref]) {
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

// cut gives each call or loop, with its Elements, a run of its own.
func cut(part *lane.Program, order []lane.Ref) (runs [][]lane.Ref) {
	open := false // the last run can take another operation
	for _, ref := range order {
		in := &part.Code[ref]
		if in.HasElements() || in.Op != lane.Element && !open {
			runs = append(runs, nil)
		}
		run := &runs[len(runs)-1]
		*run = append(*run, ref)
		open = !in.HasElements() && in.Op != lane.Element && (!isLong(part) || len(*run) < segmentOps)
	}
	return runs
}

// demandOrder lists the outputs, the calls and the operations behind them, each as late as it can
// come. In the graph's order, a matrix's products would all be alive before the first of its sums.
// Only a call's Elements come at once, before another call overwrites them.
func demandOrder(part *lane.Program) (order []lane.Ref) {
	elements := map[lane.Ref][]lane.Ref{}
	for i, in := range part.Code {
		if in.Op == lane.Element {
			elements[in.Args[0]] = append(elements[in.Args[0]], lane.Ref(i))
		}
	}
	listed := make([]bool, len(part.Code))
	waiting := func(ref lane.Ref) bool { return !listed[ref] && isComputed(&part.Code[ref]) }
	for _, root := range slices.Concat(part.Calls(), part.Outputs) {
		for path := []lane.Ref{root}; len(path) > 0 && !listed[root]; {
			ref := path[len(path)-1]
			operands := part.Code[ref].Operands()
			if i := slices.IndexFunc(operands, waiting); i >= 0 {
				path = append(path, operands[i])
				continue
			}
			listed[ref], order, path = true, append(append(order, ref), elements[ref]...), path[:len(path)-1]
			for _, element := range elements[ref] {
				listed[element] = true
			}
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
func (s *splitter) segment(number int, run []lane.Ref) segment {
	seg, local := segment{call: noCall}, map[lane.Ref]lane.Ref{}
	add := func(ref lane.Ref, in lane.Instr) {
		local[ref] = lane.Ref(len(seg.Code))
		seg.Code = append(seg.Code, in)
	}
	read := func(ref lane.Ref) lane.Ref {
		if _, known := local[ref]; !known {
			add(ref, s.fetch(number, ref))
		}
		return local[ref]
	}
	if first := &s.part.Code[run[0]]; first.HasElements() {
		seg.call = run[0]
		for _, arg := range numbers(first) {
			seg.Outputs = append(seg.Outputs, read(arg))
		}
		for _, element := range run[1:] {
			seg.stores = append(seg.stores, s.stores(number, element, int(s.part.Code[element].Index))...)
		}
		return seg
	}
	for _, ref := range run {
		add(ref, s.part.Code[ref].Renamed(read))
	}
	for _, ref := range run {
		if stores := s.stores(number, ref, len(seg.Outputs)); stores != nil {
			seg.Outputs, seg.stores = append(seg.Outputs, local[ref]), append(seg.stores, stores...)
		}
	}
	return seg
}

// stores lists where a value goes at the end of its segment.
func (s *splitter) stores(number int, ref lane.Ref, from int) (stores []store) {
	if s.lastUse[ref] > number && isComputed(&s.part.Code[ref]) {
		stores = append(stores, store{from, true, s.claim(ref)})
	}
	for _, i := range s.outputsOf[ref] {
		stores = append(stores, store{from, false, i})
	}
	return stores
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
