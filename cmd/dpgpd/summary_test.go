package main

import (
	"math"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/solver"
)

func TestEstimateHasTheDigitsThatItsErrorSupports(t *testing.T) {
	for want, e := range map[string]solver.Estimate{
		"-7111.23 ± 0.61":             {Mean: -7111.23456, StdErr: 0.6123},
		"123450000 ± 120000":          {Mean: 123451234, StdErr: 123456},
		"1.235e-09 ± 1.2e-11":         {Mean: 1.23456e-9, StdErr: 1.2e-11},
		"14.320 ± 0.094":              {Mean: 14.3201, StdErr: 0.094},
		"0.00 ± 0.50":                 {Mean: 0, StdErr: 0.5},
		"-595.502":                    {Mean: -595.50204106},
		"not finite":                  {Mean: solver.Number(math.NaN())},
		"4.12% (3.99% to 4.26%)":      {Mean: 0.041234, Low: 0.0399, High: 0.04257, Over: "ever"},
		"0% (0% to 0.00351%)":         {High: 3.513e-5, Over: "ever"},
		"99.999% (99.99649% to 100%)": {Mean: 0.99999, Low: 1 - 3.513e-5, High: 1, Over: "ever"},
	} {
		if got := estimateText(e); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMultipliersAreSaidInTheUsersUnits(t *testing.T) {
	result := &solver.Result{Method: "auto", Stop: "converged", Objective: solver.Objective{Sense: "minimize"}, Constraints: []solver.Constraint{
		{Name: "fuel", Multiplier: 3.3012},
		{Name: "spill", Estimate: solver.Estimate{Over: "ever"}, Multiplier: 50},
		{Name: "heat", Status: solver.Feasible, Estimate: solver.Estimate{Mean: 50}, AtMost: new(60.0)},
		{Name: "wear", Status: solver.Feasible, Estimate: solver.Estimate{Mean: 59}, AtMost: new(60.0)},
	}}
	mentions(t, strings.Join(priceLines(result), "\n"),
		"Loosening fuel a little would lower the objective by about 3.3 per unit", "by about 0.5 per percentage point", "heat does not bind", "wear is near its bound")
}

func TestABudgetThatCanBeKeptAloneQuotesTheSavedPolicy(t *testing.T) {
	result := &solver.Result{Status: solver.Violated, Constraints: []solver.Constraint{
		{Name: "floor", Estimate: solver.Estimate{Mean: -2}, AtLeast: new(0.0), Best: new(solver.Number(1e19))},
		{Name: "fuel", Estimate: solver.Estimate{Mean: 9}, AtMost: new(1.0), Best: new(solver.Number(3))},
	}}
	mentions(t, strings.Join(shortfallLines(result), "\n"), "floor must be at least 0; the saved policy gives -2.", "fuel must be at most 1; the best value reached is 3.")
}

func TestAWorstShareIsNamedWithItsValue(t *testing.T) {
	tail := solver.Estimate{Mean: 9, Worst: 0.05}
	result := &solver.Result{Episodes: 1000, Objective: solver.Objective{Estimate: tail}}
	mentions(t, verdictSentence(result), "the objective is the mean of the worst 5% of 1,000 new episodes")
	result.Constraints = []solver.Constraint{{Name: "loss", Estimate: tail, AtMost: new(1.0)}}
	mentions(t, strings.Join(shortfallLines(result), "\n"), "loss (mean of the worst 5%) must be at most 1")
}
