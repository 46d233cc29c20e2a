package compile

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
)

// operand is a cell or a slot by its number. Until slots are assigned, a number past the shared
// slots names a value.
type operand struct {
	mode   code.Mode
	n      int
	region region // of an operand with no mode
}

// region is what an operand with no mode counts.
type region int

const (
	inSlots region = iota // shared ones, or those of a record
	inWeights
	inSums
	inTables // or among the loops
)

func fixedSlot(n int) operand { return operand{n: n, region: inSlots} }

func slot(n int) operand { return operand{mode: code.Slot, n: n} }

func (o operand) isSlot() bool { return o.mode != code.None && o.mode != code.Cell }

type instr struct {
	op           code.Op
	a, b, c, dst operand
	tape, sums   operand
	count, more  int
}

func move(dst, src int) []instr {
	return []instr{{op: code.Load, a: slot(src)}, {op: code.Store, dst: slot(dst)}}
}

// linker turns the numbers of slots and cells into addresses.
type linker struct{ lanes, vector, sums, cells, weights int }

func (l linker) address(o operand) uint32 {
	switch {
	case o.mode == code.Cell:
		return uint32(l.cells + o.n)
	case o.region == inWeights:
		return uint32(l.weights + o.n)
	case o.region == inSums:
		return uint32(l.sums + o.n*l.vector)
	case o.region == inTables:
		return uint32(o.n)
	default:
		return uint32(o.n * l.lanes)
	}
}

func (l linker) encode(dst []code.Instr, list []instr) []code.Instr {
	dst = slices.Grow(dst, len(list)+1)
	for _, in := range list {
		form := code.Form{Op: in.op, A: in.a.mode, B: in.b.mode}
		dst = append(dst, code.Instr{
			Form: form, A: l.address(in.a), B: l.address(in.b), C: l.address(in.c), Dst: l.address(in.dst),
			Tape: l.address(in.tape), Sums: l.address(in.sums), Count: uint16(in.count), More: uint16(in.more),
		})
	}
	return dst
}

// link joins a body to the prologues of its phases. Phases that start alike share a prologue, and
// that of the first falls into the body.
func (l linker) link(body []instr, prologues ...[]instr) (r code.Routine) {
	var jumps []int
	var shared []int
	for phase := len(prologues) - 1; phase > 0; phase-- {
		if slices.Equal(prologues[phase], prologues[0]) {
			shared = append(shared, phase)
			continue
		}
		r.Entries[phase] = uint32(len(r.Code))
		r.Code = append(l.encode(r.Code, prologues[phase]), code.Instr{Form: code.Form{Op: code.Jump}})
		jumps = append(jumps, len(r.Code)-1)
	}
	for _, phase := range append(shared, 0) {
		r.Entries[phase] = uint32(len(r.Code))
	}
	r.Code = l.encode(r.Code, prologues[0])
	for _, jump := range jumps {
		r.Code[jump].A = uint32(len(r.Code) - jump - 1)
	}
	r.Code = append(l.encode(r.Code, body), code.Instr{Form: code.Form{Op: code.Halt}})
	for _, in := range r.Code {
		r.Work += 1 + code.MaxHeight*(int(in.Count)+int(in.More))
		if in.Op == code.Turns { // which may be many
			r.Work += math.MaxUint16
		}
	}
	return r
}
