package feedback

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Program maps what is wanted, and then the scores, to the action before its clip. NaN spreads through it.
// It is nil if there are no choices.
func (cs Choices) Program() *lane.Program {
	if cs == nil {
		return nil
	}
	b, chosen, _, _ := cs.contest()
	for i, c := range cs {
		if c.Integer {
			chosen[i] = b.Apply(lane.Floor, b.Apply(lane.Add, chosen[i], b.Const(0.5)))
		}
	}
	return b.Finish(chosen...)
}

// Contest is Program without the rounding. It goes on to give each element's runner-up, and then by how much its score trails.
func (cs Choices) Contest() *lane.Program {
	b, chosen, rivals, leads := cs.contest()
	return b.Finish(slices.Concat(chosen, rivals, leads)...)
}

func (cs Choices) contest() (b *lane.Builder, chosen, rivals, leads []lane.Ref) {
	b = lane.NewBuilder(len(cs) + cs.Scores())
	next := len(cs)
	for i, c := range cs {
		wanted := b.Input(0, i)
		values, scores := []lane.Ref{wanted}, []lane.Ref{b.Const(0)}
		if c.Gated {
			values, scores = append(values, b.Const(0)), append(scores, b.Input(0, next))
		} else if c.Values != nil {
			values, scores = c.scored(b, wanted, next)
		}
		best, rival, lead := highest(b, values, scores)
		if c.Gated || len(c.Values) == 1 { // no score reads what is wanted
			best = spoiled(b, best, b.Apply(lane.Min, b.Apply(lane.Abs, wanted), b.Const(1)))
		}
		chosen, rivals, leads, next = append(chosen, best), append(rivals, rival), append(leads, lead), next+c.Scores()
	}
	return b, chosen, rivals, leads
}

// scored takes the first value's score from them all, which leaves each linear in what is wanted.
func (c Choice) scored(b *lane.Builder, wanted lane.Ref, firstScore int) (values, scores []lane.Ref) {
	first, last := c.Values[0], len(c.Values)-1
	gap := (c.Values[last] - first) / float64(max(last, 1))
	wanted = b.Apply(lane.Min, wanted, b.Const(first+1e30*gap)) // infinite scores would tie
	values, scores = []lane.Ref{b.Const(first)}, []lane.Ref{b.Const(0)}
	for j := 1; j <= last; j++ {
		past := b.Apply(lane.Div, b.Apply(lane.Sub, wanted, b.Const((first+c.Values[j])/2)), b.Const(gap))
		score := b.Apply(lane.Mul, past, b.Const(2*(c.Values[j]-first)/gap))
		if j < last {
			score = b.Apply(lane.Add, score, b.Input(0, firstScore+j-1))
		}
		values, scores = append(values, b.Const(c.Values[j])), append(scores, score)
	}
	return values, scores
}

// highest finds the two values with the highest scores, and the gap between those.
func highest(b *lane.Builder, values, scores []lane.Ref) (best, rival, lead lane.Ref) {
	best, rival = values[0], values[0]
	top, second := scores[0], scores[0]
	for j := 1; j < len(values); j++ {
		wins, lower := b.Apply(lane.Less, top, scores[j]), b.Apply(lane.Min, top, scores[j])
		loser := b.Apply(lane.Select, wins, best, values[j])
		if j == 1 {
			rival, second = loser, lower
		} else {
			rival, second = b.Apply(lane.Select, b.Apply(lane.Less, second, lower), loser, rival), b.Apply(lane.Max, second, lower)
		}
		best, top = b.Apply(lane.Select, wins, values[j], best), b.Apply(lane.Max, top, scores[j])
	}
	return spoiled(b, best, b.Apply(lane.Min, top, b.Const(1))), rival, b.Apply(lane.Sub, top, second)
}

// spoiled is x, but NaN where a number that is never infinite is NaN.
func spoiled(b *lane.Builder, x, finite lane.Ref) lane.Ref {
	return b.Apply(lane.Add, x, b.Apply(lane.Sub, finite, finite))
}
