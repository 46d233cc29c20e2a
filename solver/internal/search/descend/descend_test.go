package descend

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// descent makes one whose effort buys so many updates on whole episodes.
func descent(b labtest.Bench, start lab.Candidate, r Recipe, updates float64) *Descent {
	return New(start, start, r, updates*b.Cost(start.Shape, lab.Differentiating, lab.FewLanes))
}

// cells reads the memory of a descent that has begun.
func cells(b labtest.Bench, d *Descent, view func(*rule) engine.View) []float64 {
	return view(labtest.Must(ruleOf(b.Lab, d.Shape, b.Aim))).In(d.Memory)
}

func logPrices(r *rule) engine.View { return r.logPrices }
func excess(r *rule) engine.View    { return r.excess }

func finished(b labtest.Bench, d *Descent) lab.Candidate { return b.Run(d, 2*d.Effort) }

var (
	recipes = slices.Concat(FromRest, FromLeader)
	exact   = FromLeader[0]
)

func TestEveryRecipeFindsASaddlePoint(t *testing.T) {
	b := labtest.Halfway.Surveyed(t)
	for i, r := range recipes {
		got := finished(b, descent(b, b.First[0], r, 2000))
		if !labtest.Near(got.Weights[0], -0.5, 0.02) || !labtest.Near(got.Weights[1], 0, 0.02) || r == exact && !labtest.Near(got.Prices[1], 1, 0.25) {
			t.Errorf("recipe %d ends at %v with the prices %v", i, got.Weights, got.Prices)
		}
	}
}

// Plain gradient steps, and Adam's, crawl along a valley that lies across the axes.
func TestItDescendsASkewedValley(t *testing.T) {
	b := labtest.Function(2, "1e4*(u[0] - 2*u[1])^2 + (u[0] + u[1] - 3)^2").Surveyed(t)
	if got := finished(b, descent(b, b.First[0], Recipe{Rate: 0.01}, 800)); !(got.At.Mean[0] < 1e-3) {
		t.Errorf("it fell from 9 to %v", got.At.Mean[0])
	}
}

func TestANetworkLearnsWhatNoAffinePolicyCan(t *testing.T) {
	// The best affine policy leaves the variance of |x|, which is 1/12.
	b := labtest.Plant{Horizon: 1, Init: "uniform(-1, 1)", Next: "x", Action: "min = -2\nmax = 2", Minimize: "(u - abs(x))^2"}.Surveyed(t)
	if cost := finished(b, descent(b, b.Zero(lab.Shape{Features: "affine", Hidden: []int{8}}), FromRest[1], 1000)).At.Mean[0]; !(cost < 0.01/12) {
		t.Errorf("got %v", cost)
	}
}

func TestALearnersMishapsDoNotDriveItsPriceUp(t *testing.T) {
	b := labtest.Plant{Horizon: 2, Init: "uniform(-1, 1)", Next: "x", Minimize: "u^2", And: labtest.Budget("x > 0", "ever", 0.01)}.Surveyed(t)
	d := descent(b, b.First[0], FromRest[1], 1000)
	if b.Run(d, d.Effort/2); cells(b, d, logPrices)[1] != 0.5 {
		t.Errorf("the learner's price is %v", cells(b, d, logPrices)[1])
	}
	if finished(b, d); cells(b, d, logPrices)[1] < priceRange {
		t.Errorf("the last price is %v", cells(b, d, logPrices)[1])
	}
}

func TestASmallSteadyExcessStillMovesAPrice(t *testing.T) {
	// What it would like is a tenth of a unit past its bound, and its multiplier is over 100 times the first price.
	p := labtest.Function(1, "(u - 4)^2")
	p.And = labtest.Budget("40 + u", "sum", 42)
	b := p.Surveyed(t)
	if got := finished(b, descent(b, b.First[0], Recipe{Rate: 0.01, FirstPrice: -4}, 600)).At.Mean; !labtest.Near(got[1], 42, 0.2) {
		t.Errorf("it ends at %v", got)
	}
}

func TestAStartsPricesAreKept(t *testing.T) {
	b, start := labtest.Halfway.Surveyed(t), labtest.Affine(-0.5, 0)
	start.Prices = []float64{0, 30}
	d := descent(b, start, exact, 1000)
	if got := b.Run(d, d.Effort/200).Prices[1]; !labtest.Near(got, 30, 6) {
		t.Errorf("after a few updates it is %v", got)
	}
}

