package grid_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/dpgpd/dpgpd/internal/testtool"
	"github.com/dpgpd/dpgpd/solver/internal/search/descend"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/grid"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// roughly starts grids from a far worse policy than a training would, with the least effort that a training gives them.
func roughly(t testing.TB, text string) (labtest.Bench, *grid.Search) {
	const effort = 0.03 * lab.Second
	b := labtest.Survey(t, labtest.SetupOf(t, text))
	best := func(policies ...lab.Candidate) lab.Candidate {
		policies = labtest.Must(b.Evaluate(t.Context(), b.Fresh(), 4096, policies...))
		return vec.Sorted(policies, func(c lab.Candidate) []float64 { return b.Aim.Rank(c.At, c.Prices, goal.Far) })[0]
	}
	first := best(b.First...)
	descent := descend.New(first, first, descend.FromRest[1], effort)
	labtest.Must(descent.Advance(t.Context(), b.Lab, b.Aim, b.Effort+effort))
	good := best(first, descent.Best())
	b.Aim.Worth = b.Aim.WorthAt(good.At.Mean[0], good.At.SD[0])
	return b, &grid.Search{Candidate: good, Cheap: grid.CheapAfter(0)}
}

// figureOf runs grids within the least limit that a default training sets.
func figureOf(t testing.TB, text string) *grid.Figure {
	b, g := roughly(t, text)
	labtest.Must(g.Advance(t.Context(), b.Lab, b.Aim, b.Effort+grid.Promising*g.Cheap))
	return g.Figure
}

func (k known) check(t *testing.T) {
	t.Helper()
	if f := figureOf(t, k.text); f == nil || !labtest.Near(f.Value, k.truth, f.Error) {
		t.Errorf("got %+v, want %v within its error, for\n%s", f, k.truth, k.text)
	}
}

func TestOneProblemOfEachFamily(t *testing.T) {
	for i := range families {
		_, k := generated(1, i)
		k.check(t)
	}
}

func TestAHundredProblemsWithClosedForms(t *testing.T) {
	testtool.Long(t)
	given, right, tight := 0, 0, 0
	for i := range 100 {
		name, k := generated(2, i)
		f := figureOf(t, k.text)
		if f == nil {
			t.Logf("%d, %s: no figure", i, name)
			continue
		}
		isRight, isTight := labtest.Near(f.Value, k.truth, f.Error), f.Error < 0.01*math.Abs(k.truth)
		if given++; !isRight || !isTight {
			t.Logf("%d, %s: %.6g ± %.2g for %.6g", i, name, f.Value, f.Error, k.truth)
		}
		right, tight = right+int(vec.Indicator(isRight)), tight+int(vec.Indicator(isTight))
	}
	if t.Logf("%d have a figure, %d are within their error, and that is under 1%% in %d", given, right, tight); right < 95 || tight < 80 {
		t.Error("want 95 and 80")
	}
}

// A walk of up to 1 a step earns 1 near the start, and 10 from 5 on, to which no slope leads.
func TestTheBoxGrowsPastALocalOptimum(t *testing.T) {
	known{head(1, 12) + table("state", "x", "init = 'uniform(0, 1)'", "next = 'x + u'") + table("action", "u", "min = -1", "max = 1") +
		"[objective]\nmaximize = 'max(1 - x^2, 0) + 10*clip(x - 4, 0, 1)'\n", 2.0/3 + 5 + 10*7}.check(t)
}

// spinner turns an angle by up to 1 a step, the short way round, and pays for what is left.
func spinner(observe string) known {
	return known{head(1, 4) + table("state", "a", "init = 'uniform(-9*pi, 9*pi)'", "next = 'a + u'") + table("action", "u", "min = -1", "max = 1") +
		"[objective]\nminimize = '1 - cos(a)'\n[policy]\nobserve = [" + observe + "]\n",
		4 - (6+math.Sin(math.Pi-1)+math.Sin(math.Pi-2)+math.Sin(math.Pi-3))/math.Pi}
}

func TestAnAngleWrapsAndIsSeenThroughItsSineAndCosine(t *testing.T) {
	for observe, seen := range map[string]bool{"'sin(a)', 'cos(a)'": true, "'sin(a)'": false} {
		k := spinner(observe)
		if f := figureOf(t, k.text); f == nil || !labtest.Near(f.Value, k.truth, f.Error) || f.Seen != seen {
			t.Errorf("observing %s: got %+v, want %v", observe, f, k.truth)
		}
	}
}

