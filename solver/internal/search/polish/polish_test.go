package polish

import (
	"testing"

	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
)

const effort = lab.Second / 2

func TestItEndsOnTheBoundFromEitherSide(t *testing.T) {
	for _, gain := range []float64{-0.1, -2} {
		b := labtest.Halfway.Surveyed(t)
		c := New(labtest.Affine(gain, 0.3), effort)
		done := labtest.Must(c.Advance(t.Context(), b.Lab, b.Aim, effort))
		if !done || !labtest.Near(c.At.Mean[1], 0.25, 1e-3) || !labtest.Near(c.Weights[0], -0.5, 0.01) || !labtest.Near(c.Prices[1], 1, 0.1) {
			t.Errorf("from %v it ends at %v, with %v and the prices %v", gain, c.Weights, c.At.Mean, c.Prices)
		}
	}
}

func TestItFollowsACurvedValley(t *testing.T) {
	b := labtest.Function(2, "100*(u[1] - u[0]^2)^2 + (1 - u[0])^2").Surveyed(t)
	if got := b.Run(New(b.First[0], effort), effort).At.Mean[0]; !(got < 1e-3) {
		t.Errorf("it fell from 1 to %v", got)
	}
}

// iterated takes a climb from a policy through one round.
func iterated(t *testing.T, b labtest.Bench, start lab.Candidate, lanes, times int) *Climb {
	c := New(start, 0)
	labtest.Check(c.NextRound(t.Context(), b.Lab, b.Aim, lanes))
	for range times {
		labtest.Check(c.Iterate(t.Context(), b.Lab, b.Aim))
	}
	return c
}

// With many weights, a few directions gain little unless they are gradients.
func TestItFollowsTheGradient(t *testing.T) {
	b := labtest.Plant{Horizon: 60, Init: "0", Next: "x", Minimize: "(u - sin(t))^2", And: "[policy]\nobserve = ['t == linspace(0, 59, 60)']"}.Surveyed(t)
	if cost := iterated(t, b, b.Zero(lab.Shape{Features: "linear"}), 1, 6).At.Mean[0]; !(cost < 0.01) {
		t.Errorf("the cost fell from 30 to %v", cost)
	}
}

func TestItReachesOutOnAPlateau(t *testing.T) {
	b := labtest.Plant{Horizon: 1, Init: "0", Next: "x", Action: labtest.UnitBox, Minimize: "0*u", And: labtest.Budget("u > -0.5", "sum", 0.5)}.Surveyed(t)
	if c := iterated(t, b, labtest.Affine(0, 5), 1, 6); c.At.Mean[1] != 0 {
		t.Errorf("it stays at %v", c.Weights)
	}
}

func TestACalibrationCorrectsASmallSample(t *testing.T) {
	b := labtest.Halfway.Surveyed(t)
	c := iterated(t, b, labtest.Affine(-0.5, 0), 16, 0)
	before := c.At.Mean[1]
	c.Calibrate(b.Aim, b.Estimate(c.Candidate).At)
	again := labtest.Must(iteration{c, b.Lab, b.Aim}.try(t.Context(), nil, [][]float64{nil}))[0].At.Mean[1]
	if labtest.Near(before, 0.25, 0.004) || !labtest.Near(again, 0.25, 0.004) {
		t.Errorf("the effort went from %v to %v, want 0.25", before, again)
	}
}

func TestARoundThatMovesAMultiplierIsNotTheLast(t *testing.T) {
	b := labtest.Halfway.Surveyed(t)
	c := iterated(t, b, labtest.Affine(-0.4, 0), 256, 0)
	c.Entered, c.Lambda = c.At, []float64{0, 1}
	for before, want := range map[float64]bool{0.99: true, 0.8: false} {
		if c.EnteredLambda = []float64{0, before}; c.settled(b.Lab, b.Aim) != want {
			t.Errorf("from a multiplier of %v: settled is %v", before, !want)
		}
	}
}
