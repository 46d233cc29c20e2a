package grid_test

import (
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
)

// still is a problem whose state never moves.
func still(horizon int, init, rest, minimize string) string {
	return head(1, horizon) + table("state", "x", key("init", "%s", init), "next = 'x'") + rest + "[objective]\n" + key("minimize", "%s", minimize) + "\n"
}

func TestAnActionFarFromTheKnownPolicysIsFound(t *testing.T) {
	for _, c := range []struct{ action, cost string }{
		{"min = 0", "min(3 + (u - 1)^2, 1 + ((u - 40)/3)^2)"},
		{"", "(abs(u + 600) < 200 ? 0.5 : 2) + min((u - 1)^2, 0.5)"},
		{"size = 2", "(abs(u[1] - 60) < 20 ? 0.5 : 2) + min((u[1] - 1)^2, 0.5) + u[0]^2"},
	} {
		known{still(5, "uniform(-1, 1)", table("action", "u", c.action), c.cost), 5}.check(t)
	}
}

// A walk of up to 1 a step earns 1 near the start, and 10 on a hill. A grid over all that it can reach misses the near one.
func TestARewardManyStepsAwayIsFound(t *testing.T) {
	for _, hill := range []struct{ at, width float64 }{{110, 20}, {12, 6}} {
		truth := 0.0
		for step := range 200 {
			x := min(float64(step), hill.at)
			away := (x - hill.at) / hill.width
			truth += max(1-x*x, 0) + 10*math.Exp(-away*away)*min(max(x-3, 0), 1)
		}
		f := figureOf(t, head(1, 200)+table("state", "x", "init = 0", "next = 'x + u'")+table("action", "u", "min = -1", "max = 1")+
			"[objective]\n"+key("maximize", "max(1 - x^2, 0) + 10*exp(-((x - %v)/%v)^2)*clip(x - 3, 0, 1)", hill.at, hill.width)+"\n")
		if f != nil && !labtest.Near(f.Value, truth, f.Error) {
			t.Errorf("a hill at %v: got %+v, want %v", hill.at, f, truth)
		}
	}
}

func TestAHeavyTailCountsInFull(t *testing.T) {
	stock := func(draw, cost string) string {
		return still(3, "0", table("action", "u", "min = 0", "max = 30")+table("noise", "w", key("draw", "%s", draw)), cost)
	}
	known{stock("lognormal(0, 1)", "(u - w)^2"), 3 * math.E * (math.E - 1)}.check(t)
	known{stock("lognormal(0, 2)", "u + 5*max(w - u, 0)"), 15 * math.Exp(2) * distuv.UnitNormal.CDF(2-distuv.UnitNormal.Quantile(0.8))}.check(t)
	known{stock("exponential(1)", "(u - 1)^2 + w^4"), 3 * 24}.check(t)
}

func TestNoiseThatIsSeenThroughAnotherElementGetsNoFigure(t *testing.T) {
	noise := table("noise", "w", "size = 2", "draw = '[[1, 0], [0.9, 0.436]] @ normal([0, 0], 1)'")
	if f := figureOf(t, still(3, "0", table("action", "u", "min = -3", "max = 3")+noise, "(u - w[1]^2 + 1)^2")+"[policy]\nobserve = ['w[0]']\n"); f != nil {
		t.Errorf("got %+v", f)
	}
}

func TestABudgetTakesACoinUnlessNoTwoStartsLookAlike(t *testing.T) {
	rest := table("action", "u", "values = [0, 1]") + table("noise", "w", "draw = 'normal(0, 0.1)'")
	for init, tossed := range map[string]bool{"0": true, "bernoulli(0.3)": true, "max(normal(0, 1), 0)": true, "uniform(0, 1)": false} {
		if f := figureOf(t, still(1, init, rest, "2 - u + w + 0.1*x")+labtest.Budget("u", "sum", 0.5)); f == nil || f.Tossed != tossed {
			t.Errorf("starting at %s: got %+v", init, f)
		}
	}
}

func TestARidgeAcrossTwoActionsIsWithinTheError(t *testing.T) {
	for _, c := range []struct{ slant, bend float64 }{{1, 0.05}, {1.37, 0.01}} {
		cost := fmt.Sprintf("1 + 20*abs(u[0] - %v*u[1] - x) + %v*(u[0] + u[1] - 2*sin(4*x))^2", c.slant, c.bend)
		f := figureOf(t, still(2, "uniform(-1, 1)", table("action", "u", "size = 2", "min = -4", "max = 4"), cost))
		if f != nil && !labtest.Near(f.Value, 2, f.Error) {
			t.Errorf("%s: got %+v, want 2", cost, f)
		}
	}
}
