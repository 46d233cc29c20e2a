package feedback

import (
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// MaxValues bounds an action's list of values, and MaxScores the scores of all actions together.
const MaxValues, MaxScores = 256, 1024

// Choice says how one element of the action is made from what the policy wants it to be. The zero Choice leaves that as it is.
type Choice struct {
	// Integer rounds it, a half upwards.
	Integer bool `json:"integer,omitempty"`
	// Values, which rise, are all that it may be. Each scores minus its squared distance from what is wanted, in mean gaps
	// between them. One that is not at an end adds a score of its own, so the policy is not bound to their order. The first of the highest wins.
	Values []float64 `json:"values,omitempty"`
	// Gated makes it 0 while a score of its own is above 0, so that it can jump.
	Gated bool `json:"gated,omitempty"`
	// Held says that the law's states and limits keep it as the first step left it.
	Held bool `json:"held,omitempty"`
}

// Scores counts the network's outputs that the choice reads, beside the action's own.
func (c Choice) Scores() int {
	if c.Gated {
		return 1
	}
	return max(len(c.Values)-2, 0)
}

// Discrete holds if the action takes separate values.
func (c Choice) Discrete() bool { return c.Integer || c.Values != nil }

// Allows reports whether a value is of the action's kind.
func (c Choice) Allows(value float64) bool {
	return (!c.Integer || value == math.Floor(value)) && (c.Values == nil || slices.Contains(c.Values, value))
}

// Within reports whether all that this choice gives is of another's kind.
func (c Choice) Within(other Choice) bool {
	if c.Values != nil {
		return !slices.ContainsFunc(c.Values, func(v float64) bool { return !other.Allows(v) }) && (c.Held || !other.Held)
	}
	return other.Values == nil && (c.Integer || !other.Integer) && (c.Held || !other.Held)
}

// Verify refuses a choice that no policy can make.
func (c Choice) Verify() error {
	switch {
	case c.Values == nil:
		return nil
	case c.Integer || c.Gated:
		return fmt.Errorf("a list of values goes with neither integer nor gated")
	case len(c.Values) == 0 || len(c.Values) > MaxValues:
		return fmt.Errorf("a list holds 1 to %d values, not %d; for a long run of whole numbers, use integer", MaxValues, len(c.Values))
	}
	for i, value := range c.Values {
		switch {
		case !(math.Abs(value) <= math.MaxFloat32):
			return fmt.Errorf("%v is not a finite number in float32", value)
		case i > 0 && value == c.Values[i-1]:
			return fmt.Errorf("%v is in the list twice", value)
		case i > 0 && value < c.Values[i-1]:
			return fmt.Errorf("the values do not rise: %v follows %v", value, c.Values[i-1])
		case i > 0 && float32(value) == float32(c.Values[i-1]):
			return fmt.Errorf("%v and %v are the same in float32, in which controllers may run", c.Values[i-1], value)
		}
	}
	return nil
}

// Choices has a Choice for each element of the action, or is nil if all are zero.
type Choices []Choice

// At is one element's.
func (cs Choices) At(action int) Choice {
	if cs == nil {
		return Choice{}
	}
	return cs[action]
}

// Scores counts those of all the choices, which follow the actions among the network's outputs.
func (cs Choices) Scores() (count int) {
	for _, c := range cs {
		count += c.Scores()
	}
	return count
}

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
		if c.Gated { // the amount is not among the scores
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

// Choosing returns the law with other choices for the actions whose own give what those do not allow. New scores have weights of 0.
func (l *Law) Choosing(required Choices) *Law {
	if l == nil || len(required) != len(l.Actions) {
		return l
	}
	changed, kept := *l, make([]int, len(l.Actions))
	changed.Choices = make(Choices, len(l.Actions))
	changed.Min, changed.Max = slices.Clone(l.Min), slices.Clone(l.Max)
	for i := range l.Actions {
		own, need := l.Choices.At(i), required.At(i)
		if need.Held = own.Held; own.Within(need) {
			changed.Choices[i], kept[i] = own, i
			continue
		}
		changed.Choices[i], kept[i] = need, -1
		if changed.Min[i], changed.Max[i] = math.Ceil(l.Min[i]), math.Floor(l.Max[i]); need.Values != nil {
			changed.Min[i], changed.Max[i] = need.Values[0], need.Values[len(need.Values)-1]
		}
	}
	if !slices.Contains(kept, -1) {
		return l
	}
	changed.Weights = slices.Concat(slices.Concat(l.Rows()...), l.scoreWeights(changed.Choices, kept), l.Weights[(len(l.Actions)+l.Choices.Scores())*l.Network().Units():])
	return &changed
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
