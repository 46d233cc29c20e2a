package lab_test

import (
	"math"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// learn returns the mean gradient of some priced signals, and the report on its episodes.
func learn(t *testing.T, p labtest.Plant, c lab.Candidate, prices []float64, turn func(*lab.Dials[[]float64])) ([]float64, lab.Report) {
	b := p.Surveyed(t)
	d := b.PlainDials(p.Horizon)
	d.Prices, d.Spread, d.Caps = prices, vec.One(1), slices.Repeat([]float64{vec.Huge}, lab.EpisodeParts)
	turn(&d)
	report := labtest.Must(b.Differentiate(t.Context(), 4096, c, d))[0]
	return report.Gradient, report
}

func plainly(*lab.Dials[[]float64]) {}

func TestPracticeHasTheTrueGradientWithItsDialsAtRest(t *testing.T) {
	// With u = kx the cost is the sum of (1+k)^2t.
	const k = -0.3
	gradient, report := learn(t, labtest.Plant{Horizon: 10, Init: "1", Next: "x + u", Minimize: "x^2"}, labtest.Affine(k, 0), vec.One(1), plainly)
	value, slope := 0.0, 0.0
	for step := range 10 {
		value, slope = value+math.Pow(1+k, float64(2*step)), slope+float64(2*step)*math.Pow(1+k, float64(2*step-1))
	}
	if !labtest.Near(report.Values[0], value, 1e-5) || !labtest.Near(gradient[0], slope, 1e-4) {
		t.Errorf("got %v with the slope %v, want %v and %v", report.Values[0], gradient[0], value, slope)
	}
}

func TestAClippedActionKeepsOnlyTheSlopeThatLeadsInside(t *testing.T) {
	p := labtest.Plant{Horizon: 1, Init: "0", Next: "x", Action: labtest.UnitBox, Minimize: "u"}
	for _, c := range []struct{ wanted, inward, slope float64 }{{2, 1, 1}, {2, 0, 0}, {-2, 1, 0}} {
		if gradient, _ := learn(t, p, labtest.Affine(0, c.wanted), vec.One(1), func(d *lab.Dials[[]float64]) { d.Inward = vec.One(c.inward) }); gradient[1] != c.slope {
			t.Errorf("%+v: got %v", c, gradient[1])
		}
	}
}

func TestTheFadeShortensTheAdjointsReach(t *testing.T) {
	p := labtest.Plant{Horizon: 200, Init: "0", Next: "x + u", Minimize: "x"}
	whole, _ := learn(t, p, labtest.Affine(0, 0), vec.One(1), plainly)
	faded, _ := learn(t, p, labtest.Affine(0, 0), vec.One(1), func(d *lab.Dials[[]float64]) { d.Fade = vec.One(0.5) })
	// An action moves every later state; faded by half, it counts for about one of them.
	if whole[1] != 200*199/2 || !labtest.Near(faded[1], 198, 2) {
		t.Errorf("got %v, and faded %v", whole[1], faded[1])
	}
}

func TestAFinalValueStillReachesEarlyStepsThroughTheFade(t *testing.T) {
	p := labtest.Plant{Horizon: 200, Init: "0", Next: "x + u", Minimize: "x", And: "over = 'final'"}
	if gradient, _ := learn(t, p, labtest.Affine(0, 0), vec.One(1), func(d *lab.Dials[[]float64]) { d.Fade = vec.One(0.05) }); !labtest.Near(gradient[1], 200, 20) {
		t.Errorf("got %v, want about 1 for each step", gradient[1])
	}
}

func TestTimeSpentInAnEventCounts(t *testing.T) {
	// The deepest point is the start, which no action changes.
	p := labtest.Plant{Horizon: 10, Init: "5", Next: "1 + u", Minimize: "u^2", And: labtest.Budget("x > 0.9", "ever", 0.1)}
	if gradient, _ := learn(t, p, labtest.Affine(0, 0), []float64{0, 1}, plainly); !(gradient[1] > 0.1) {
		t.Errorf("got %v", gradient[1])
	}
}

func TestAJumpInTheDynamicsHasASlopeIfAsked(t *testing.T) {
	p := labtest.Plant{Horizon: 2, Init: "0", Next: "u + w > 0", Noisy: true, Minimize: "x"}
	for through, want := range []float64{0, 1 / math.Sqrt(2*math.Pi)} {
		gradient, _ := learn(t, p, labtest.Affine(0, 0), vec.One(1), func(d *lab.Dials[[]float64]) {
			d.PerGauge, d.Width, d.Through = vec.One(1), vec.One(0.1), vec.One(float64(through))
		})
		if !labtest.Near(gradient[1], want, 0.05) {
			t.Errorf("got %v, want %v", gradient[1], want)
		}
	}
}

func TestTheCapHoldsAnAdjointThatExplodes(t *testing.T) {
	p := labtest.Plant{Horizon: 40, Init: "0", Next: "2*x + u", Minimize: "x"}
	gradient, _ := learn(t, p, labtest.Affine(0, 0), vec.One(1), func(d *lab.Dials[[]float64]) { d.Caps = slices.Repeat([]float64{3}, lab.EpisodeParts) })
	if gradient[1] > 3*40 || gradient[1] < 3*36 {
		t.Errorf("got %v, want nearly 3 for each step", gradient[1])
	}
}

func TestAnEpisodeCanHaltAtItsFirstForbiddenEvent(t *testing.T) {
	p := labtest.Plant{Horizon: 10, Init: "0", Next: "x + u", Minimize: "1", And: labtest.Budget("x > 2.5", "ever", 0.1)}
	for halt, steps := range []float64{10, 4} {
		if _, report := learn(t, p, labtest.Affine(0, 1), vec.One(1), func(d *lab.Dials[[]float64]) { d.Halt = vec.One(float64(halt)) }); report.Values[0] != steps || report.Values[1] != 1 {
			t.Errorf("halt %d: got %v, want %v steps", halt, report.Values, steps)
		}
	}
}

func TestAnEpisodeThatBlowsUpKeepsTheGradientOfItsStart(t *testing.T) {
	gradient, report := learn(t, labtest.Plant{Horizon: 100, Init: "1", Next: "10*x + u", Minimize: "abs(x)"}, labtest.Affine(0, 0), vec.One(1), plainly)
	if !labtest.Near(report.Lost, 0.83, 0.02) || !(gradient[1] > 0) || math.IsInf(gradient[1], 0) {
		t.Errorf("it lost %v of its steps, and has the slope %v", report.Lost, gradient[1])
	}
}

func TestAChanceHasASlopeNearItsTrueOne(t *testing.T) {
	// The chance that u + w > 1 has the slope φ(1) at u = 0.
	p := labtest.Plant{Horizon: 1, Init: "0", Next: "x", Noisy: true, Minimize: "u^2", And: labtest.Budget("u + w > 1", "ever", 0.1)}
	gradient, report := learn(t, p, labtest.Affine(0, 0), []float64{0, 1}, func(d *lab.Dials[[]float64]) { d.PerGauge, d.Width, d.Exposure = vec.One(1), vec.One(0.1), nil })
	if want := math.Exp(-0.5) / math.Sqrt(2*math.Pi); !labtest.Near(gradient[1], want, 0.04) || !labtest.Near(report.Values[1], 0.1587, 0.02) {
		t.Errorf("got the chance %v with the slope %v, want 0.159 and %v", report.Values[1], gradient[1], want)
	}
}

func TestStressPushesStartsOutwardsButNotOut(t *testing.T) {
	p := labtest.Plant{Horizon: 1, Init: "uniform(-1, 1)", Next: "x", Minimize: "abs(x)", And: labtest.Budget("abs(x) > 1", "ever", 0.1)}
	// The mean of z(1+k)/(1+kz) over [0, 1].
	for k, want := range map[float64]float64{0: 0.5, 4: 1.25 * (1 - math.Log(5)/4)} {
		if _, report := learn(t, p, labtest.Affine(0, 0), vec.One(1), func(d *lab.Dials[[]float64]) { d.Stress = vec.One(k) }); !labtest.Near(report.Values[0], want, 0.02) || report.Values[1] != 0 {
			t.Errorf("stress %v: got %v, want %v and 0", k, report.Values, want)
		}
	}
}

func TestABoundThatVariesKeepsItsSlopeUnderAnInwardOne(t *testing.T) {
	// The second action is the state, which the first has set. Only a higher state lets it rise.
	p := labtest.Plant{Horizon: 2, Init: "10", Next: "0.1*u", Action: "min = 0\nmax = 'x'", Minimize: "u*(t == 1)"}
	if gradient, _ := learn(t, p, labtest.Affine(0, 5), vec.One(1), func(d *lab.Dials[[]float64]) { d.Inward = vec.One(1) }); !labtest.Near(gradient[1], 1.1, 1e-6) {
		t.Errorf("got %v, want 0.1 through the bound and 1 inwards", gradient[1])
	}
}
