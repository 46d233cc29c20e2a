package feedback

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// KeptTo returns the law with the choices and the limits of a problem's own law built in, so that its exports
// give the actions that the problem's plant would get from it. Laws of other sizes are returned as they are.
func (l *Law) KeptTo(own *Law) *Law {
	if l == nil || len(l.Actions) != len(own.Actions) || len(l.Inputs) != len(own.Inputs) {
		return l
	}
	kept := *l.Choosing(own.Choices)
	before := kept
	kept.Min, kept.Max, kept.Choices = slices.Clone(kept.Min), slices.Clone(kept.Max), slices.Clone(kept.Choices)
	if kept.Choices == nil && own.Choices != nil {
		kept.Choices = make(Choices, len(l.Actions))
	}
	scoresFrom := make([]int, len(l.Actions))
	for i := range l.Actions {
		kept.Min[i], kept.Max[i] = min(max(kept.Min[i], own.Min[i]), own.Max[i]), max(min(kept.Max[i], own.Max[i]), own.Min[i])
		if scoresFrom[i] = i; kept.Choices == nil {
			continue
		}
		c := &kept.Choices[i]
		if !c.Allows(kept.Min[i]) || !c.Allows(kept.Max[i]) || c.Values != nil && (kept.Min[i] != before.Min[i] || kept.Max[i] != before.Max[i]) {
			c.Integer, c.Values, scoresFrom[i] = own.Choices.At(i).Integer, own.Choices.At(i).Values, -1
		}
		c.Held = c.Held || own.Choices.At(i).Held
	}
	kept.Weights = slices.Concat(slices.Concat(before.Rows()...), before.scoreWeights(kept.Choices, scoresFrom), before.Weights[before.Deciding()*before.Network().Units():])
	if !before.sharesLimitsWith(own) {
		kept.addLimitsOf(own)
	}
	return &kept
}

// sharesLimitsWith holds if the law's Limits need no more clipping than its Min and Max give, to lie within another's.
func (l *Law) sharesLimitsWith(own *Law) bool {
	if own.Limits == nil {
		return l.Limits == nil || slices.Equal(l.Min, own.Min) && slices.Equal(l.Max, own.Max)
	}
	same := func(ours, theirs *lane.Program) bool { // a clock follows the problem's own states
		if ours == nil || len(ours.Outputs) < len(theirs.Outputs) {
			return false
		}
		b := lane.NewBuilder(ours.Ports...) // which gives equal values one Ref, in whatever order they come
		return slices.Equal(inline(b, ours, b.Input)[:len(theirs.Outputs)], inline(b, theirs, b.Input))
	}
	return len(l.Initial) >= len(own.Initial) && same(l.Limits, own.Limits) &&
		(own.Advance == nil || same(l.Advance, own.Advance) && slices.Equal(l.Initial[:len(own.Initial)], own.Initial))
}

// addLimitsOf clips the law's limits to another's. Where those vary, the other's states follow its own.
func (l *Law) addLimitsOf(own *Law) {
	inputs, states, actions := len(l.Inputs), len(l.States), len(l.Actions)
	if own.Limits != nil {
		l.States, l.Initial = slices.Concat(l.States, own.States), slices.Concat(l.Initial, own.Initial)
	}
	// build makes a program on all that is seen now. theirs inlines one of the other law's.
	build := func(outputs func(b *lane.Builder, theirs func(*lane.Program) []lane.Ref) []lane.Ref, ports ...int) *lane.Program {
		b := lane.NewBuilder(append([]int{inputs + len(l.States)}, ports...)...)
		return b.Finish(outputs(b, func(p *lane.Program) []lane.Ref {
			return inline(b, p, func(port, index int) lane.Ref {
				if port == 0 && index >= inputs {
					index += states
				}
				return b.Input(port, index)
			})
		})...)
	}
	for _, part := range []**lane.Program{&l.Features, &l.Base} {
		if p := *part; p != nil {
			*part = &lane.Program{Ports: []int{inputs + len(l.States)}, Code: p.Code, Outputs: p.Outputs}
		}
	}
	if len(l.States) > states {
		l.Advance = build(func(b *lane.Builder, theirs func(*lane.Program) []lane.Ref) []lane.Ref {
			return slices.Concat(inline(b, l.Advance, b.Input), theirs(own.Advance))
		}, actions)
	}
	l.Limits = build(func(b *lane.Builder, theirs func(*lane.Program) []lane.Ref) []lane.Ref {
		limits, outer := l.limitsOrBounds(b, inline(b, l.Limits, b.Input)), own.limitsOrBounds(b, theirs(own.Limits))
		for i, limit := range limits {
			if limits[i] = b.Apply(lane.Min, b.Apply(lane.Max, limit, outer[i%actions]), outer[actions+i%actions]); own.Choices.At(i % actions).Held {
				limits[i] = outer[i]
			}
		}
		return limits
	})
	// Limits that vary may leave the law's own bounds.
	for i := 0; i < actions && own.Limits != nil; i++ {
		if l.Choices.At(i).Values == nil && l.Choices.At(i).Allows(own.Min[i]) && l.Choices.At(i).Allows(own.Max[i]) {
			l.Min[i], l.Max[i] = own.Min[i], own.Max[i]
		}
	}
}

// limitsOrBounds is the outputs of the law's Limits or, if it has none, its bounds.
func (l *Law) limitsOrBounds(b *lane.Builder, limits []lane.Ref) []lane.Ref {
	for _, bound := range slices.Concat(l.Min, l.Max)[len(limits):] {
		limits = append(limits, b.Const(bound))
	}
	return limits
}

// inline copies a program, which may be nil, and gives its outputs.
func inline(b *lane.Builder, p *lane.Program, input func(port, index int) lane.Ref) (outputs []lane.Ref) {
	if p == nil {
		return nil
	}
	values := b.Inline(p, input)
	for _, out := range p.Outputs {
		outputs = append(outputs, values[out])
	}
	return outputs
}
