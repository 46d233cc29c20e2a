package accept

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
)

// ForEveryPlant moves the goals of a fitted model to where their means must lie, for a policy like this one to keep the budgets
// on nearly every plant. The margins then cover only the noise, as on any problem.
func ForEveryPlant(ctx context.Context, l *lab.Lab, aim goal.Aim, c lab.Candidate, episodes int) (goal.Aim, error) {
	law, err := l.Law(c)
	if err != nil {
		return aim, err
	}
	inner, steps, err := certify.Trial{Backend: l.On(), Spec: l.Stepped, Law: law, Stream: l.Fresh(), Episodes: episodes}.MeasureInner(ctx)
	l.PayForSteps(c.Shape, steps)
	return aimedAt(l, aim, inner), err
}

// aimedAt moves the goals to some ranges, if there are any.
func aimedAt(l *lab.Lab, aim goal.Aim, ranges []certify.Range) goal.Aim {
	if ranges == nil {
		return aim
	}
	aim.Goals = slices.Clone(aim.Goals)
	for i, g := range aim.Goals {
		signal := l.Windows[g.Signal].Signal
		switch r := ranges[signal]; {
		case i == 0 || aim.Never[g.Signal] || signal == len(l.Problem.StatedSignals()):
		case g.Sign > 0:
			aim.Goals[i].Bound = r.Low
		default:
			aim.Goals[i].Bound = r.High
		}
	}
	return aim
}

// aimed is a constraint with the bounds of its goals.
func aimed(l *lab.Lab, aim goal.Aim, signal int) model.Signal {
	c := l.Spec.Signals[signal]
	if l.Problem.Fitted == nil {
		return c
	}
	switch low, high := aim.Range(signal); {
	case math.IsInf(low, 0):
		c.Bound = high
	case math.IsInf(high, 0):
		c.Bound = low
	default:
		c.Bound, c.Within = (low+high)/2, (high-low)/2
	}
	return c
}

// aimedProblem is the problem with the bounds of its goals.
func (t *Trial) aimedProblem() *model.Spec {
	spec := *t.Problem
	spec.Signals = slices.Clone(spec.Signals)
	for i := 1; i < len(spec.Signals); i++ {
		spec.Signals[i] = aimed(t.Lab, t.Aim, i)
	}
	return &spec
}

// forEveryPlant measures the climb's policy, if that leaves a try.
func (t *Trial) forEveryPlant(ctx context.Context) (err error) {
	if samples := certify.PlantsCost(t.Problem); samples > 0 && t.leavesATry((1+samples)*t.Cost(t.climb.Shape, lab.Evaluating, t.Episodes)) {
		t.Aim, err = ForEveryPlant(ctx, t.Lab, t.Aim, t.climb.Candidate, t.Episodes)
	}
	return err
}
