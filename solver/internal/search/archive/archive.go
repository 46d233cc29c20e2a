// Package archive keeps the best policies that a search has seen, and compares them on the same true episodes.
package archive

import (
	"context"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// Handicap is the share of the objective's worth that a policy must gain for each of hidden layers and a clock.
const Handicap = 0.002

// Archive holds nothing at first.
type Archive struct {
	// Leaders are the best of each kind, by each reach. All were estimated on the same Lanes of the Stream.
	Leaders []lab.Candidate
	Stream  philox.Stream
	Lanes   int
	// Spares are policies to fall back on, should the leaders fail in a way that their episodes do not show.
	Spares []lab.Candidate
	// Free lists the parts that the user asked for, and that so carry no Handicap.
	Free lab.Shape
}

// SameKind holds for shapes that differ only in their widths.
func SameKind(a, b lab.Shape) bool {
	return a.Features == b.Features && len(a.Hidden) == len(b.Hidden) && a.Memory == b.Memory && a.Clock == b.Clock
}

// Offer estimates some policies on at least so many lanes, keeps those that lead, and returns them all.
func (a *Archive) Offer(ctx context.Context, l *lab.Lab, aim goal.Aim, lanes int, policies ...lab.Candidate) ([]lab.Candidate, error) {
	var err error
	if lanes >= 2*a.Lanes {
		a.Stream, a.Lanes = l.Fresh(), lanes
		if a.Leaders, err = l.Evaluate(ctx, a.Stream, a.Lanes, a.Leaders...); err != nil {
			return nil, err
		}
	}
	policies = slices.Clone(policies)
	for i, c := range policies {
		if known := slices.IndexFunc(a.Leaders, c.Same); known >= 0 {
			policies[i].At = a.Leaders[known].At
		} else if policies[i], err = l.EvaluateOne(ctx, a.Stream, a.Lanes, c); err != nil {
			return nil, err
		}
	}
	all := slices.Concat(policies, a.Leaders)
	a.Leaders = nil
	for _, reach := range []goal.Reach{goal.Near, goal.Kept, goal.Far} {
		var kinds []lab.Shape
		for _, c := range a.sorted(aim, all, reach) {
			if slices.ContainsFunc(kinds, func(kind lab.Shape) bool { return SameKind(kind, c.Shape) }) {
				continue
			}
			if kinds = append(kinds, c.Shape); !slices.ContainsFunc(a.Leaders, c.Same) {
				a.Leaders = append(a.Leaders, c)
			}
		}
	}
	return policies, nil
}

// Outdate makes the next Offer estimate every leader anew, as after a change of the simulation.
func (a *Archive) Outdate() { a.Lanes = 0 }

// Rank is the aim's, with a policy's Handicap.
func (a *Archive) Rank(aim goal.Aim, c lab.Candidate, reach goal.Reach) []float64 {
	key := aim.Rank(c.At, c.Prices, reach)
	key[len(key)-1] += Handicap * (vec.Indicator(len(c.Shape.Hidden) > 0 && len(a.Free.Hidden) == 0) + vec.Indicator(c.Shape.Clock && !a.Free.Clock))
	return key
}

func (a *Archive) sorted(aim goal.Aim, policies []lab.Candidate, reach goal.Reach) []lab.Candidate {
	return vec.Sorted(policies, func(c lab.Candidate) []float64 { return a.Rank(aim, c, reach) })
}

// Ranked lists the leaders, best first.
func (a *Archive) Ranked(aim goal.Aim, reach goal.Reach) []lab.Candidate {
	return a.sorted(aim, a.Leaders, reach)
}

// Champion is the best leader that is near its budgets. There must be a leader.
func (a *Archive) Champion(aim goal.Aim) lab.Candidate { return a.Ranked(aim, goal.Near)[0] }

// Spare sets some policies aside.
func (a *Archive) Spare(policies ...lab.Candidate) {
	for _, c := range policies {
		if !slices.ContainsFunc(a.Spares, c.Same) {
			a.Spares = append(a.Spares, c)
		}
	}
}
