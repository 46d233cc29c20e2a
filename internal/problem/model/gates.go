package model

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
)

// Gated returns the problem with a gate on each action that pays to jump: one whose least use trips a condition on the
// actions alone, as an order does its fixed cost. Such an action is either idle or far from it.
func (s *Spec) Gated() *Spec {
	const least = 0.02 // of the action's range
	idle := make([]float64, s.ActionSize)
	for i := range idle {
		idle[i] = min(max(0, s.Min[i]), s.Max[i])
	}
	var conditions []func([]float64) []float64
	for _, p := range s.actedOn() {
		conditions = append(conditions, stepsOfActions(p))
	}
	gated := *s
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
				c.Gated = c.Gated || c.Values == nil && span > nudge && slices.Compare(of(idle), of(used)) != 0 // to which NaN equals itself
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
