package survey_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
	"github.com/dpgpd/dpgpd/solver/internal/search/survey"
)

func TestTheRestingActionIsOneWithAFiniteValue(t *testing.T) {
	for _, c := range []struct {
		action, cost string
		rest         float64
	}{{labtest.UnitBox, "u^2", 0}, {"min = 2\nmax = 6", "u^2", 4}, {"min = 2", "u^2", 2}, {"", "-log(u)", 1}, {"", "-log(-u)", -1}} {
		if s := (labtest.Plant{Horizon: 5, Init: "1", Next: "x", Action: c.action, Minimize: c.cost}).Surveyed(t); s.First[0].Weights[1] != c.rest {
			t.Errorf("%+v: got %v", c, s.First[0].Weights)
		}
	}
	never := labtest.Must(labtest.Plant{Horizon: 5, Init: "1", Next: "x", Minimize: "log(-1 - u^2)"}.Setup(t).Simulate(lab.Rigour{}))
	if _, _, err := survey.Run(t.Context(), never.Open(lab.State{}), lab.Affine); !strings.Contains(fmt.Sprint(err), "every constant action") {
		t.Errorf("got %v", err)
	}
}

func TestAnActionsUnitIsItsRangeUnlessThatStandsForNone(t *testing.T) {
	for action, want := range map[string]float64{"min = -5\nmax = 5": 5, "min = -1e9\nmax = 1e9": 0.01, "": 0.01} {
		s := labtest.Plant{Horizon: 5, Init: "1", Next: "x", Action: action, Minimize: "1 + abs(50*u)"}.Surveyed(t)
		if !labtest.Near(s.ActionUnits[0]/want, 1, 0.2) {
			t.Errorf("%q: got %v, want %v", action, s.ActionUnits[0], want)
		}
	}
	if s := (labtest.Plant{Horizon: 5, Init: "1", Next: "x", Minimize: "-u"}).Surveyed(t); s.ActionUnits[0] != 1 {
		t.Errorf("with no size to compare a change to, the unit is %v", s.ActionUnits[0])
	}
}

func TestAnUnstablePlantIsMeasuredEarlyAndGetsARegulator(t *testing.T) {
	s := labtest.Plant{Horizon: 40, Init: "normal(0, 1)", Next: "1.5*x + u", Minimize: "x^2 + u^2"}.Surveyed(t)
	if s.Calm > 8 {
		t.Errorf("it grows tenfold in 6 steps, not %d", s.Calm)
	}
	holds := func(c lab.Candidate) bool { return math.Abs(1.5+c.Weights[0]) < 1 }
	if !slices.ContainsFunc(s.First, holds) {
		t.Errorf("no start holds it: %v", s.First)
	}
}

func TestTheUsersPolicyIsImitated(t *testing.T) {
	setup := labtest.Halfway.Setup(t)
	setup.Given = labtest.Must(labtest.Halfway.Surveyed(t).Law(labtest.Affine(-0.4, 0.1)))
	first := labtest.Survey(t, setup).First
	if got := first[len(first)-1].Weights; !floats.EqualApprox(got, []float64{-0.4, 0.1}, 1e-3) {
		t.Errorf("got %v", got)
	}
}
