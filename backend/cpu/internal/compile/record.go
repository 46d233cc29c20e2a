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
	sites       map[int]int // where each network's part begins
	ports, size int         // in slots: of the runs, and of it all
}

// run is some slots that lie side by side.
type run struct{ first, count int }

func (l layout) newRecord(back *lane.Program) record {
	r := record{sites: map[int]int{}}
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
	for _, at := range back.Calls() {
		if in := &back.Code[at]; in.Op == lane.Forward {
			r.sites[in.Call.Site] = r.size
			r.size += in.Call.Units() + in.Call.Outputs
		}
	}
	return r
}

// readsOnce reports whether each network's record serves at most one Backward, which uses it up.
func readsOnce(back *lane.Program) bool {
	read := map[int]bool{}
	for _, at := range back.Calls() {
		if in := &back.Code[at]; in.Op == lane.Backward {
			if read[in.Call.Site] {
				return false
			}
			read[in.Call.Site] = true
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
