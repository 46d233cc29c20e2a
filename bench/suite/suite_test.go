package main

import (
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/solver"
)

func result(status, sense string, mean, seconds float64) *solver.Result {
	objective := solver.Objective{Estimate: solver.Estimate{Mean: solver.Number(mean)}, Sense: sense}
	return &solver.Result{Status: status, Objective: objective, Seconds: seconds}
}

func TestARowPassesOnlyIfEverySeedIsFeasibleAndReachesTheTarget(t *testing.T) {
	r, good := row{problem: "p", features: "affine", target: 2}, result(solver.Feasible, "minimize", 2, 1)
	var outcomes []outcome
	for _, c := range []struct {
		results []*solver.Result
		want    string
	}{
		{[]*solver.Result{good, result(solver.Feasible, "minimize", 1, 3)}, "pass | 2, 1 | ≤ 2 | 1, 3"},
		{[]*solver.Result{result(solver.Feasible, "maximize", 3, 9)}, "pass | 3 | ≥ 2 | 9"},
		{[]*solver.Result{result(solver.Feasible, "maximize", 1, 5)}, "**miss** | 1 (short) | ≥ 2 | 5"},
		{[]*solver.Result{good, result(solver.Feasible, "minimize", 3, 5)}, "**miss** | 2, 3 (short) | ≤ 2 | 1, 5"},
		{[]*solver.Result{result(solver.Feasible, "minimize", math.NaN(), 5)}, "**miss** | NaN (short) | ≤ 2 | 5"},
		{[]*solver.Result{result(solver.Borderline, "minimize", 1, 5)}, "**miss** | 1 (borderline) | ≤ 2 | 5"},
		{[]*solver.Result{nil, good}, "**miss** | failed, 2 | ≤ 2 | -, 1"},
	} {
		o := outcome{r, c.results}
		if outcomes = append(outcomes, o); o.String() != "| `p` | affine | "+c.want+" |" {
			t.Errorf("got %s, want %s", o, c.want)
		}
	}
	if got := summary(outcomes); got != "2 of 7 rows pass. The median run took 5 s, and the longest 9 s." {
		t.Error(got)
	}
}

func TestEveryProblemOfTheSuiteHasARow(t *testing.T) {
	t.Chdir("../..")
	var trained []string
	for _, r := range rows {
		path := r.arguments()[1]
		if _, err := envs.ReadFile(path, nil); err != nil {
			t.Error(err)
		}
		trained = append(trained, path)
	}
	files, _ := filepath.Glob(filepath.Join("examples", "suite", "*.toml"))
	if rowless := slices.DeleteFunc(files, func(path string) bool { return slices.Contains(trained, path) }); len(rowless) > 0 {
		t.Errorf("%v have no row", rowless)
	}
}

func TestRowsAreChosenByNameAndQuickness(t *testing.T) {
	pendulums := regexp.MustCompile("pendulum")
	if all, few := choose(pendulums, false), choose(pendulums, true); len(all) != 2 || len(few) != 1 || few[0].name() != "pendulum-v1.neural" {
		t.Errorf("chose %v, and of the quick rows %v", all, few)
	}
}
