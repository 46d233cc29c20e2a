package certify

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

func noisy(constraints ...model.Signal) *model.Spec {
	return &model.Spec{Init: model.Sampler{Draws: engine.Draws{Normals: 1}}, Signals: append([]model.Signal{{Sign: 1}}, constraints...)}
}

func TestBinomialBoundsMatchClosedForms(t *testing.T) {
	// With no event, (1-p)^n = risk. With all but one, p^n = 1 - risk.
	if got, want := binomialUpper(0, 1000, 0.01), 1-math.Pow(0.01, 1e-3); math.Abs(got-want) > 1e-12 {
		t.Errorf("got %g, want %g", got, want)
	}
	if got, want := binomialUpper(9, 10, 0.01), math.Pow(0.99, 0.1); math.Abs(got-want) > 1e-12 {
		t.Errorf("got %g, want %g", got, want)
	}
	n := EpisodesForChance(model.Signal{Sign: -1, Bound: 0.001}, 0.01)
	if binomialUpper(0, n, 0.01) > 0.001 || binomialUpper(0, n-1, 0.01) <= 0.001 {
		t.Errorf("%g is not the fewest episodes that certify 0.1%%", n)
	}
}

func TestUpperBoundCoversASkewedMean(t *testing.T) {
	const trials = 20_000
	r, missed := rand.New(rand.NewPCG(1, 1)), 0
	for range trials {
		var s sample
		for range 300 {
			s.add(r.ExpFloat64())
		}
		if s.estimate(noisy(), model.Signal{Over: model.Sum}, Risk).High < 1 {
			missed++
		}
	}
	if expected := trials * Risk; math.Abs(float64(missed)-expected) > 4*math.Sqrt(expected) {
		t.Errorf("the bound missed the mean %d times in %d, want about %g", missed, trials, expected)
	}
}

func TestStatuses(t *testing.T) {
	spec := noisy(model.Signal{Sign: -1, Bound: 10}, model.Signal{Sign: 1, Bound: 0})
	inside, across, outside, lost := Estimate{Low: 8, High: 9}, Estimate{Low: -1, High: 11}, Estimate{Low: 11, High: 12}, Estimate{Low: math.NaN(), High: math.NaN()}
	for _, c := range []struct {
		first, second Estimate
		diverged      int
		want          Status
	}{
		{inside, outside, 0, Feasible}, {inside, across, 0, Borderline}, {outside, across, 0, Violated},
		{lost, inside, 0, Violated}, {inside, inside, 1, Violated},
	} {
		v := Verdict{Signals: []Estimate{{}, c.first, c.second}, Diverged: c.diverged}
		if v.decide(spec, 0); v.Status != c.want {
			t.Errorf("%+v is %s", c, v.Status)
		}
	}
	if Exact(spec, []float64{0, 10 + 5e-9, 0}).Status != Feasible || Exact(spec, []float64{0, 10 + 2e-8, 0}).Status != Violated {
		t.Error("a closed form is feasible within 1e-9 of its bound's size")
	}
}
