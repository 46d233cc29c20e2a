// Package race shares effort among any searchers. After each leg the worse half drop out, and the rest get twice as much.
package race

import (
	"context"

	"github.com/dpgpd/dpgpd/solver/internal/search"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// Cost is about that of a race among a few entrants for each finalist, in units of the finalists' effort.
const Cost = 2

const (
	// parts is how many calls of Advance take an entrant from start to end, at the least.
	parts = 8
	// judgingShare of the effort goes to ranking each entrant.
	judgingShare = 0.01
)

// Entrant is a searcher, and what it has spent.
type Entrant struct {
	search.Searcher
	Number int // its place in the first field
	Spent  float64
	Done   bool
}

// Race gives each of its Finalists some Effort in all.
type Race struct {
	Entrants  []Entrant
	Finalists int
	Effort    float64
	// Given is the share of that which each entrant has had.
	Given float64
	// Placings lists the numbers of all who entered, from the leader down.
	Placings []int
}

// New lines some searchers up.
func New(effort float64, finalists int, searchers ...search.Searcher) *Race {
	r := &Race{Effort: effort, Finalists: finalists}
	for i, s := range searchers {
		r.Entrants, r.Placings = append(r.Entrants, Entrant{Searcher: s, Number: i}), append(r.Placings, i)
	}
	return r
}

// Over reports whether the race has ended. Its winner is then the first entrant.
func (r *Race) Over() bool { return r.Given >= 1 || len(r.Entrants) == 1 && r.Entrants[0].Done }

// Advance runs a part of a leg. At the end of one it ranks the entrants on fresh episodes, least key first,
// and returns the leader's policy.
func (r *Race) Advance(ctx context.Context, l *lab.Lab, aim goal.Aim, rank func(lab.Candidate, goal.Reach) []float64) (leader *lab.Candidate, err error) {
	end := min(float64(r.Finalists)/float64(len(r.Entrants)), 1)
	r.Given = min(r.Given+1.0/parts, end)
	err = l.Together(ctx, len(r.Entrants), func(ctx context.Context, i int, own *lab.Lab) (err error) {
		if e := &r.Entrants[i]; !e.Done {
			e.Done, err = e.Advance(ctx, own, aim, r.Given*r.Effort-e.Spent)
			e.Spent += own.Effort
		}
		return err
	})
	if err != nil || r.Given < end && !r.Over() {
		return nil, err
	}
	policies := vec.Each(r.Entrants, Entrant.Best)
	if len(policies) == 1 {
		return &policies[0], nil
	}
	if err := l.CheckPorts(ctx, aim, policies...); err != nil {
		return nil, err
	}
	if policies, err = l.Evaluate(ctx, l.Fresh(), max(l.Affordable(policies[0].Shape, judgingShare*r.Effort), lab.SomeLanes), policies...); err != nil {
		return nil, err
	}
	// Early on, some entrants have yet to price their budgets.
	order := vec.Order(vec.Each(policies, func(c lab.Candidate) []float64 { return rank(c, goal.Far/goal.Reach(r.Given)) }))
	copy(r.Placings, vec.Each(order, func(i int) int { return r.Entrants[i].Number }))
	r.Entrants = vec.Pick(r.Entrants, order[:max((len(order)+1)/2, min(r.Finalists, len(order)))])
	return &policies[order[0]], nil
}
