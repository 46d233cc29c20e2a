package lab

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver/internal/relax"
)

// OutputUnits has those of a shape's actions, and then 1 for each score of its choices.
func (l *Lab) OutputUnits(shape Shape) []float64 {
	return slices.Concat(l.ActionUnits, slices.Repeat([]float64{1}, l.family(shape).PolicyChoices().Scores()))
}

// picks holds for an action that wins against a rival.
func picks(c feedback.Choice) bool { return c.Discrete() || c.Gated }

// practiceMove is a move, with each action's runner-up and its lead over that. They are empty if no action is picked.
type practiceMove struct {
	rollout.Move
	rivals, leads graph.Expr
}

// stirred is a move with noise on the outputs that decide it.
func (p practice) stirred(m rollout.Move, d Dials[graph.Expr], steady, white graph.Expr) practiceMove {
	outputs := graph.Read(graph.Concat(m.Wanted, m.Scores).Add(steady).Add(white))
	wanted, choices := outputs.Take(p.ActionSize), p.PolicyChoices()
	m.Scores = outputs.Take(choices.Scores())
	m = m.Wanting(wanted)
	if choices == nil && p.Choices == nil {
		m.Action = clipInward(wanted, m, d.Inward)
		return practiceMove{m, graph.Vector(), graph.Vector()}
	}
	if choices == nil {
		choices = make(feedback.Choices, p.ActionSize)
	}
	contest := graph.Read(graph.Raise(choices.Contest(), graph.Concat(wanted, m.Scores)))
	// A held action has no inside to lead back to.
	amounts := clipInward(contest.Take(p.ActionSize), m, m.Min.Less(m.Max).Mul(d.Inward))
	rivals, leads := contest.Take(p.ActionSize).Clip(m.Min, m.Max), contest.Take(p.ActionSize)
	var actions, others, gaps []graph.Expr
	for i, c := range choices {
		action, rival, lead := graph.WithSlope(m.Action.At(i), amounts.At(i)), rivals.At(i), leads.At(i)
		switch {
		case c.Integer && c.Gated:
			rival = rival.Add(0.5).Floor()
		case c.Integer: // its rival is its nearer neighbour, and the slope between them hardly narrows
			action = m.Action.At(i)
			past := amounts.At(i).Sub(graph.Detach(action))
			side := past.Greater(0).Or(action.LessEq(m.Min.At(i))).Select(1, -1)
			rival, lead = action.Add(side).Clip(m.Min.At(i), m.Max.At(i)), past.Mul(side).Mul(-2).Add(1).Mul(d.Width)
		}
		if p.Choices.At(i).Held { // a clip that ties would give the slope to what is wanted now
			action = m.Min.At(i).Less(m.Max.At(i)).Select(action, m.Max.At(i))
		}
		actions, others, gaps = append(actions, action), append(others, rival), append(gaps, lead)
	}
	m.Action = graph.Concat(actions...)
	return practiceMove{m, graph.Detach(graph.Concat(others...)), graph.Concat(gaps...)}
}

// clipInward brings an action between a move's limits. Outside them it keeps a share of the slope that leads back inside.
func clipInward(wanted graph.Expr, m rollout.Move, share graph.Expr) graph.Expr {
	action := wanted.Clip(m.Min, m.Max)
	excess := wanted.Sub(graph.Detach(action)).Mul(wanted.Equal(action).Not())
	return graph.WithSlope(action, action.Add(graph.OneWay(excess, excess).Mul(share)))
}

// remembered is the move as the policy's own states get it. Unlike the plant, they learn of a rival only through the action's slope.
func (m practiceMove) remembered(width graph.Expr) rollout.Move {
	if m.rivals.Size() > 0 {
		m.Action = relax.Towards(m.Action, m.rivals, m.leads, width)
	}
	return m.Move
}
