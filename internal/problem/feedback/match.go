package feedback

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Matched returns the law with its inputs and actions in the order of these names. Those that have no
// namesake fill the remaining places in their own order. It returns l itself if nothing moves, or the counts differ.
func (l *Law) Matched(inputs, actions []string) *Law {
	if l == nil || len(inputs) != len(l.Inputs) || len(actions) != len(l.Actions) {
		return l
	}
	seenAt, actionAt := placesIn(inputs, l.Inputs), placesIn(actions, l.Actions)
	if slices.IsSorted(seenAt) && slices.IsSorted(actionAt) {
		return l
	}
	m := *l
	m.Inputs, m.Actions, m.Min, m.Max = moved(l.Inputs, seenAt), moved(l.Actions, actionAt), moved(l.Min, actionAt), moved(l.Max, actionAt)
	m.Weights = slices.Clone(l.Weights)
	for i, row := range l.Rows() {
		copy(m.Network().Last().Row(m.Weights, actionAt[i]), row)
	}
	if l.Choices != nil {
		cameFrom := make([]int, len(actions))
		for i, place := range actionAt {
			cameFrom[place] = i
		}
		m.Choices = moved(l.Choices, actionAt)
		copy(m.Weights[len(actions)*l.Network().Units():], l.scoreWeights(m.Choices, cameFrom))
	}
	rewired := func(p *lane.Program, outputsAreActions bool) *lane.Program {
		if p == nil {
			return nil
		}
		q := &lane.Program{Ports: p.Ports, Code: slices.Clone(p.Code), Outputs: slices.Clone(p.Outputs)}
		for i, in := range q.Code {
			if places := [][]int{seenAt, actionAt}[min(in.Port, 1)]; in.Op == lane.Input && int(in.Index) < len(places) {
				q.Code[i].Index = int32(places[in.Index])
			}
		}
		for first := 0; outputsAreActions && first < len(q.Outputs); first += len(actions) {
			copy(q.Outputs[first:], moved(p.Outputs[first:first+len(actions)], actionAt))
		}
		return q
	}
	m.Features, m.Advance, m.Base, m.Limits = rewired(l.Features, false), rewired(l.Advance, false), rewired(l.Base, true), rewired(l.Limits, true)
	return &m
}

// placesIn gives each of own its place among as many wanted names.
func placesIn(wanted, own []string) []int {
	places, taken := slices.Repeat([]int{-1}, len(own)), make([]bool, len(own))
	for _, byName := range []bool{true, false} {
		for i, name := range own {
			for j := 0; j < len(wanted) && places[i] < 0; j++ {
				if !taken[j] && (wanted[j] == name || !byName) {
					places[i], taken[j] = j, true
				}
			}
		}
	}
	return places
}

func moved[T any](items []T, places []int) []T {
	after := make([]T, len(items))
	for i, item := range items {
		after[places[i]] = item
	}
	return after
}
