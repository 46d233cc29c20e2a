package model

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
)

// decidedName is that of the policy's state that is 0 at the first step and 1 after it.
const decidedName = "(decided)"

// settleChoices reads each action's integer, values and per.
func (d *Draft) settleChoices(s *Spec) error {
	var choices feedback.Choices
	for _, e := range d.withRole(RoleAction) {
		c := feedback.Choice{Integer: e.Integer, Held: e.PerEpisode}
		if at := e.place("values"); given(e.Values) {
			list, err := d.check(at, e.Values, 0)
			if err != nil {
				return err
			}
			values, _ := graph.Values(list)
			if c.Values = slices.Sorted(slices.Values(values)); c.Integer {
				return at.errorf("the action has both integer and values; give one of them")
			}
			if err := c.Verify(); err != nil {
				return at.errorf("%w", err)
			}
		}
		if choices = append(choices, slices.Repeat(feedback.Choices{c}, e.Size)...); choices.Scores() > feedback.MaxScores {
			return e.place("values").errorf("too many values: the limit is %d over all actions, not counting the ends of each list; use integer", feedback.MaxScores)
		}
	}
	if slices.ContainsFunc(choices, func(c feedback.Choice) bool { return c.Discrete() || c.Held }) {
		s.Choices = choices
	}
	return nil
}

// limitOf is an action's min or max, brought in to the nearest value that the action can take. side is -1 for min and 1 for max.
func (e *Entry) limitOf(key string, stated graph.Expr, side float64) (graph.Expr, error) {
	const slack = 1e-9 // of a constant such as 0.3/0.1
	bounds, constant := graph.Values(stated)
	switch {
	case e.Integer && constant:
		return stated.Mul(side).Add(slack).Floor().Mul(side), nil
	case e.Integer:
		return graph.WithSlope(stated.Mul(side).Floor().Mul(side), stated), nil
	case !given(e.Values):
		return stated, nil
	case !constant:
		return stated, e.place(key).errorf("an action with values takes no limit that varies; use integer, or let the plant ignore a value that is not open")
	}
	values, _ := graph.Values(e.Values.Mul(side))
	end := slices.Max(values)
	for _, bound := range bounds {
		if side*bound < end {
			return stated, e.place(key).errorf("the value %v lies outside the %s of %v; an action with values needs no %[2]s", side*end, key, bound)
		}
	}
	return graph.Broadcast(graph.Vector(side*end), e.Size), nil
}

// settleHolds gives the policy a state for each action that is decided once. From the second step on, both of the action's limits are that state.
func (d *Draft) settleHolds(s *Spec) (err error) {
	var kept []Variable
	var places []int
	first := 0
	for _, e := range d.withRole(RoleAction) {
		for i := 0; e.PerEpisode && i < e.Size; i++ {
			places = append(places, first+i)
		}
		if first += e.Size; e.PerEpisode {
			kept = append(kept, Variable{"(" + e.Name + ")", e.Size})
		}
	}
	if kept == nil {
		return nil
	}
	seen := s.SeenSize()
	if err := s.addPolicyStates(append(kept, Variable{decidedName, 1}), false, func(_, action graph.Expr) graph.Expr {
		return graph.Concat(graph.Gather(action, len(places), func(i int) int { return places[i] }), graph.Vector(1))
	}); err != nil {
		return Place{Table: "action"}.errorf("%w", err)
	}
	free := s.Limits
	s.Limits, err = graph.Define(func(args ...graph.Expr) graph.Expr {
		limits := graph.Vector(slices.Concat(s.Min, s.Max)...)
		if free != nil {
			limits = free.Call(args[0])
		}
		each := make([]graph.Expr, limits.Size())
		for i := range each {
			each[i] = limits.At(i)
			if held := slices.Index(places, i%s.ActionSize); held >= 0 {
				each[i] = args[0].At(-1).Select(args[0].At(seen+held), each[i])
			}
		}
		return graph.Concat(each...)
	}, s.SeenSize())
	if err != nil {
		return Place{Table: "action"}.errorf("%w", err)
	}
	return nil
}

// Gated returns the problem with a gate on each action that pays to jump: one whose least use trips a condition on the
// actions alone, as an order does its fixed cost. Such an action is either idle or far from it.
func (s *Spec) Gated() *Spec {
	const least = 0.02 // of the action's range
	idle := make([]float64, s.ActionSize)
	for i := range idle {
		idle[i] = min(max(0, s.Min[i]), s.Max[i])
	}
	gated, conditions := *s, []func([]float64) []float64{stepsOfActions(s.Laws), stepsOfActions(s.Scores)}
	gated.Choices = make(feedback.Choices, s.ActionSize)
	for i := range idle {
		c, span := s.Choices.At(i), s.Max[i]-s.Min[i]
		nudge := least * span
		if c.Integer || math.IsInf(span, 0) {
			nudge = 1
		}
		for _, step := range []float64{nudge, -nudge} {
			used := slices.Clone(idle)
			used[i] = min(max(idle[i]+step, s.Min[i]), s.Max[i])
			for _, of := range conditions {
				c.Gated = c.Gated || c.Values == nil && span > nudge && !slices.Equal(of(idle), of(used))
			}
		}
		gated.Choices[i] = c
	}
	if gated.Choices.Scores() == s.Choices.Scores() {
		return s
	}
	return &gated
}

// stepsOfActions evaluates those comparisons and floors of a function of (x, a, w, t) that read only the actions.
func stepsOfActions(p *lane.Program) func(action []float64) []float64 {
	const actionPort = 1
	steps, others := &lane.Program{Ports: p.Ports, Code: p.Code}, p.Reads(0, 2, 3)
	for i, in := range p.Code {
		if !others[i] && slices.Contains([]lane.Op{lane.Less, lane.LessEq, lane.Equal, lane.Floor}, in.Op) {
			steps.Outputs = append(steps.Outputs, lane.Ref(i))
		}
	}
	return func(action []float64) []float64 {
		ports, values := make([][]float64, len(p.Ports)), make([]float64, len(steps.Outputs))
		for i, size := range p.Ports {
			ports[i] = make([]float64, size)
		}
		if ports[actionPort] = action; len(values) > 0 {
			lane.NewEvaluator(steps).Eval(values, ports...)
		}
		return values
	}
}
