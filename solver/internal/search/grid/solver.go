package grid

import (
	"context"
	"slices"

	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// The start's distribution takes up to so many states, and the box is first drawn around so many visits.
	startStates, firstVisits = 4096, 1024
	// studyEffort is that of reading a plant's step, in such steps.
	studyEffort = 1e5
)

// solver works through finer and finer grids.
type solver struct {
	*stepper
	// goals has the user's own bounds, and scale is the objective's worth.
	goals []goal.Goal
	scale float64
	// Two rules for the start differ by about their error.
	starts, otherStarts sample
	known               goal.Estimate // of the good policy
	// inSight holds if that policy observes the whole state.
	inSight bool
	// varied holds if no two episodes start alike to it.
	varied bool
	box    box
	usual  []span // of each action
	// dual has the best prices so far. Like them, the units and the search's margins are by goal after the first.
	dual
	units, margins []float64

	level      level
	mesh       *mesh
	rule       rule
	readEffort float64
	// pricing is each signal's weight in the Lagrangian at hand.
	pricing []float64
}

// newSolver draws the first box around the states of a good policy.
func newSolver(ctx context.Context, l *lab.Lab, aim goal.Aim, good lab.Candidate, limit float64) (s *solver, err error) {
	setUp := 3*buildEffort + studyEffort*l.Stepped.Effort()
	if l.Effort+3*setUp > limit {
		return nil, errBeyond
	}
	l.PayForOwn(0, setUp)
	p, err := newPlant(l.Stepped)
	if err != nil {
		return nil, err
	}
	if sizeOf(p.startDraws, 0) > startStates || sizeOf(p.draws, 0) > callRows {
		return nil, errBeyond
	}
	s = &solver{goals: goal.Goals(p.Spec), scale: aim.Worth, known: good.At, box: newBox(p), usual: slices.Repeat([]span{nowhere}, p.ActionSize)}
	fineness := finestWithin(p.startDraws, startStates)
	s.starts, s.otherStarts = p.starts(fineness, 0), p.starts(fineness, shifts/4)
	if s.stepper, err = newStepper(ctx, l, p, limit); err != nil {
		return nil, err
	}
	visits, err := s.visits(ctx, good, firstVisits)
	if err != nil {
		return nil, err
	}
	var states []float64
	for _, v := range visits {
		states = append(states, v.state...)
		for j, action := range v.action {
			s.usual[j] = s.usual[j].with(action - l.ActionUnits[j]/2).with(action + l.ActionUnits[j]/2)
		}
	}
	s.box.note(slices.Concat(states, s.starts.states), true)
	if slices.ContainsFunc(s.box, func(e extent) bool { return e.visited == nowhere }) {
		return nil, errBeyond
	}
	for i := range s.goals[1:] {
		price := 0.0
		if i+1 < len(good.Prices) && good.Prices[i+1] < vec.Huge {
			price = max(good.Prices[i+1], 0)
		}
		s.prices, s.units, s.margins = append(s.prices, price), append(s.units, aim.PriceUnit(i+1)), append(s.margins, aim.Margin(i+1))
	}
	s.moved, s.cleared = make([]float64, len(s.prices)), make([]float64, len(s.prices))
	if _, err := s.roam(ctx, states, wildSteps); err != nil {
		return nil, err
	}
	s.level = level{count: firstCounts[s.box.mesh(firstCounts[0]).interpolated()], fineness: finestWithin(p.draws, 4)}
	if err := s.findPeriods(ctx, states); err != nil {
		return nil, err
	}
	return s, nil
}

// use makes a grid the one at hand.
func (s *solver) use(m *mesh, at level) {
	s.mesh, s.level, s.rule, s.readEffort = m, at, ruleOf(s.draws, at.fineness, 0), m.readEffort()
}
