package auto

import (
	"math"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// descend takes a descent from one progress to another.
func descend(t *testing.T, s *search, d *descent, from, to float64, updates int) {
	pace := (to - from) / float64(updates)
	for i := range updates {
		kernel := must(s.kernel(t.Context(), d.Family, differentiating))
		check(s.updateAll(t.Context(), kernel, []*descent{d}, engine.Task{Stream: s.fresh(), Lanes: 256}, from+pace*float64(i+1), pace))
	}
}

func (s *search) descentOf(t *testing.T, start Candidate, r recipe) *descent {
	return new(s.newDescent(start, r, must(s.frameAround(t.Context(), start, s.near(probeNoise)))))
}

// Cancelling x with a mean effort of 1/4 takes u = -x/2, and the multiplier is 1.
var halfway = plant{horizon: 4, init: "normal(0, 1)", next: "w", noisy: true, action: "min = -3\nmax = 3", minimize: "(x + u)^2", and: "over = 'average'\n" + budget("u^2", "average", 0.25)}

func TestEveryRecipeFindsASaddlePoint(t *testing.T) {
	s := halfway.surveyed(t, Config{})
	for i, r := range append(slices.Clone(recipes), brief) {
		d := s.descentOf(t, s.Rest, r)
		descend(t, s, d, 0, 1, 2000)
		if price := math.Exp(d.LogPrices[1]) * s.Worth / s.priceUnit(1); !near(d.Average[0], -0.5, 0.02) || !near(d.Average[1], 0, 0.02) || i == gentle && !near(price, 1, 0.25) {
			t.Errorf("recipe %d ends at %v with the multiplier %v", i, d.Average, price)
		}
	}
}

func TestSteadyNoiseFindsWhatASlowPlantHidesFromWhiteNoise(t *testing.T) {
	// The plant averages white noise away, and the deeper well begins at x = 1/4.
	s := plant{horizon: 400, init: "0", next: "0.99*x + 0.01*u", action: unitBox, minimize: "min(x^2, (x - 1)^2 - 0.5)", and: "over = 'final'\n"}.surveyed(t, Config{})
	d := s.descentOf(t, s.Rest, recipes[0])
	descend(t, s, d, 0, 1, 300)
	if got := must(s.evaluateOne(t.Context(), s.fresh(), 1, d.Candidate)).At.Mean[0]; got > -0.4 {
		t.Errorf("it ends at %v, and the wells are at 0 and -0.5", got)
	}
}

func TestABudgetIsLeftUnpricedAtFirst(t *testing.T) {
	s, r := halfway.surveyed(t, Config{}), recipes[0]
	d := s.descentOf(t, affine(-1, 0), r)
	if descend(t, s, d, 0, 0.9*r.Free, 20); d.LogPrices[1] != r.FirstPrice {
		t.Errorf("the price moved to %v", d.LogPrices[1])
	}
	if descend(t, s, d, r.Free, 2*r.Free, 20); d.LogPrices[1] < r.FirstPrice+1 {
		t.Errorf("the price stayed at %v", d.LogPrices[1])
	}
}

func TestALearnersMishapsDoNotDriveItsPriceUp(t *testing.T) {
	s := plant{horizon: 2, init: "w0", next: "x", minimize: "u^2", and: budget("x > 0", "ever", 0.01) + "[[noise]]\nname = 'w0'\nper = 'episode'\ndraw = 'normal(0, 1)'\n"}.surveyed(t, Config{})
	d := s.descentOf(t, s.Rest, recipes[slices.IndexFunc(recipes, func(r recipe) bool { return r.Halts })])
	if descend(t, s, d, 0, noiseEnds, 100); d.LogPrices[1] != learnersPrice {
		t.Errorf("the learner's price is %v", d.LogPrices[1])
	}
	if descend(t, s, d, noiseEnds, 1, 100); !near(d.LogPrices[1], logPriceRange, 0.1) {
		t.Errorf("the last price is %v", d.LogPrices[1])
	}
}

func TestPracticeEndsAsTheProblemIs(t *testing.T) {
	s := plant{horizon: 100, init: "1", next: "x + u", action: unitBox, minimize: "x^2"}.surveyed(t, Config{})
	for i, r := range append(slices.Clone(recipes), brief) {
		d := s.descentOf(t, s.Rest, r)
		first, last := s.dialsOf(d, 0), s.dialsOf(d, 1)
		if first.White[0] == 0 || last.White[0] != 0 || last.Steady[0] != 0 || last.Halt[0] != 0 || last.Length[0] != 100 || last.Width[0] >= first.Width[0] || r.Grown > 0 && first.Length[0] != 10 {
			t.Errorf("recipe %d goes from %+v to %+v", i, first, last)
		}
	}
}

func TestARecipeSetsItsDials(t *testing.T) {
	s := plant{horizon: 100, init: "1", next: "x + u", action: unitBox, minimize: "x^2"}.surveyed(t, Config{})
	d := s.descentOf(t, s.Rest, recipe{Rate: 0.01, Fade: 0.04, LastFade: 0.01, Cap: 7, Through: 1, LastWidth: 0.1, Grown: 1, Lingers: 5, Saturates: true})
	descend(t, s, d, 0, 0.001, 1)
	got := s.dialsOf(d, sharpBy/2)
	if !near(got.Fade[0], 0.025, 1e-12) || got.Caps[0] != 7*d.Adjoints[0] || got.Through[0] != 1 || got.Inward[0] != 0 || got.Length[0] != 10 {
		t.Errorf("got %+v", got)
	}
}

func TestTheMeanOfADescentsWeightsWaversLessThanTheyDo(t *testing.T) {
	s := cancelling.surveyed(t, Config{})
	d := s.descentOf(t, affine(-1, 0), recipe{Rate: 0.1, Noise: 1, Cap: 5, LastWidth: 0.1})
	descend(t, s, d, 0, 0, 200)
	own, mean := 0.0, 0.0
	for range 100 {
		descend(t, s, d, 0, 0, 1)
		own, mean = own+math.Abs(d.Weights[0]+1), mean+math.Abs(d.Average[0]+1)
	}
	if mean > own/2 {
		t.Errorf("the weights stray by %v, and their mean by %v", own/100, mean/100)
	}
}

func TestAShortEpisodeIsHeldToItsShareOfABudget(t *testing.T) {
	s := plant{horizon: 100, init: "1", next: "x", minimize: "u^2", and: budget("x", "sum", 50)}.surveyed(t, Config{})
	d := s.descentOf(t, s.Rest, recipe{Rate: 0.01, LastWidth: 0.1, Grown: 1})
	if descend(t, s, d, 0, 0.001, 1); d.At.Mean[1] != 100 || d.Excess[1] <= 0 {
		t.Errorf("ten steps gave %v, and the excess %v", d.At.Mean[1], d.Excess[1])
	}
}

func TestGaugesFollowTheSizeOfAComparison(t *testing.T) {
	s := plant{horizon: 5, init: "0", next: "1e4*w", noisy: true, minimize: "(x > 0) + u^2"}.surveyed(t, Config{})
	// The mean of |x| over the five steps.
	want := 0.8 * 1e4 * math.Sqrt(2/math.Pi)
	d := s.descentOf(t, s.Rest, recipes[gentle])
	d.Gauges = one(want / 10)
	if descend(t, s, d, 0, 0.1, 50); !near(s.Gauges[0]/want, 1, 0.5) || !near(d.Gauges[0]/want, 1, 0.1) {
		t.Errorf("the survey has %v and the descent %v, want %v", s.Gauges, d.Gauges, want)
	}
}

func TestKindlingANetworkLeavesItsActions(t *testing.T) {
	s := halfway.shaped("hidden = [8, 8]\nmemory = 2").surveyed(t, Config{})
	bare := s.lift(affine(-0.5, 0.1), s.top())
	lit := Candidate{Family: bare.Family, Weights: s.kindle(bare.Weights, must(s.frameAround(t.Context(), bare, s.near(0))))}
	both := must(s.evaluate(t.Context(), s.fresh(), 64, bare, lit))
	if !s.isBare(bare) || s.isBare(lit) || !slices.Equal(both[0].At.Mean, both[1].At.Mean) {
		t.Errorf("bare: %v, kindled: %v", both[0].At.Mean, both[1].At.Mean)
	}
}
