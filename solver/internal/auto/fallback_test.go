package auto

import (
	"testing"
)

func TestAReviewReturnsToABetterPolicyOnlyIfItKeepsTheBudget(t *testing.T) {
	for known, want := range map[float64]float64{-0.45: -0.45, -0.1: -0.2, -0.7: -0.2} {
		s := halfway.climbing(t, affine(-0.2, 0), affine(known, 0))
		if check(s.review(t.Context(), 0)); s.Climb.Weights[0] != want {
			t.Errorf("knowing %v it is at %v, want %v", known, s.Climb.Weights[0], want)
		}
	}
}

func TestAFallBackGoesNoFurtherThanItMust(t *testing.T) {
	s := halfway.climbing(t, affine(-0.55, 0), affine(0, 0))
	if check(s.fallBack(t.Context())); !near(s.Climb.Weights[0], -0.46, 0.04) {
		t.Errorf("it is at %v, and the budget allows -0.5", s.Climb.Weights)
	}
}

func TestWithNoSafePolicyTheNearestIsKept(t *testing.T) {
	s := halfway.climbing(t, affine(-2, 0), affine(-0.8, 0), affine(-1, 0))
	if check(s.fallBack(t.Context())); s.Climb.Weights[0] != -0.8 {
		t.Errorf("it is at %v", s.Climb.Weights)
	}
}

func TestARetreatFromRareDivergenceKeepsMostOfTheGain(t *testing.T) {
	vast := brink
	vast.minimize = "-u + 1e15*(u > 0.9998)"
	for _, p := range []plant{brink, vast, crashing} {
		s := p.climbing(t, affine(1, 0), affine(0, 0))
		if check(s.review(t.Context(), 0)); !near(s.Climb.Weights[0], 0.92, 0.07) {
			t.Errorf("%s: it is at %v, and gains to 0.999 are safe", p.minimize, s.Climb.Weights)
		}
	}
}

func TestALongRetreatStopsShortOfItsRefuge(t *testing.T) {
	s := brink.climbing(t, affine(1.6, 0), affine(0, 0))
	if check(s.review(t.Context(), 0)); !near(s.Climb.Weights[0], 0.6, 0.3) {
		t.Errorf("it is at %v, and gains to 0.999 are safe", s.Climb.Weights)
	}
}

func TestRareFailuresAndWindfallsAreNoCrashes(t *testing.T) {
	failing := plant{horizon: 1, init: "uniform(0, 1)", next: "x", minimize: "x > u"}
	s := failing.climbing(t, affine(0, 0.9998), affine(0, 0))
	s.Worth = 1e-4
	if rare := (estimate{Mean: one(1e-4), SD: one(1e-2), Lanes: 1e4}); s.crashes(rare) {
		t.Error("one failure in 10,000 is a crash")
	}
	lottery := plant{horizon: 1, init: "uniform(0, 1)", next: "x", minimize: "-1e5*(u > 0.9998)"}
	s = lottery.climbing(t, affine(1, 0), affine(0, 0))
	if check(s.review(t.Context(), 0)); s.Climb.Weights[0] != 1 {
		t.Errorf("it gave up a prize for %v", s.Climb.Weights)
	}
}

func TestAfterAFailedTryAPolicyMustHoldUpUnderStress(t *testing.T) {
	// It diverges once in a million steps.
	s := plant{horizon: 10, init: "0", next: "w", noisy: true, minimize: "sqrt(4.75 - u)"}.surveyed(t, Config{})
	for s.tries = range 2 {
		if holds := must(s.holdsUp(t.Context(), must(s.evaluateOne(t.Context(), s.fresh(), probeLanes, affine(1, 0))), 4096)); holds != (s.tries == 0) {
			t.Errorf("after %d tries it gave %v", s.tries, holds)
		}
	}
}

func TestAConstraintWithNoInsideIsBackedAwayFrom(t *testing.T) {
	p := plant{horizon: 2, init: "0", next: "u + 0.1*w", noisy: true, minimize: "-u", and: budget("max(x - 1, 0)", "sum", 0)}
	s := p.climbing(t, affine(0, 0.7))
	must(s.evaluateOne(t.Context(), s.fresh(), 64, affine(0, 0)))
	// Three standard deviations are too few for a large sample, and seven are plenty.
	if check(s.backAway(t.Context())); !near(s.Climb.Weights[1], 0.45, 0.15) {
		t.Errorf("it is at %v", s.Climb.Weights)
	}
}

func TestBackingAwayTurnsWhereTheSlopeMisleads(t *testing.T) {
	// The noise of a gradient reaches the steep side of the narrow safe band.
	p := plant{horizon: 1, init: "0", next: "x", action: unitBox, minimize: "-u", and: budget("max(u - 0.695, 0) + 100*max(0.68 - u, 0)", "sum", 0)}
	s := p.climbing(t, affine(0, 0.7))
	must(s.evaluateOne(t.Context(), s.fresh(), 64, affine(0, 0.69)))
	if check(s.backAway(t.Context())); !near(s.Climb.Weights[1], 0.6875, 0.0075) {
		t.Errorf("it is at %v", s.Climb.Weights)
	}
}

func TestBackingAwayFromFarInsideTakesFewTries(t *testing.T) {
	p := plant{horizon: 2, init: "0", next: "u", action: "min = -4\nmax = 4", minimize: "-u", and: budget("max(x + 1, 0)*(t > 0)", "sum", 0)}
	s := p.climbing(t, affine(0, 3))
	must(s.evaluateOne(t.Context(), s.fresh(), 64, affine(0, -2)))
	before := s.Effort
	check(s.backAway(t.Context()))
	// Doubling the least step would take a dozen tries to get this far.
	if tries := (s.Effort - before) / s.evaluationCost(probing, s.Episodes); tries > 12 || s.Climb.Weights[1] > -1 {
		t.Errorf("it is at %v after %v tries", s.Climb.Weights, tries)
	}
}

func TestNoTryIsSpentOnAPolicyMeasuredPastItsBound(t *testing.T) {
	s := halfway.climbing(t, affine(-0.52, 0), affine(0, 0))
	// So wide a spread leaves the excess within the noise.
	s.Margins[1], s.Climb.At.SD[1] = 1e-3, 1e3
	if check(s.prepare(t.Context())); !near(s.Climb.Weights[0], -0.46, 0.04) {
		t.Errorf("it is at %v, and the budget allows -0.5", s.Climb.Weights)
	}
}
