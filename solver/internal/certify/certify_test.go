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

func sampleOf(size int, draw func() float64) *sample {
	values := make([]float64, size)
	for i := range values {
		values[i] = draw()
	}
	var s sample
	s.add(values)
	return &s
}

// The bound must cover the mean, and where the tail is ordinary stay within a few standard errors.
func TestUpperBoundCoversSkewedAndRareMeans(t *testing.T) {
	source := rand.NewPCG(1, 1)
	r := rand.New(source)
	rarely := func(chance, value float64) float64 {
		if r.Float64() < chance {
			return value
		}
		return 0
	}
	pareto := func(shape float64) func() float64 {
		return func() float64 { return (1 - shape) * math.Pow(r.Float64(), -shape) }
	}
	for name, c := range map[string]struct {
		draw         func() float64 // with a mean of 1
		size, trials int
		errors       float64 // the most that the median bound may lie above the sample's mean
	}{
		"exponential":   {r.ExpFloat64, 300, 2000, 4},
		"lognormal":     {func() float64 { return math.Exp(r.NormFloat64() - 0.5) }, 2000, 300, 4.5},
		"rare events":   {func() float64 { return rarely(0.005, 200) }, 2000, 300, 5},
		"rare and wide": {func() float64 { return rarely(0.02, 50*r.ExpFloat64()) }, 2000, 300, 6},
		"a few crashes": {func() float64 { return 0.01*r.NormFloat64() + rarely(0.01, 100) }, 2000, 300, 6},
		"pareto 0.7":    {pareto(0.7), 2000, 300, math.Inf(1)},
		"pareto 0.95":   {pareto(0.95), 2000, 300, math.Inf(1)},
	} {
		source.Seed(1, 1)
		missed, tight := 0.0, 0
		for range c.trials {
			e := sampleOf(c.size, c.draw).estimate(anything, Risk)
			if e.High < 1 {
				missed++
			}
			if e.High <= e.Mean+c.errors*e.StdErr {
				tight++
			}
		}
		if expected := float64(c.trials) * Risk; missed > expected+3*math.Sqrt(expected) || 2*tight < c.trials {
			t.Errorf("%s: of %d bounds, %g missed the mean and %d were tight", name, c.trials, missed, tight)
		}
	}
}

func TestAMarginPassesAsOftenAsItsLeewaySays(t *testing.T) {
	const episodes, trials = 2000, 200
	r := rand.New(rand.NewPCG(2, 2))
	for _, c := range []struct {
		known support
		draw  func(mean float64) float64
	}{
		{anything, func(mean float64) float64 { return mean + r.ExpFloat64() - 1 }},
		{truth, func(mean float64) float64 { return math.Floor(r.Float64() + mean) }},
	} {
		spec := noisy(model.Signal{Sign: -1, Bound: 0.02})
		judge := func(size int, mean float64) *Verdict {
			samples := []sample{*sampleOf(size, r.Float64), *sampleOf(size, func() float64 { return c.draw(mean) })}
			return (&tally{spec: spec, known: []support{anything, c.known}, samples: samples, rare: make([]rareCost, 2)}).verdict(Risk)
		}
		margin, passed := judge(8*episodes, 0.02).Margin(spec, 1, episodes, Risk, 1), 0
		for range trials {
			if judge(episodes, 0.02-margin).Status == Feasible {
				passed++
			}
		}
		if passed < 0.75*trials || passed > 0.95*trials { // one standard error is 84%
			t.Errorf("a margin of %g passed %d of %d times", margin, passed, trials)
		}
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
	equality := model.Signal{Sign: -1, Bound: 10, Within: 1}
	for interval, want := range map[[2]float64]Status{{9, 11}: Feasible, {8.9, 10}: Borderline, {10, 11.1}: Borderline, {7, 8.9}: Violated, {11.1, 12}: Violated} {
		if got := statusOf(equality, interval[0], interval[1], 0); got != want {
			t.Errorf("%v is %s for 10 ± 1", interval, got)
		}
	}
	if Exact(spec, []float64{0, 10 + 5e-9, 0}).Status != Feasible || Exact(spec, []float64{0, 10 + 2e-8, 0}).Status != Violated {
		t.Error("a closed form is feasible within 1e-9 of its bound's size")
	}
}
