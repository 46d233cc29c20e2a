package feedback

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// MaxValues bounds an action's list of values, and MaxScores the scores of all actions together.
const MaxValues, MaxScores = 256, 1024

// Choice says how one element of the action is made from what the policy wants it to be. The zero Choice leaves that as it is.
type Choice struct {
	// Integer rounds it, a half upwards.
	Integer bool
	// Values, which rise, are all that it may be. Each scores minus its squared distance from what is wanted, in mean gaps
	// between them. One that is not at an end adds a score of its own, so the policy is not bound to their order. The first of the highest wins.
	Values []float64
	// Gated makes it 0 while a score of its own is above 0, so that it can jump.
	Gated bool
	// Held says that the law's states and limits keep it as the first step left it.
	Held bool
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

// NearestZero is the value of the action's kind that is, whatever its limits.
func (c Choice) NearestZero() float64 {
	if c.Values == nil {
		return 0
	}
	return slices.MinFunc(c.Values, func(a, b float64) int { return cmp.Compare(math.Abs(a), math.Abs(b)) })
}

// Allows reports whether a value is of the action's kind.
func (c Choice) Allows(value float64) bool {
	return (!c.Integer || value == math.Floor(value)) && (c.Values == nil || slices.Contains(c.Values, value))
}

// Within reports whether all that this choice gives is of another's kind.
func (c Choice) Within(other Choice) bool {
	switch {
	case other.Held && !c.Held:
		return false
	case c.Values != nil:
		return !slices.ContainsFunc(c.Values, func(v float64) bool { return !other.Allows(v) })
	default:
		return other.Values == nil && (c.Integer || !other.Integer)
	}
}

// Kind words what the action may be.
func (c Choice) Kind() string {
	const most = 12
	switch {
	case c.Integer:
		return "a whole number"
	case c.Values == nil:
		return "any number"
	case len(c.Values) > most:
		return fmt.Sprintf("one of %d values from %v to %v", len(c.Values), c.Values[0], c.Values[len(c.Values)-1])
	default:
		return "one of " + strings.ReplaceAll(fmt.Sprint(c.Values), " ", ", ")
	}
}

// Verify refuses a choice that no policy can make.
func (c Choice) Verify() error {
	switch {
	case c.Values == nil:
		return nil
	case c.Integer || c.Gated:
		return errors.New("a list of values goes with neither integer nor gated")
	case len(c.Values) == 0 || len(c.Values) > MaxValues:
		return fmt.Errorf("a list holds 1 to %d values, not %d", MaxValues, len(c.Values))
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
