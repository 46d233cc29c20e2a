package auto

import (
	"testing"
)

func (s *search) iterated(t *testing.T, times int) *climb {
	for range times {
		check(s.iterate(t.Context(), &s.Climb))
	}
	return &s.Climb
}

func TestThePolishEndsOnTheBoundFromEitherSide(t *testing.T) {
	for _, gain := range []float64{-0.1, -2} {
		s := halfway.climbing(t, affine(gain, 0.3))
		s.iterated(t, 8)
		check(s.nextRound(t.Context(), 4096))
		if c := s.iterated(t, 4); !near(c.At.Mean[1]+s.Margins[1], 0.25, 1e-3) || !near(c.Weights[0], -0.5, 0.02) || !near(c.price(1), 1, 0.1) {
			t.Errorf("from %v it ends at %v, with %v and the multiplier %v", gain, c.Weights, c.At.Mean, c.price(1))
		}
	}
}

// With many weights, a few directions gain little unless they are gradients.
func TestThePolishFollowsTheGradient(t *testing.T) {
	p := plant{horizon: 60, init: "0", next: "x", minimize: "(u - sin(t))^2"}.shaped("observe = ['t == linspace(0, 59, 60)']\nfeatures = 'linear'")
	s := p.surveyed(t, Config{}).at(polishing)
	check(s.openClimb(t.Context(), []Candidate{s.Rest}, 10))
	if cost := s.iterated(t, 6).At.Mean[0]; cost > 0.01 {
		t.Errorf("the cost fell from 30 to %v", cost)
	}
}

func TestThePolishReachesOutOnAPlateau(t *testing.T) {
	p := plant{horizon: 1, init: "0", next: "x", action: "min = -1\nmax = 1", minimize: "0*u", and: budget("u > -0.5", "sum", 0.5)}
	if c := p.climbing(t, affine(0, 5)).iterated(t, 6); c.At.Mean[1] != 0 {
		t.Errorf("it stays at %v", c.Weights)
	}
}

func TestACalibrationCorrectsASmallSample(t *testing.T) {
	s := halfway.climbing(t, affine(-0.5, 0))
	c := &s.Climb
	c.Candidate, c.Bias = must(s.evaluateOne(t.Context(), c.Stream, 16, c.Candidate)), []float64{0, 0}
	before := c.At.Mean[1]
	check(s.calibrate(t.Context(), 1<<17))
	if again := must(s.evaluateLike(t.Context(), c, c.Candidate))[0]; near(before, 0.25, 0.002) || !near(again.At.Mean[1], 0.25, 0.002) {
		t.Errorf("the effort went from %v to %v, want 0.25", before, again.At.Mean[1])
	}
}

func TestARoundThatMovesAMultiplierIsNotTheLast(t *testing.T) {
	s := halfway.climbing(t, affine(-0.4, 0))
	c := &s.Climb
	c.Lambda = []float64{0, 1}
	for before, want := range map[float64]bool{0.99: true, 0.8: false} {
		if c.EnteredLambda = []float64{0, before}; s.roundSettled(c) != want {
			t.Errorf("from a multiplier of %v: settled is %v", before, !want)
		}
	}
}

func TestAStepPastABoundWithNoInsideIsShortened(t *testing.T) {
	s := plant{horizon: 1, init: "0", next: "x", action: unitBox, minimize: "-u", and: budget("max(u - 0.5, 0)", "sum", 0)}.climbing(t, affine(0, 0.501))
	c, axes := &s.Climb, [][]float64{{0, 1}}
	must(s.evaluateOne(t.Context(), s.fresh(), 1, affine(0, 0)))
	far := must(s.try(t.Context(), c, axes, [][]float64{{-0.3}}))[0]
	if got := must(s.shorten(t.Context(), c, axes, trial{goals: s.goals(c.At)}, far)); !near(got.Weights[1], 0.497, 0.003) {
		t.Errorf("from %v it came back to %v", far.Weights, got.Weights)
	}
}
