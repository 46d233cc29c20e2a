package model

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
)

// maxWhole is where float32 starts to skip whole numbers.
const maxWhole = 1 << feedback.Float32Bits

// settleChoices reads each action's integer, values and per.
func (d *Draft) settleChoices(s *Spec) error {
	var choices feedback.Choices
	for _, e := range d.withRole(RoleAction) {
		if err := d.checkValues(e); err != nil {
			return err
		}
		c := feedback.Choice{Integer: e.Integer, Values: e.listed(), Held: e.PerEpisode}
		if err := c.Verify(); err != nil {
			return e.place("values").errorf("%w", err)
		}
		if choices = append(choices, slices.Repeat(feedback.Choices{c}, e.Size)...); choices.Scores() > feedback.MaxScores {
			return e.place("values").errorf("too many values: the limit is %d over all elements of actions, not counting the ends of each list; use integer", feedback.MaxScores)
		}
	}
	if slices.ContainsFunc(choices, func(c feedback.Choice) bool { return c.Discrete() || c.Held }) {
		s.Choices = choices
	}
	return nil
}

// checkValues refuses what is not one constant list.
func (d *Draft) checkValues(e *Entry) error {
	switch at := e.place("values"); {
	case !given(e.Values):
		return nil
	case e.Integer:
		return at.errorf("the action has both integer and values; give one of them")
	case e.Values.Size() > 1 && graph.Columns(e.Values) > 0:
		return at.errorf("it takes one list for all the action's elements, not %s; give each list an action of its own", graph.Describe(e.Values))
	case e.Values.Size() > feedback.MaxValues:
		return at.errorf("%d values are past the limit of %d; use integer, and let the plant scale it or look it up", e.Values.Size(), feedback.MaxValues)
	default:
		_, err := d.check(at, e.Values, 0)
		return err
	}
}

// listed is an action's values, rising, or nil.
func (e *Entry) listed() []float64 {
	stated, _ := graph.Values(e.Values)
	values := slices.Sorted(slices.Values(stated))
	if i := slices.Index(values, 0); i >= 0 {
		values[i] = 0 // it may be -0
	}
	return values
}

// limitOf is an action's min or max, brought in to the nearest value that the action can take. side is -1 for min and 1 for max.
func (e *Entry) limitOf(key string, stated graph.Expr, side float64) (graph.Expr, error) {
	bounds, constant := graph.Values(stated)
	switch values := e.listed(); {
	case e.Integer:
		if i := slices.IndexFunc(bounds, func(bound float64) bool { return math.Abs(bound) > maxWhole && !notFinite(bound) }); i >= 0 {
			return stated, e.place(key).errorf("float32, in which controllers may run, holds every whole number only up to ±%d, and %.12g is past that; "+
				"count in larger units, or state no %s", maxWhole, bounds[i], key)
		}
		return wholeLimit(stated, side), nil
	case values == nil:
		return stated, nil
	case !constant:
		return stated, e.place(key).errorf("an action with values takes no limit that varies; use integer, or let the plant ignore a value that is not open")
	default:
		end := values[0]
		if side > 0 {
			end = values[len(values)-1]
		}
		if i := slices.IndexFunc(bounds, func(bound float64) bool { return side*bound < side*end }); i >= 0 {
			return stated, e.place(key).errorf("the value %v lies outside the %s of %v; an action with values needs no %[2]s", end, key, bounds[i])
		}
		return graph.Broadcast(graph.Vector(end), e.Size), nil
	}
}

// wholeLimit is feedback.WholeLimit for each element. It keeps the stated limit's slope, so that a search can learn to move that.
func wholeLimit(stated graph.Expr, side float64) graph.Expr {
	b, each := lane.NewBuilder(stated.Size()), make([]lane.Ref, stated.Size())
	for i := range each {
		each[i] = feedback.WholeLimit(b, b.Input(0, i), side)
	}
	return graph.WithSlope(graph.Raise(b.Finish(each...), stated), stated)
}
