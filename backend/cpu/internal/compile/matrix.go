package compile

import (
	"encoding/binary"
	"slices"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// minTerms is the shortest sum that gains from being run with others.
const minTerms = 6

// dot is base + weights[0]*xs[0] + weights[1]*xs[1] + ..., summed in that order, where only the xs
// vary. The last of its partial sums is its value.
type dot struct {
	base                  lane.Ref // or nothing
	weights, xs, partials []lane.Ref
}

func (d *dot) value() lane.Ref { return d.partials[len(d.partials)-1] }

// rows are dots with the same xs, as the rows of a matrix times a vector are. Run together, they
// read each x once.
type rows [code.Sums]*dot

// findRows maps the value of each dot that has such fellows to its rows.
func findRows(source []lane.Instr, facts []fact) map[lane.Ref]*rows {
	found, waiting := map[lane.Ref]*rows{}, map[string][]*dot{}
	for _, d := range findDots(source, facts) {
		if len(d.xs) < minTerms {
			continue
		}
		var key []byte
		for _, x := range d.xs {
			key = binary.AppendUvarint(key, uint64(x))
		}
		fellows := append(waiting[string(key)], d)
		if len(fellows) == code.Sums {
			for _, fellow := range fellows {
				found[fellow.value()] = (*rows)(fellows)
			}
			fellows = nil
		}
		waiting[string(key)] = fellows
	}
	return found
}

func findDots(source []lane.Instr, facts []fact) (dots []*dot) {
	fixed := func(v lane.Ref) bool { return !facts[v].varying && !facts[v].timed }
	isTerm := func(v lane.Ref) bool {
		in := &source[v]
		return facts[v].varying && facts[v].uses == 1 && in.Op == lane.Mul && slices.ContainsFunc(in.Operands(), fixed)
	}
	extend := func(d *dot, term, partial lane.Ref) *dot {
		weight, x := source[term].Args[0], source[term].Args[1]
		if fixed(x) {
			weight, x = x, weight
		}
		d.weights, d.xs, d.partials = append(d.weights, weight), append(d.xs, x), append(d.partials, partial)
		return d
	}
	endingAt := make([]*dot, len(source))
	for i := range source {
		if source[i].Op != lane.Add || facts[i].uses == 0 {
			continue
		}
		sum, term := source[i].Args[0], source[i].Args[1]
		if !isTerm(term) {
			sum, term = term, sum
		}
		switch {
		case !isTerm(term):
			continue
		case endingAt[sum] != nil && facts[sum].uses == 1:
			endingAt[i] = endingAt[sum]
		case fixed(sum):
			endingAt[i] = &dot{base: sum}
			dots = append(dots, endingAt[i])
		case isTerm(sum):
			endingAt[i] = extend(&dot{base: nothing}, sum, sum)
			dots = append(dots, endingAt[i])
		default:
			continue
		}
		extend(endingAt[i], term, lane.Ref(i))
	}
	return dots
}

// multiply computes and stores all of the rows.
func (l *lowering) multiply(r *rows) {
	xs := make([]operand, len(r[0].xs))
	for i, x := range r[0].xs {
		xs[i] = l.inSlot(x)
	}
	l.emit(code.LoadAll, l.inCells(r, func(d *dot) lane.Ref { return d.base }), operand{})
	for i, x := range xs {
		l.emit(code.AddProductAll, x, l.inCells(r, func(d *dot) lane.Ref { return d.weights[i] }))
	}
	for i, d := range r {
		l.places[d.value()] = l.newValue()
		l.list = append(l.list, instr{op: code.Store + code.Op(i), dst: l.places[d.value()]})
	}
	l.held = r[0].value()
}

// inCells puts a fixed value of each row in cells side by side, and returns the first.
func (l *lowering) inCells(r *rows, of func(*dot) lane.Ref) operand {
	var values [code.Sums]lane.Ref
	for i, d := range r {
		if v := of(d); v == nothing {
			values[i] = l.constants.Const(0)
		} else {
			values[i] = l.constant[v]
		}
	}
	first, ok := l.runs[values]
	if !ok {
		first = operand{mode: code.Cell, n: len(l.cells)}
		l.runs[values], l.cells = first, append(l.cells, values[:]...)
	}
	return first
}
