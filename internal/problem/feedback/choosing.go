package feedback

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Choosing returns the law with other choices for the actions whose own give what those do not allow. New scores have
// weights of 0. It makes no action Held, and returns l itself if nothing changes.
func (l *Law) Choosing(required Choices) *Law {
	if l == nil || len(required) != len(l.Actions) {
		return l
	}
	changed, scoresFrom := *l, make([]int, len(l.Actions))
	changed.Choices, changed.Min, changed.Max = make(Choices, len(l.Actions)), slices.Clone(l.Min), slices.Clone(l.Max)
	var replaced []int
	for i, need := range required {
		own := l.Choices.At(i)
		if need.Held, scoresFrom[i] = own.Held, i; own.Within(need) {
			changed.Choices[i] = own
			continue
		}
		if need.Values != nil {
			changed.Min[i], changed.Max[i] = need.Values[0], need.Values[len(need.Values)-1]
		} else {
			need.Gated = need.Gated || own.Gated
			changed.Max[i] = wholeBound(l.Max[i], 1)
			changed.Min[i] = min(wholeBound(l.Min[i], -1), changed.Max[i])
		}
		if !need.Gated || !own.Gated {
			scoresFrom[i] = -1
		}
		changed.Choices[i], replaced = need, append(replaced, i)
	}
	if replaced == nil {
		return l
	}
	changed.Weights = slices.Concat(slices.Concat(l.Rows()...), l.scoreWeights(changed.Choices, scoresFrom), l.Weights[l.Deciding()*l.Network().Units():])
	if l.Limits != nil {
		changed.Limits = changed.limitsAllowedFor(replaced)
	}
	return &changed
}

// limitsAllowedFor is Limits with those of some discrete actions among their values, so that the clip cannot undo a choice.
func (l *Law) limitsAllowedFor(actions []int) *lane.Program {
	b := lane.NewBuilder(l.Limits.Ports...)
	values, outputs := b.Inline(l.Limits, b.Input), make([]lane.Ref, len(l.Limits.Outputs))
	for i, out := range l.Limits.Outputs {
		outputs[i] = values[out]
	}
	for _, i := range actions {
		j, low, high := len(l.Actions)+i, b.Const(l.Min[i]), b.Const(l.Max[i])
		if l.Choices[i].Integer {
			high = b.Apply(lane.Max, WholeLimit(b, values[l.firstLimit(j)], 1), low)
			low = b.Apply(lane.Min, WholeLimit(b, values[l.firstLimit(i)], -1), high)
		}
		outputs[i], outputs[j] = low, high
		for _, k := range []int{i, j} {
			if out := l.Limits.Outputs[k]; out != l.firstLimit(k) {
				hold := l.Limits.Code[out].Args
				outputs[k] = b.Apply(lane.Select, values[hold[0]], values[hold[1]], outputs[k])
			}
		}
	}
	return b.Finish(outputs...)
}

// WholeLimit brings a min (side -1) or a max (side 1) in to a whole number, which is never -0.
func WholeLimit(b *lane.Builder, limit lane.Ref, side float64) lane.Ref {
	slack, one := b.Const(1e-9), b.Const(1) // 0.3/0.1 is under 3
	if side > 0 {
		return b.Apply(lane.Floor, b.Apply(lane.Add, limit, slack))
	}
	return b.Apply(lane.Sub, one, b.Apply(lane.Add, b.Apply(lane.Floor, b.Apply(lane.Sub, slack, limit)), one))
}

// wholeBound is WholeLimit for a constant.
func wholeBound(bound, side float64) float64 {
	b := lane.NewBuilder()
	whole, _ := b.Value(WholeLimit(b, b.Const(bound), side))
	return whole
}

// scoreWeights lays out the rows for some choices' scores, each from those of one of the law's actions, or as 0 for -1.
func (l *Law) scoreWeights(choices Choices, from []int) (weights []float64) {
	units := l.Network().Units()
	for i, c := range choices {
		rows := make([]float64, c.Scores()*units)
		if from[i] >= 0 && len(rows) > 0 {
			copy(rows, l.Weights[(len(l.Actions)+l.Choices[:from[i]].Scores())*units:])
		}
		weights = append(weights, rows...)
	}
	return weights
}
