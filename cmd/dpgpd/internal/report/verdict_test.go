package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/solver"
)

func TestTheBestPossibleIsWordedByHowFarItIs(t *testing.T) {
	for want, c := range map[string]struct {
		mean        solver.Number
		sense, over string
		best        solver.BestPossible
	}{
		"The best possible is 100 ± 0.5, by dynamic programming on a grid. This policy is 4 short of it, or 4%.": {104, "minimize", "sum", solver.BestPossible{Value: 100, Error: 0.5, Reachable: true}},
		"This policy matches it":                {99.6, "maximize", "sum", solver.BestPossible{Value: 100, Error: 0.5, Reachable: true}},
		"or 4%. That limit may be out of reach": {96, "maximize", "sum", solver.BestPossible{Value: 100, Error: 0.5}},
		"out of reach: it allows a policy that sees the whole state and every per-episode draw exactly.": {96, "maximize", "sum", solver.BestPossible{Value: 100, Assumes: []string{"sight"}}},
		"a policy that knows the time, and that tosses a coin to meet a budget.":                         {96, "maximize", "sum", solver.BestPossible{Value: 100, Assumes: []string{"clock", "coin"}}},
		"90% ± 0.1 points, by dynamic programming on a grid. This policy is 10 points short of it.":      {0.8, "maximize", "ever", solver.BestPossible{Value: 0.9, Error: 0.001}},
	} {
		r := &solver.Result{Objective: solver.Objective{Estimate: solver.Estimate{Mean: c.mean, Over: c.over}, Sense: c.sense}, BestPossible: &c.best}
		if got := BestPossible(r); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func TestThePageShowsTheBestPossibleAndAWorstShare(t *testing.T) {
	run := ovenRun(t, 0.7, 0)
	spec := *run.Spec
	spec.Signals = slices.Clone(spec.Signals)
	spec.Signals[1].Worst, run.Spec = 0.05, &spec
	run.Result.BestPossible = &solver.BestPossible{Value: 1, Error: 0.1, Reachable: true}
	wantIn(t, page(t, run), "The best possible within the budgets is 1 ± 0.1", "average, mean of the worst 5% at most 0.7")
}
