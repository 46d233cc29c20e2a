package auto

import (
	"errors"
	"math"
	"slices"
	"testing"
)

func TestTheRestingActionIsOneWithAFiniteValue(t *testing.T) {
	for _, c := range []struct {
		action, cost string
		rest         float64
	}{{unitBox, "u^2", 0}, {"min = 2\nmax = 6", "u^2", 4}, {"min = 2", "u^2", 2}, {"", "-log(u)", 1}, {"", "-log(-u)", -1}} {
		if s := (plant{horizon: 5, init: "1", next: "x", action: c.action, minimize: c.cost}).surveyed(t, Config{}); s.Rest.Weights[1] != c.rest {
			t.Errorf("%+v: got %v", c, s.Rest.Weights)
		}
	}
	if err := (plant{horizon: 5, init: "1", next: "x", minimize: "log(-1 - u^2)"}).auto(t, Config{}).Step(t.Context()); !errors.Is(err, errNoFiniteStep) {
		t.Errorf("got %v", err)
	}
}

func TestAnActionsUnitIsItsRangeUnlessThatStandsForNone(t *testing.T) {
	for action, want := range map[string]float64{"min = -5\nmax = 5": 5, "min = -1e9\nmax = 1e9": 0.01, "": 0.01} {
		s := plant{horizon: 5, init: "1", next: "x", action: action, minimize: "1 + abs(50*u)"}.surveyed(t, Config{})
		if !near(s.ActionUnits[0]/want, 1, 0.2) {
			t.Errorf("%q: got %v, want %v", action, s.ActionUnits[0], want)
		}
	}
	if s := (plant{horizon: 5, init: "1", next: "x", minimize: "-u"}).surveyed(t, Config{}); s.ActionUnits[0] != 1 {
		t.Errorf("with no size to compare a change to, the unit is %v", s.ActionUnits[0])
	}
}

func TestAnUnstablePlantIsMeasuredEarlyAndGetsARegulator(t *testing.T) {
	s := plant{horizon: 40, init: "normal(0, 1)", next: "1.5*x + u", minimize: "x^2 + u^2"}.surveyed(t, Config{})
	if s.Calm > 8 {
		t.Errorf("it grows tenfold in 6 steps, not %d", s.Calm)
	}
	holds := func(c Candidate) bool { return math.Abs(1.5+c.Weights[0]) < 1 }
	if !slices.ContainsFunc(s.Starts, holds) || !slices.ContainsFunc(s.Known, holds) {
		t.Errorf("no start holds it: %v", s.Starts)
	}
}

func TestTheRandomSearchReachesOutOnAPlateau(t *testing.T) {
	s := plant{horizon: 1, init: "0", next: "x", action: unitBox, minimize: "u > 5"}.surveyed(t, Config{}).at(exploring)
	must(s.explore(t.Context()))
	before := s.Exploration.Evolution.Size
	if must(s.explore(t.Context())); s.Exploration.Evolution.Size != 2*before {
		t.Errorf("its steps went from %v to %v", before, s.Exploration.Evolution.Size)
	}
}

func TestTheRandomSearchFindsARewardWithNoSlope(t *testing.T) {
	s := plant{horizon: 5, init: "uniform(0, 1)", next: "x", action: "min = -10\nmax = 10", minimize: "floor(u) != 7"}.surveyed(t, Config{}).at(exploring)
	for done := false; !done; {
		done = must(s.explore(t.Context()))
	}
	if s.Leader.At.Mean[0] != 0 {
		t.Errorf("it ends at %v, with %v", s.Leader.At.Mean, s.Leader.Weights)
	}
}
