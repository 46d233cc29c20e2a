package auto

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/solver/internal/search"
	"github.com/dpgpd/dpgpd/solver/internal/search/descend"
	"github.com/dpgpd/dpgpd/solver/internal/search/evolve"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/polish"
	"github.com/dpgpd/dpgpd/solver/internal/search/swarm"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// line is one way to search on a rung of the ladder.
type line struct {
	stage  string
	suits  func(rung lab.Shape, top bool) bool
	effort float64 // its first, in units of the rung's
	role   role
	field  func(start) []search.Searcher
}

type role int

const (
	explores role = iota // it owes little to the best policy so far, so it can confirm that or dispute it
	improves
	mends // it runs only while the best policy is outside its budgets
)

// swarming is the place in the plan of the line that needs no derivative, however long the episodes.
const swarming = 2

// plan is run on each rung in turn, and then again with twice the effort, for as long as each line gains.
var plan = []line{
	{"evolving", linear, 2, explores, evolutions},
	{"racing", func(lab.Shape, bool) bool { return true }, 1, explores, freshDescents},
	swarming: {"swarming", linear, 1, explores, swarms},
	{"refining", func(rung lab.Shape, top bool) bool { return top || !rung.Linear() }, 1, improves, refinements},
	{"polishing", linear, 3, improves, climbs},
	{"polishing", func(rung lab.Shape, _ bool) bool { return !rung.Linear() }, 1, mends, climbs},
}

func linear(rung lab.Shape, _ bool) bool { return rung.Linear() }

// runs reports whether a line is in the plan on a rung. A search that must stay near the user's policy only improves that.
func (t *training) runs(line, rung int) bool {
	l := plan[line]
	if line == swarming && t.Network(t.ladder.rungs[rung]).Weights() > lab.MostScattered {
		return false
	}
	if t.Problem.Calibrated && t.ladder.adopts {
		return l.role != explores && rung == t.ladder.rungOf(t.GivenPolicy().Shape) && l.suits(t.ladder.rungs[rung], false)
	}
	return l.suits(t.ladder.rungs[rung], t.ladder.isTop(rung))
}

// start is what a line's field is made from.
type start struct {
	*lab.Lab
	// leaders holds the best policy that the rung can go on from, in the rung's shape, and then that with a clock if one is to be tried.
	leaders   []lab.Candidate
	rest      lab.Candidate
	effort    float64
	doublings int
	favoured  bool
}

// swarms start from the best policy and from rest. Where they are the only hope, most get stuck, and it soon shows which.
func swarms(s start) (field []search.Searcher) {
	fromRest := 1
	if s.favoured {
		fromRest = 16 - len(s.leaders)
	}
	for i := range fromRest { // a wide reach finds a way sooner, and a narrower one a finer way
		field = append(field, swarm.New(s.Lift(s.rest, s.leaders[0].Shape), swarm.Wide*math.Pow(3, -float64(i)/float64(fromRest)), s.effort))
	}
	return append(field, vec.Each(s.leaders, func(c lab.Candidate) search.Searcher { return swarm.New(c, swarm.Narrow, s.effort) })...)
}

func evolutions(s start) []search.Searcher {
	return vec.Each(s.leaders, func(c lab.Candidate) search.Searcher { return evolve.New(c, s.Lift(s.rest, c.Shape)) })
}

func freshDescents(s start) []search.Searcher {
	rest, around := s.Lift(s.rest, s.leaders[0].Shape), s.leaders[0] // hidden layers are fitted to the states that a good policy sees
	if rest.Shape.Linear() {
		around = rest
	}
	return vec.Each(descend.FromRest, func(r descend.Recipe) search.Searcher { return descend.New(rest, around, r, s.effort) })
}

// refinements take shorter steps as they get longer. What a clock gains lies far ahead, so it gets the true derivative.
func refinements(s start) (field []search.Searcher) {
	for i, c := range s.leaders {
		for _, r := range descend.FromLeader[:max(len(descend.FromLeader)*(1-i), 1)] {
			r.Rate *= math.Pow(0.75, float64(s.doublings))
			field = append(field, descend.New(c, c, r, s.effort))
		}
	}
	return field
}

func climbs(s start) []search.Searcher {
	return vec.Each(s.leaders, func(c lab.Candidate) search.Searcher { return polish.New(c, s.effort) })
}

// leaderOf is the best policy that an entry can go on from. One that explores keeps to the rung's own shape.
func (t *training) leaderOf(e entry) lab.Candidate {
	rung, ranked := t.ladder.rungs[e.Rung], t.Archive.Ranked(t.Aim, goal.Far)
	at := slices.IndexFunc(ranked, func(c lab.Candidate) bool {
		if plan[e.Line].role == explores {
			return c.Shape.Within(t.ladder.widened(rung, e.Doublings))
		}
		return t.ladder.rungOf(c.Shape) <= e.Rung && c.Shape.Within(with(c.Shape, rung)) && (t.ladder.adopts || c.Shape.Features != lab.GivenFeatures)
	})
	if at < 0 {
		return t.Rest
	}
	return ranked[at]
}

// fieldOf lines up an entry's searchers, as many times as the width asks.
func (t *training) fieldOf(e entry, effort float64) (field []search.Searcher) {
	leader := t.leaderOf(e)
	s := start{t.Lab, []lab.Candidate{leader}, t.Rest, effort, e.Doublings, t.FavoursSwarms}
	if shape := t.ladder.widened(with(leader.Shape, t.ladder.rungs[e.Rung]), e.Doublings); plan[e.Line].role != mends {
		s.leaders[0] = t.Lift(leader, shape)
		if t.ladder.triesClock && !shape.Clock && shape.Features != lab.GivenFeatures {
			shape.Clock = true
			s.leaders = append(s.leaders, t.Lift(leader, shape))
		}
	}
	for range t.config.Width {
		field = append(field, plan[e.Line].field(s)...)
	}
	return field
}