// Only the first action arrives in time to move x, and the best one halves the start.
func TestAnActionOnItsWayIsAStateThatThePolicySees(t *testing.T) {
	text := head(1, 3) + table("state", "x", "init = 'uniform(-1, 1)'", "next = 'x + u + w'") + table("action", "u", "delay = 1") +
		table("noise", "w", "draw = 'normal(0, 0.5)'") + "[objective]\nminimize = 'x^2 + u^2'\n"
	if f, want := figureOf(t, text), 2.5/3+3*0.25; f == nil || !labtest.Near(f.Value, want, f.Error) || !f.Seen {
		t.Errorf("got %+v, want %v, in sight", f, want)
	}
}

func TestNoiseOfAnEpisodeIsKnownToTheBestPolicyAlone(t *testing.T) {
	p := labtest.Plant{Horizon: 2, Init: "0", Next: "x", Minimize: "(u - aim)^2 + u^2", And: table("noise", "aim", "draw = 'normal(0, 1)'", "per = 'episode'")}
	b := p.Surveyed(t)
	g := grid.Search{Candidate: b.Estimate(b.First[0]), Cheap: grid.CheapAfter(0)}
	labtest.Must(g.Advance(t.Context(), b.Lab, b.Aim, b.Effort+g.Cheap))
	if f := g.Figure; f == nil || !labtest.Near(f.Value, 1, f.Error) || f.Seen {
		t.Errorf("got %+v, want 1, out of sight", f)
	}
}

func TestWhatAGridCannotAnswerGetsNoFigure(t *testing.T) {
	plant := func(size int, action, objective string) string {
		return head(1, 3) + table("state", "x", fmt.Sprint("size = ", size), "init = 'normal(0, 1)'", "next = 'x + u'") + table("action", "u", action) + "[objective]\nminimize = 'sum(x^2) + u^2'\n" + objective
	}
	for text, want := range map[string]bool{
		plant(1, "", ""): true, plant(5, "", ""): false, plant(1, "per = 'episode'", ""): false, plant(1, "", "over = 'max'"): false, plant(1, "", "worst = 0.1"): false,
	} {
		if got := grid.Suits(labtest.SetupOf(t, text).Problem); got != want {
			t.Errorf("got %v for\n%s", got, text)
		}
	}
}

func TestNoFigureStandsThatAKnownPolicyBeats(t *testing.T) {
	_, k := generated(1, 20)
	b, g := roughly(t, k.text)
	g.At.Mean, g.At.SD, g.Cheap = vec.One(0.9*k.truth), vec.One(0), g.Cheap/4
	if labtest.Must(g.Advance(t.Context(), b.Lab, b.Aim, b.Effort+g.Cheap)); g.Figure != nil {
		t.Errorf("got %+v", g.Figure)
	}
}

func TestGridsKeepToALimitAndStopWhenCancelled(t *testing.T) {
	_, k := generated(1, 3)
	b, g := roughly(t, k.text)
	for _, effort := range []float64{-1, 0.01 * lab.Second, 0.06 * lab.Second} {
		before := b.Effort
		if labtest.Must(g.Advance(t.Context(), b.Lab, b.Aim, before+effort)); b.Effort > before+max(effort, 0) {
			t.Errorf("it took %g of %g", b.Effort-before, effort)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := g.Advance(ctx, b.Lab, b.Aim, math.Inf(1)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// No affine policy of the sine and the cosine turns at full speed and then stops dead.
func TestAGridsPolicyStartsANetwork(t *testing.T) {
	k := spinner("'sin(a)', 'cos(a)'")
	b := labtest.Survey(t, labtest.SetupOf(t, k.text))
	g := grid.Search{Candidate: b.Estimate(b.First[0]), Cheap: 0.1 * lab.Second, Pupil: lab.Shape{Features: "affine", Hidden: []int{8, 8}}}
	labtest.Must(g.Advance(t.Context(), b.Lab, b.Aim, b.Effort+0.4*lab.Second))
	if got := labtest.Must(b.EvaluateOne(t.Context(), b.Fresh(), 1<<18, g.Best())).At.Mean[0]; !g.Taught || !labtest.Near(got, k.truth, 0.02*k.truth) {
		t.Errorf("got %v, want %v", got, k.truth)
	}
}