func TestPracticeEndsNearlyAsTheProblemIs(t *testing.T) {
	b := labtest.Plant{Horizon: 100, Init: "1", Next: "x + u", Action: labtest.UnitBox, Minimize: "x^2"}.Surveyed(t)
	for i, r := range recipes {
		d := descent(b, b.First[0], r, 1000)
		// The dials are those of the last update. An effort of 1.05 whole ones buys just one, however short its episodes.
		dials := func(updates float64) lab.Dials[[]float64] {
			b.Run(d, updates*d.Effort/1000)
			of := func(s engine.Span) []float64 { return d.Memory[s.First:][:s.Len] }
			at := b.Places(d.Shape).Dials
			return lab.Dials[[]float64]{
				White: of(at.White), Halt: of(at.Halt), Inward: of(at.Inward), Stress: of(at.Stress), Length: of(at.Length),
				Width: of(at.Width), Fade: of(at.Fade), Through: of(at.Through), Caps: of(at.Caps),
			}
		}
		labtest.Check(d.begin(t.Context(), b.Lab, b.Aim, labtest.Must(ruleOf(b.Lab, d.Shape, b.Aim))))
		first := dials(1.05)
		b.CrashesRarely = true
		if b.CrashesRarely = dials(900).Stress[0] == 0; b.CrashesRarely {
			t.Error("a fragile plant gets no stress")
		}
		usual := cells(b, d, func(r *rule) engine.View { return r.adjoints })[0]
		last := dials(1.05)
		plain := last.White[0]+last.Halt[0]+last.Inward[0]+last.Stress[0] == 0 && last.Length[0] == 100 && last.Width[0] < first.Width[0]
		asked := first.White[0] == r.Noise && first.Fade[0] == r.Fade && last.Fade[0] == r.Fade/2 && (first.Length[0] == 10) == r.Grows &&
			(first.Through[0] == 1) == r.Through && (first.Halt[0] == 1) == r.Halts && (first.Inward[0] == 0) == r.Saturates && (last.Caps[0] > 10*usual) == (r.Loose || usual == 0)
		if !plain || !asked {
			t.Errorf("recipe %d goes from %+v to %+v", i, first, last)
		}
	}
}

func TestTheMeanOfADescentsWeightsWaversLessThanTheyDo(t *testing.T) {
	b := labtest.Plant{Horizon: 4, Init: "normal(0, 1)", Next: "w", Noisy: true, Minimize: "(x + u)^2"}.Surveyed(t)
	d, own, mean := descent(b, labtest.Affine(-1, 0), Recipe{Rate: 0.1, Noise: 1}, 2000), 0.0, 0.0
	b.Run(d, d.Effort/10)
	for range 100 {
		b.Run(d, d.Effort/1500)
		own, mean = own+math.Abs(d.Memory[0]+1), mean+math.Abs(d.Weights[0]+1)
	}
	if !(mean < own/2) {
		t.Errorf("the weights stray by %v, and their mean by %v", own/100, mean/100)
	}
}

// The cost grows along an episode, so short ones alone would put it at a tenth.
func TestShortEpisodesBuyMoreUpdatesAndAreHeldToTheWholeBudget(t *testing.T) {
	b := labtest.Plant{Horizon: 1000, Init: "0", Next: "x + 0.001", Action: "min = 0\nmax = 4", Minimize: "(u - 3)^2", And: labtest.Budget("u*x", "sum", 250) + "[policy]\nobserve = ['0*x']\n"}.Surveyed(t)
	d := descent(b, labtest.Affine(0, 1), Recipe{Rate: 1e-6, Fade: 0.01}, 250)
	if b.Run(d, d.Effort/20); d.Updates < 4*250/20 || !labtest.Near(cells(b, d, excess)[1], 1, 0.05) {
		t.Errorf("after %d updates, twice the budget is an excess of %v", d.Updates, cells(b, d, excess)[1])
	}
}

func TestAShortEpisodeIsHeldToItsShareOfABudget(t *testing.T) {
	b := labtest.Plant{Horizon: 100, Init: "1", Next: "x", Minimize: "u^2", And: labtest.Budget("x", "sum", 50)}.Surveyed(t)
	d := descent(b, b.First[0], Recipe{Rate: 0.01, Grows: true}, 1000)
	if b.Run(d, d.Effort/200); d.length(b.Spec, b.GradientCost(d.Shape)) > 20 || cells(b, d, excess)[1] <= 0 {
		t.Errorf("%d steps give the excess %v", d.length(b.Spec, b.GradientCost(d.Shape)), cells(b, d, excess)[1])
	}
}

