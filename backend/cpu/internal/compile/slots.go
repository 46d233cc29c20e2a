package compile

import (
	"cmp"
	"math"
	"slices"
)

// anywhere ends a routine whose outputs may lie in any slots, and returns those too.
// Its temporaries begin at slot first.
func (l *lowering) anywhere(first int) (list []instr, slots []int) {
	for _, out := range l.outputs {
		slots = append(slots, l.inSlot(out).n)
	}
	assigned := l.assign(first, slots, nil)
	for i, value := range slots {
		slots[i] = assigned[value]
	}
	return l.list, slots
}

// into ends a routine whose outputs replace the carry or the adjoint, which begins at slot home.
// An output goes straight to its slot if
// the old value is no longer needed, and is otherwise moved there at the end.
func (l *lowering) into(home int) []instr {
	homes := map[int]int{}
	var values []int
	for _, i := range l.leastReadFirst(home) {
		out := l.outputs[i]
		place := l.inSlot(out)
		if place.n == home+i {
			continue
		}
		if _, taken := homes[place.n]; taken || place.n < l.shared {
			l.load(out)
			place = l.store()
		}
		homes[place.n] = home + i
		values = append(values, place.n)
	}
	assigned := l.assign(l.temporaries, values, homes)
	for _, value := range values {
		if assigned[value] != homes[value] {
			l.list = append(l.list, move(homes[value], assigned[value])...)
		}
	}
	return l.list
}

// leastReadFirst orders the outputs so that running sums come before the state that they read.
func (l *lowering) leastReadFirst(home int) []int {
	order, readers := make([]int, len(l.outputs)), make([]int32, l.shared)
	for i := range order {
		order[i] = i
	}
	for v, place := range l.places {
		if place.isSlot() && place.n < l.shared {
			readers[place.n] = l.facts[v].uses
		}
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(readers[home+i], readers[home+j]) })
	return order
}

// assign gives every value a slot, reusing the one most lately freed, which is still in the cache.
// No instruction writes to a slot that it reads.
func (l *lowering) assign(first int, outputs []int, homes map[int]int) (assigned []int) {
	lastRead := l.lastReads(outputs)
	assigned = make([]int, l.values)
	for n := range l.shared {
		assigned[n] = n
	}
	var spare []int
	for at := range l.list {
		in := &l.list[at]
		if in.dst.isSlot() {
			if home, ok := homes[in.dst.n]; ok && lastRead[home] < at {
				assigned[in.dst.n] = home
			} else if len(spare) > 0 {
				assigned[in.dst.n], spare = spare[len(spare)-1], spare[:len(spare)-1]
			} else {
				assigned[in.dst.n], first = first, first+1
			}
		}
		for _, o := range []*operand{&in.a, &in.b, &in.dst} {
			if !o.isSlot() {
				continue
			}
			if o.n >= l.shared && lastRead[o.n] <= at {
				spare, lastRead[o.n] = append(spare, assigned[o.n]), math.MaxInt
			}
			o.n = assigned[o.n]
		}
	}
	l.slots = max(l.slots, first)
	for _, compile := range l.waiting {
		compile()
	}
	return assigned
}

func (l *lowering) lastReads(outputs []int) []int {
	lastRead := slices.Repeat([]int{-1}, l.values)
	for at, in := range l.list {
		for _, o := range []operand{in.a, in.b} {
			if o.isSlot() {
				lastRead[o.n] = at
			}
		}
	}
	for _, value := range outputs {
		lastRead[value] = math.MaxInt
	}
	return lastRead
}
