package kernels

import (
	"crypto/sha256"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

const (
	// loneLanes run in a block whose threads share no work. Those that do are fewer, so that a
	// small task wastes none and many tasks spread over the card.
	loneLanes, sharingLanes = 128, 64
	// The gradient of manyWeights has more threads than lanes, so that each of a multiprocessor's four schedulers has a warp.
	// For fewer, that saves little, and the registers that it takes leave room for only two blocks.
	manyWeights, gradientThreads = 2048, 128
	// pitch is the distance between units. The padding puts neighbouring ones in different banks.
	pitch = sharingLanes + 4

	// The compiler lifts this many bytes of params out of the loop, into registers. More would spill,
	// so each step reads them afresh: from shared memory where they are few, else through L1.
	registerParamBytes = 48 * 4
	sharedParamBytes   = 16 << 10
	// mostSharedBytes leaves room for two blocks on a multiprocessor of an H100.
	mostSharedBytes = 112 << 10
	// fixedSharedBytes covers what the source declares itself.
	fixedSharedBytes = 1 << 10
)

// Layout is where a program's kernel keeps things. The source and the host both follow it.
type Layout struct {
	Program   *engine.Program
	Precision engine.Precision
	// Lanes run in one block, which has as many Threads, or more to share its networks' products.
	Lanes, Threads int
	// SharedBytes go with each launch.
	SharedBytes int
	// UnitBytes are what a block's networks need: of shared memory, or else of the card's.
	UnitBytes   int
	UnitsShared bool
	// Weights counts the leading params that may have a gradient.
	Weights int
	// Tables lie end to end, in the kernel's precision.
	Tables []*lane.Table

	units                           int // numbers, of a block's networks
	inStep                          bool
	paramsShared, paramsInRegisters bool
	recentShared                    bool
	tableSize                       int
	tableAt                         map[[sha256.Size]byte]int
}

// NewLayout plans for a card that can give a block this many bytes of shared memory.
func NewLayout(p *engine.Program, precision engine.Precision, cardSharedBytes int) *Layout {
	l := &Layout{Program: p, Precision: precision, Lanes: loneLanes, tableAt: map[[sha256.Size]byte]int{}}
	for _, part := range p.Parts() {
		_, units := placeUnits(part)
		l.units = max(l.units, units*pitch)
		for in := range part.All {
			switch {
			case in.Table != nil:
				l.placeTable(in.Table)
			case in.IsFixed():
				l.placeTable(in.Call.Fixed)
			case in.Op == lane.Backward:
				l.Weights = max(l.Weights, in.Call.First+in.Call.Weights())
			}
		}
	}
	if l.inStep = l.units > 0 || p.Reverse != nil; l.inStep {
		l.Lanes = sharingLanes
	}
	if l.Threads = l.Lanes; l.Weights >= manyWeights || p.Reverse != nil && slices.ContainsFunc(p.Reverse.Back.Code, isLargeAndFixed) {
		l.Threads = gradientThreads
	}
	l.share(min(cardSharedBytes-fixedSharedBytes, mostSharedBytes))
	return l
}

func isLargeAndFixed(in lane.Instr) bool { return in.IsFixed() && in.Call.Weights() >= manyWeights }

func (l *Layout) placeTable(table *lane.Table) {
	if _, placed := l.tableAt[table.Digest]; !placed {
		l.tableAt[table.Digest], l.Tables = l.tableSize, append(l.Tables, table)
		l.tableSize += len(table.Values)
	}
}

// share gives the units the first claim to shared memory, since they are written as well as read.
func (l *Layout) share(room int) {
	paramBytes := l.Program.Params() * l.Scalar()
	l.UnitBytes = l.units * l.Scalar()
	if l.UnitsShared = l.UnitBytes <= room; l.UnitsShared {
		l.SharedBytes = l.UnitBytes
	}
	if !l.inStep {
		room = sharedParamBytes
		l.paramsInRegisters = paramsRead(l.Program.Step)*l.Scalar() <= registerParamBytes
	}
	if l.paramsShared = !l.paramsInRegisters && l.SharedBytes+paramBytes <= room; l.paramsShared {
		l.SharedBytes += paramBytes
	}
	recentBytes := (l.Weights + l.Lanes - 1) / l.Lanes * l.Lanes * l.Scalar()
	if l.recentShared = l.SharedBytes+recentBytes <= room; l.recentShared {
		l.SharedBytes += recentBytes
	}
}

// Scalar is the bytes of one number.
func (l *Layout) Scalar() int { return scalarOf(l.Precision).bits / 8 }

func paramsRead(part *lane.Program) (count int) {
	for _, in := range part.Code {
		if in.Op == lane.Input && in.Port == engine.PortParams {
			count++
		}
	}
	return count
}

// placeUnits finds each call's first unit, and counts the units of a part. A Forward keeps its own
// until its Backward; those that have none take turns in one place.
func placeUnits(part *lane.Program) (first map[lane.Ref]int, units int) {
	first, kept := map[lane.Ref]int{}, 0
	for _, ref := range part.Calls() {
		if in := &part.Code[ref]; in.Op == lane.Backward {
			first[ref], first[in.Call.Operands[0]] = kept, kept
			kept += in.Call.Units() + in.Call.Outputs
		}
	}
	for _, ref := range part.Calls() {
		if _, placed := first[ref]; !placed {
			first[ref] = kept
		}
		call := part.Code[ref].Call
		units = max(units, first[ref]+call.Units()+call.Outputs)
	}
	return first, units
}