func TestEffortBeyondEnoughUpdatesGoesToLargerBatches(t *testing.T) {
	b := labtest.Plant{Horizon: 200, Init: "normal(0, 1)", Next: "x + u", Minimize: "x^2"}.Surveyed(t)
	for updates, want := range map[float64]bool{enoughUpdates: false, 10 * enoughUpdates: true} {
		d := descent(b, b.First[0], exact, updates)
		first, _ := d.batch(b.Lab, b.GradientCost(d.Shape))
		d.Progress = 0.9
		if last, _ := d.batch(b.Lab, b.GradientCost(d.Shape)); first != lab.FewLanes || (last > first) != want {
			t.Errorf("with %v updates, the batches go from %d to %d", updates, first, last)
		}
	}
}

func TestGaugesFollowTheSizeOfAComparison(t *testing.T) {
	b := labtest.Plant{Horizon: 5, Init: "0", Next: "1e4*w", Noisy: true, Minimize: "(x > 0) + u^2"}.Surveyed(t)
	// The mean of |x| over the five steps.
	want, surveyed := 0.8*1e4*math.Sqrt(2/math.Pi), b.Gauges[0]
	b.Gauges = vec.One(want / 10)
	d := descent(b, b.First[0], exact, 100)
	finished(b, d)
	if got := cells(b, d, func(r *rule) engine.View { return r.gauges }); !labtest.Near(surveyed/want, 1, 0.5) || !labtest.Near(got[0]/want, 1, 0.1) {
		t.Errorf("the survey has %v and the descent %v, want %v", surveyed, got, want)
	}
}

func TestAwakeningLeavesThePolicyAndWhatItHasLearned(t *testing.T) {
	b := labtest.Halfway.Surveyed(t)
	awakened := func(c lab.Candidate, to lab.Shape) lab.Candidate {
		c = b.Lift(c, to)
		woken := lab.Candidate{Shape: to, Weights: awaken(c.Weights, b.Normals(len(c.Weights)), labtest.Must(b.FrameAround(t.Context(), c, b.Near())), 1)}
		both := labtest.Must(b.Evaluate(t.Context(), b.Fresh(), 64, c, woken))
		for _, layer := range b.Network(to).Layers() {
			if floats.Norm(layer.Row(woken.Weights, layer.Rows-1)[:layer.Columns], 2) == 0 || !floats.EqualApprox(both[0].At.Mean, both[1].At.Mean, 1e-6) {
				t.Errorf("%v became %v, with the weights %v", both[0].At.Mean, both[1].At.Mean, woken.Weights)
			}
		}
		return woken
	}
	narrow := awakened(labtest.Affine(-0.5, 0.1), lab.Shape{Features: "affine", Hidden: []int{2, 2}, Memory: 2})
	awakened(finished(b, descent(b, narrow, exact, 100)), lab.Shape{Features: "affine", Hidden: []int{4, 4}, Memory: 2})
}

func TestOnACardDescentsWaitForThoseThatMeasureFirst(t *testing.T) {
	b, calls := labtest.Halfway.Surveyed(t), new(atomic.Int32)
	b.Backend = labtest.Card{Backend: b.Backend, Watch: func(tasks []engine.Task) {
		if tasks[0].Descent != nil {
			calls.Add(1)
		}
	}}
	labtest.Check(b.Together(t.Context(), 4, func(ctx context.Context, i int, own *lab.Lab) error {
		for range 3 * (i % 2) {
			labtest.Must(own.Practise(ctx, own.Fresh(), 64, own.PlainDials(4), b.First[0]))
		}
		_, err := descent(b, b.First[0], exact, 10).Advance(ctx, own, b.Aim, math.Inf(1))
		return err
	}))
	if calls.Load() != 1 {
		t.Errorf("they took %d calls", calls.Load())
	}
}

func TestAnUpdateOnTheCPUAllocatesNothing(t *testing.T) {
	setup := labtest.Halfway.Setup(t)
	setup.Backend = labtest.Must(backend.Open("cpu", backend.Options{Threads: 1})) // a second thread is a goroutine
	defer setup.Backend.Close()
	b := labtest.Survey(t, setup)
	allocations := func(updates float64) float64 {
		return testing.AllocsPerRun(3, func() {
			finished(b, descent(b, b.Zero(lab.Shape{Features: "affine", Hidden: []int{4}}), exact, updates))
		})
	}
	if each := (allocations(1200) - allocations(200)) / 1000; each > 0.2 {
		t.Errorf("each makes %v allocations", each)
	}
}
