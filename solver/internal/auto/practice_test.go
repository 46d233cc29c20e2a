package auto

import (
	"math"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// learn returns the mean gradient of some priced signals, and the report on its episodes.
func learn(t *testing.T, p plant, c Candidate, prices []float64, turn func(*dials[[]float64])) ([]float64, practiceReport) {
	const lanes = 4096
	s := p.surveyed(t, Config{})
	family, d := s.families[probing], s.plainDials(p.horizon)
	d.Prices, d.Spread, d.Caps = prices, one(1), slices.Repeat([]float64{blownUp}, episodeParts)
	turn(&d)
	r := must(s.run(t.Context(), probing, differentiating, []engine.Task{{Stream: s.fresh(), Lanes: lanes, Params: family.params(c.Weights, d)}}))[0]
	return scaled(1.0/lanes, r.Gradient[:2]), family.report(r)
}

func plainly(*dials[[]float64]) {}

func TestPracticeHasTheTrueGradientWithItsDialsAtRest(t *testing.T) {
	// With u = kx the cost is the sum of (1+k)^2t.
	const k = -0.3
	gradient, report := learn(t, plant{horizon: 10, init: "1", next: "x + u", minimize: "x^2"}, affine(k, 0), one(1), plainly)
	value, slope := 0.0, 0.0
	for step := range 10 {
		value, slope = value+math.Pow(1+k, float64(2*step)), slope+float64(2*step)*math.Pow(1+k, float64(2*step-1))
	}
	if !near(report.values[0], value, 1e-5) || !near(gradient[0], slope, 1e-4) {
		t.Errorf("got %v with the slope %v, want %v and %v", report.values[0], gradient[0], value, slope)
	}
}

func TestAClippedActionKeepsOnlyTheSlopeThatLeadsInside(t *testing.T) {
	p := plant{horizon: 1, init: "0", next: "x", action: unitBox, minimize: "u"}
	for _, c := range []struct{ wanted, inward, slope float64 }{{2, 1, 1}, {2, 0, 0}, {-2, 1, 0}} {
		if gradient, _ := learn(t, p, affine(0, c.wanted), one(1), func(d *dials[[]float64]) { d.Inward = one(c.inward) }); gradient[1] != c.slope {
			t.Errorf("%+v: got %v", c, gradient[1])
		}
	}
}

func TestTheFadeShortensTheAdjointsReach(t *testing.T) {
	p := plant{horizon: 200, init: "0", next: "x + u", minimize: "x"}
	whole, _ := learn(t, p, affine(0, 0), one(1), plainly)
	faded, _ := learn(t, p, affine(0, 0), one(1), func(d *dials[[]float64]) { d.Fade = one(0.5) })
	// An action moves every later state; faded by half, it counts for about one of them.
	if whole[1] != 200*199/2 || !near(faded[1], 198, 2) {
		t.Errorf("got %v, and faded %v", whole[1], faded[1])
	}
}

func TestAFinalValueStillReachesEarlyStepsThroughTheFade(t *testing.T) {
	p := plant{horizon: 200, init: "0", next: "x + u", minimize: "x", and: "over = 'final'"}
	if gradient, _ := learn(t, p, affine(0, 0), one(1), func(d *dials[[]float64]) { d.Fade = one(0.05) }); !near(gradient[1], 200, 20) {
		t.Errorf("got %v, want about 1 for each step", gradient[1])
	}
}

func TestTimeSpentInAnEventCounts(t *testing.T) {
	// The deepest point is the start, which no action changes.
	p := plant{horizon: 10, init: "5", next: "1 + u", minimize: "u^2", and: budget("x > 0.9", "ever", 0.1)}
	if gradient, _ := learn(t, p, affine(0, 0), []float64{0, 1}, plainly); !(gradient[1] > 0.1) {
		t.Errorf("got %v", gradient[1])
	}
}

func TestAJumpInTheDynamicsHasASlopeIfAsked(t *testing.T) {
	p := plant{horizon: 2, init: "0", next: "u + w > 0", noisy: true, minimize: "x"}
	for through, want := range []float64{0, 1 / math.Sqrt(2*math.Pi)} {
		gradient, _ := learn(t, p, affine(0, 0), one(1), func(d *dials[[]float64]) { d.PerGauge, d.Width, d.Through = one(1), one(0.1), one(float64(through)) })
		if !near(gradient[1], want, 0.05) {
			t.Errorf("got %v, want %v", gradient[1], want)
		}
	}
}

func TestTheCapHoldsAnAdjointThatExplodes(t *testing.T) {
	p := plant{horizon: 40, init: "0", next: "2*x + u", minimize: "x"}
	gradient, _ := learn(t, p, affine(0, 0), one(1), func(d *dials[[]float64]) { d.Caps = slices.Repeat([]float64{3}, episodeParts) })
	if gradient[1] > 3*40 || gradient[1] < 3*36 {
		t.Errorf("got %v, want nearly 3 for each step", gradient[1])
	}
}

func TestAnEpisodeCanHaltAtItsFirstForbiddenEvent(t *testing.T) {
	p := plant{horizon: 10, init: "0", next: "x + u", minimize: "1", and: budget("x > 2.5", "ever", 0.1)}
	for halt, steps := range []float64{10, 4} {
		if _, report := learn(t, p, affine(0, 1), one(1), func(d *dials[[]float64]) { d.Halt = one(float64(halt)) }); report.values[0] != steps || report.values[1] != 1 {
			t.Errorf("halt %d: got %v, want %v steps", halt, report.values, steps)
		}
	}
}

func TestAnEpisodeThatBlowsUpKeepsTheGradientOfItsStart(t *testing.T) {
	gradient, report := learn(t, plant{horizon: 100, init: "1", next: "10*x + u", minimize: "abs(x)"}, affine(0, 0), one(1), plainly)
	if !near(report.lost, 0.83, 0.02) || !(gradient[1] > 0) || math.IsInf(gradient[1], 0) {
		t.Errorf("it lost %v of its steps, and has the slope %v", report.lost, gradient[1])
	}
}

func TestAChanceHasASlopeNearItsTrueOne(t *testing.T) {
	// The chance that u + w > 1 has the slope φ(1) at u = 0.
	p := plant{horizon: 1, init: "0", next: "x", noisy: true, minimize: "u^2", and: budget("u + w > 1", "ever", 0.1)}
	gradient, report := learn(t, p, affine(0, 0), []float64{0, 1}, func(d *dials[[]float64]) { d.PerGauge, d.Width, d.Exposure = one(1), one(0.1), nil })
	if want := math.Exp(-0.5) / math.Sqrt(2*math.Pi); !near(gradient[1], want, 0.04) || !near(report.values[1], 0.1587, 0.02) {
		t.Errorf("got the chance %v with the slope %v, want 0.159 and %v", report.values[1], gradient[1], want)
	}
}

func TestStressPushesStartsOutwardsButNotOut(t *testing.T) {
	p := plant{horizon: 1, init: "uniform(-1, 1)", next: "x", minimize: "abs(x)", and: budget("abs(x) > 1", "ever", 0.1)}
	// The mean of z(1+k)/(1+kz) over [0, 1].
	for k, want := range map[float64]float64{0: 0.5, 4: 1.25 * (1 - math.Log(5)/4)} {
		if _, report := learn(t, p, affine(0, 0), one(1), func(d *dials[[]float64]) { d.Stress = one(k) }); !near(report.values[0], want, 0.02) || report.values[1] != 0 {
			t.Errorf("stress %v: got %v, want %v and 0", k, report.values, want)
		}
	}
}
