package lab_test

import (
	"context"
	"math"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

func TestALiftedPolicyActsAsBefore(t *testing.T) {
	p := labtest.Halfway
	p.And += "[policy]\nbase = 'kept'\n[[policy.state]]\nname = 'kept'\ninit = 0.5\nnext = '0.1*u'\n"
	b := p.Surveyed(t)
	for _, shapes := range [][2]lab.Shape{
		{lab.Affine, {Features: "affine", Clock: true}},
		{lab.Affine, {Features: "rbf", Hidden: []int{3}, Memory: 1, Clock: true}},
		{{Features: "linear", Memory: 1}, {Features: "linear", Memory: 2, Clock: true}},
		{{Features: "affine", Hidden: []int{2, 3}, Memory: 2}, {Features: "affine", Hidden: []int{5, 4}, Memory: 2, Clock: true}},
	} {
		narrow, stream := b.Zero(shapes[0]), b.Fresh()
		narrow.Weights = vec.Scaled(0.3, b.Normals(len(narrow.Weights)))
		both := labtest.Must(b.Evaluate(t.Context(), stream, 64, narrow, b.Lift(narrow, shapes[1])))
		if !shapes[0].Within(shapes[1]) || shapes[1].Within(shapes[0]) || !floats.EqualApprox(both[0].At.Mean, both[1].At.Mean, 1e-5) {
			t.Errorf("%v: %v became %v", shapes, both[0].At.Mean, both[1].At.Mean)
		}
	}
}

func TestAClockCountsTheStepsAndStopsAtTheLast(t *testing.T) {
	b := labtest.Plant{Horizon: 4, Init: "0", Next: "x", Minimize: "u"}.Surveyed(t)
	timed := lab.Candidate{Shape: lab.Shape{Features: "affine", Clock: true}, Weights: []float64{0, 1, 0}}
	law := labtest.Must(b.Law(timed))
	var actions []float64
	for kept := law.Start(); len(actions) < 6; {
		var action []float64
		action, kept = law.Step([]float64{0}, kept)
		actions = append(actions, action...)
	}
	if sum := b.Estimate(timed).At.Mean[0]; sum != 6 || !slices.Equal(actions, []float64{0, 1, 2, 3, 3, 3}) {
		t.Errorf("the search sums it to %v, and its law gives %v", sum, actions)
	}
}

func TestJobsSideBySideShareTheirNoiseAndOnACardTheirCalls(t *testing.T) {
	const jobs, calls = 6, 50
	var states []lab.State
	sizes := make(chan int, 1)
	card := labtest.Card{Watch: func(tasks []engine.Task) { sizes <- max(<-sizes, len(tasks)) }}
	for _, merges := range []bool{false, true} {
		b, sums := labtest.Halfway.Surveyed(t), make([]float64, jobs)
		if card.Backend = b.Backend; merges {
			sizes <- 0
			b.Backend = card
		}
		before := b.Steps
		labtest.Check(b.Together(t.Context(), jobs, func(ctx context.Context, i int, own *lab.Lab) error {
			for range calls {
				sums[i] += labtest.Must(own.EvaluateOne(ctx, own.Fresh(), 64, labtest.Affine(-0.5, 0))).At.Mean[0]
			}
			return nil
		}))
		if states = append(states, b.State); slices.Min(sums) != slices.Max(sums) || b.Steps-before != jobs*calls*64*4 {
			t.Errorf("the jobs saw %v, in %d steps", sums, b.Steps-before)
		}
	}
	if largest := <-sizes; largest != jobs || !reflect.DeepEqual(states[0], states[1]) {
		t.Errorf("the largest call had %d tasks, and the states are %+v", largest, states)
	}
}

func TestAVastEpisodeCountsAsDiverged(t *testing.T) {
	b := labtest.Plant{Horizon: 1, Init: "uniform(0, 1)", Next: "x", Minimize: "1 - u + 1e15*(u > 0.9998)"}.Surveyed(t)
	if safe, vast := b.Estimate(labtest.Affine(0.9, 0)).At, b.Estimate(labtest.Affine(1, 0)).At; safe.Diverged > 0 || vast.Diverged == 0 || !b.SeenDiverging {
		t.Errorf("got %+v and %+v", safe, vast)
	}
}

func TestOnlyAFewBadEpisodesAreARareCrash(t *testing.T) {
	for _, c := range []struct {
		diverged, spread float64
		want             bool
	}{{0, 3, false}, {1e-4, 1, true}, {0, 50, true}, {0.5, 1, false}} {
		if got := lab.RarelyCrashes(goal.Estimate{SD: vec.One(c.spread), Diverged: c.diverged}, 1); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAConstraintHasNoInsideUntilAPolicyShowsOne(t *testing.T) {
	// With noise, a policy that is inside settles it. With none, one on the bound is as good, and may be far better.
	for init, want := range map[string]bool{"uniform(1, 2)": false, "1": true} {
		b := labtest.Plant{Horizon: 1, Init: init, Next: "x", Minimize: "u", And: labtest.Budget("u*x + 2", "sum", 2)}.Surveyed(t)
		b.Estimate(labtest.Affine(0, 0))
		onBound := b.Never()[1]
		if b.Estimate(labtest.Affine(0, -1)); !onBound || b.Never()[1] != want {
			t.Errorf("from %s: %v, and then %v", init, onBound, b.Never()[1])
		}
	}
}

func TestAStartOnABoundLeavesAnInside(t *testing.T) {
	b := labtest.Plant{Horizon: 3, Init: "0", Next: "x + u", Minimize: "u", And: labtest.Budget("x", "max", 0)}.Surveyed(t)
	if got := b.Estimate(labtest.Affine(0, -1)).At.Mean[1]; got != -1 {
		t.Errorf("the most after the start is -1, not %v", got)
	}
}

func TestAPolicyThatLivesOnRoundingCountsAsItsWorseForm(t *testing.T) {
	// In float32 the input is 1e6 on all starts, so the steep policy's action is 1.
	b := labtest.Plant{Horizon: 2, Init: "1e6 + uniform(0.01, 0.02)", Next: "x", Action: "min = 0\nmax = 1", Minimize: "-u", And: labtest.Budget("u > 0.9", "ever", 0.01)}.Surveyed(t)
	b.Lab = b.Open(lab.State{Precise: true})
	steep := labtest.Affine(-20, 2e7+1)
	before := b.Estimate(steep).At.Mean[1]
	if labtest.Check(b.CheckPorts(t.Context(), b.Aim, steep)); before != 0 || b.Estimate(steep).At.Mean[1] != 1 {
		t.Errorf("its chance went from %v to %v", before, b.Estimate(steep).At.Mean[1])
	}
}

func TestOnlyAnActionWithOneBoundTakesItsUnitFromThePolicy(t *testing.T) {
	for action, grows := range map[string]bool{"min = 0": true, "": false} {
		b := labtest.Plant{Horizon: 1, Init: "uniform(0, 1)", Next: "x", Action: action, Minimize: "1 + sin(50*u)"}.Surveyed(t)
		labtest.Check(b.Prepare(t.Context(), lab.Affine, labtest.Affine(100, 0)))
		if unit := b.ActionUnits[0]; labtest.Near(unit, 100/math.Sqrt(12), 5) != grows {
			t.Errorf("%q: the unit is %v", action, unit)
		}
	}
}
