package compile

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// pass is what a routine does with the tape.
type pass int

const (
	passPlain  pass = iota
	passRecord      // a step that leaves a record
	passBack        // a step's way back, which reads that record
)

// record is what a step leaves on the tape: the carry and the draws that the way back reads, and
// then for each network its inputs, its hidden units before their ramp, and its outputs.
type record struct {
	runs        []run
	calls       map[*lane.Call]int // where the part of each call that uses the tape begins
	ports, size int                // in slots: of the runs, and of it all
	seed        int                // the slots that the Seed's calls borrow, past the last record
}

// run is some slots that lie side by side.
type run struct{ first, count int }

func (l layout) newRecord(step *lane.Program, reverse *engine.Reverse) record {
	r, back := record{calls: map[*lane.Call]int{}}, reverse.Back
	var read []int
	for i, f := range analyze(back, back.Outputs, nil, true, passBack) {
		if in := &back.Code[i]; f.uses > 0 && f.varying && in.Op == lane.Input && in.Port != engine.PortAdjoint {
			read = append(read, l.slot(in))
		}
	}
	slices.Sort(read)
	for _, n := range read {
		if last := len(r.runs) - 1; last >= 0 && r.runs[last].first+r.runs[last].count == n && r.runs[last].count < math.MaxUint16 {
			r.runs[last].count++
		} else {
			r.runs = append(r.runs, run{n, 1})
		}
	}
	r.ports, r.size = len(read), len(read)
	sites := map[int]int{}
	r.size = r.place(back, r.size, sites)
	for _, at := range step.Calls() {
		if first, needed := sites[step.Code[at].Call.Site]; needed {
			r.calls[step.Code[at].Call] = first
		}
	}
	r.seed = r.place(reverse.Seed, 0, map[int]int{})
	return r
}

func isRestored(in *lane.Instr, p pass) bool {
	return in.Op == lane.Forward && p == passBack && in.Call.Site != lane.NoSite
}

// place gives each Forward of a part its slots from first on, notes them by Site, and returns where they end.
func (r record) place(part *lane.Program, first int, sites map[int]int) int {
	for _, at := range part.Calls() {
		call := part.Code[at].Call
		if part.Code[at].Op == lane.Backward {
			r.calls[call] = r.calls[part.Code[call.Operands[0]].Call]
			continue
		}
		r.calls[call], sites[call.Site] = first, first
		first += call.Units() + call.Outputs
	}
	return first
}

// readsOnce reports whether each network's record serves at most one Backward, which uses it up.
func readsOnce(back *lane.Program) bool {
	read := map[lane.Ref]bool{}
	for _, at := range back.Calls() {
		if in := &back.Code[at]; in.Op == lane.Backward {
			if read[in.Call.Operands[0]] {
				return false
			}
			read[in.Call.Operands[0]] = true
		}
	}
	return true
}

// around puts a step's code between the moves of its record.
func (r record) around(step []instr, p pass) []instr {
	if p == passPlain {
		return step
	}
	var moves []instr
	at := 0
	for _, run := range r.runs {
		move := instr{op: code.Save, a: fixedSlot(run.first), dst: fixedSlot(at), count: run.count}
		if p == passBack {
			move.op, move.a, move.dst = code.Restore, move.dst, move.a
		}
		moves, at = append(moves, move), at+run.count
	}
	if p == passBack {
		return slices.Concat([]instr{{op: code.Wind, a: fixedSlot(-r.size)}}, moves, step)
	}
	return slices.Concat(moves, step, []instr{{op: code.Wind, a: fixedSlot(r.size)}})
}
