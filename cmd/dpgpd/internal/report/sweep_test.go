package report

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/solver"
)

// budgetSweep has the bounds 0, 1, ..., of which 0 cannot be kept.
func budgetSweep(name string, bounds, seeds int) Sweep {
	s := Sweep{Problem: name, Keys: []string{"bound." + name}, Fixed: map[string]string{name: name}}
	for bound := range bounds {
		g := SweepGroup{Values: []string{fmt.Sprint(bound)}, SD: math.NaN()}
		for seed := range seeds {
			r := &solver.Result{Status: solver.Feasible, Constraints: []solver.Constraint{{Name: name}}}
			if r.Objective.Mean = solver.Number(100 - bound + seed); bound == 0 {
				r.Status = solver.Violated
			}
			g.Points = append(g.Points, SweepPoint{Name: fmt.Sprint(name, bound, "/", seed), Seed: uint64(seed), Result: r})
		}
		s.Groups = append(s.Groups, g)
	}
	return s
}

func sweepHTML(t *testing.T, s Sweep) string {
	t.Helper()
	var page strings.Builder
	if err := WriteSweep(&page, s); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestTheBudgetCurveMarksViolatedPointsAndLeavesThemOut(t *testing.T) {
	s := budgetSweep("fuel", 3, 2)
	var c chart
	s.seriesAlong(0)[0].addTo(&c, "s0", sweepSignal{constraint: -1}, mostMarks)
	if got := fmt.Sprint(c.Lines, c.Bands); got != "[{s0 [1 2] [99.5 98.5]}] [{s0 [1 2] [99 98] [100 99]}]" {
		t.Errorf("the curve is %s", got)
	}
	for _, m := range c.Marks {
		if (m.Class == "hollow violated") != (m.X == 0) || len(c.Marks) != 6 {
			t.Errorf("of %d marks, one is %+v", len(c.Marks), m)
		}
	}
	if page := sweepHTML(t, s); !strings.Contains(page, "against the budget on fuel") || !strings.Contains(page, "4 feasible, 2 violated") {
		t.Error("the page lacks the curve or the tally")
	}
}

func TestASweepsPageKeepsTextAsText(t *testing.T) {
	const hostile = `"><script>alert(1)</script>`
	s := budgetSweep(hostile, 2, 2)
	s.Gaps, s.Groups[0].Points[0] = []string{hostile}, SweepPoint{Name: hostile, State: "failed", Error: hostile}
	if strings.Contains(sweepHTML(t, s), "<script") {
		t.Error("the page has a script")
	}
}

func TestASweepsPageCopesWithNothingAndWithMuch(t *testing.T) {
	empty := Sweep{Groups: []SweepGroup{{Points: []SweepPoint{{State: "missing"}, {State: "missing"}}}}}
	if !strings.Contains(sweepHTML(t, empty), "2 missing") {
		t.Error("the page does not say that its points are missing")
	}
	if size := len(sweepHTML(t, budgetSweep("fuel", 50, 200))); size > 500<<10 {
		t.Errorf("10,000 points take %d bytes", size)
	}
}
