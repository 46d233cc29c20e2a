package main

import (
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/solver"
)

func trained(status, sense string, mean, seconds float64) training {
	objective := solver.Objective{Estimate: solver.Estimate{Mean: solver.Number(mean)}, Sense: sense}
	return training{&solver.Result{Status: status, Objective: objective}, seconds, 7}
}

func TestARowPassesOnlyIfEverySeedIsFeasibleAndReachesTheTarget(t *testing.T) {
	r, good := row{problem: "suite/p", features: "affine", target: 2}, trained(solver.Feasible, "minimize", 2, 1)
	var outcomes []outcome
	for want, trainings := range map[string][]training{
		"pass | 2, 1 | ≤ 2 | 1.0, 3.0 | 7, 7":             {good, trained(solver.Feasible, "minimize", 1, 3)},
		"pass | 3 | ≥ 2 | 9.0 | 7":                        {trained(solver.Feasible, "maximize", 3, 9)},
		"**miss** | 1 (short) | ≥ 2 | 5.0 | 7":            {trained(solver.Feasible, "maximize", 1, 5)},
		"**miss** | 2, 3 (short) | ≤ 2 | 1.0, 5.0 | 7, 7": {good, trained(solver.Feasible, "minimize", 3, 5)},
		"**miss** | NaN (short) | ≤ 2 | 5.0 | 7":          {trained(solver.Feasible, "minimize", math.NaN(), 5)},
		"**miss** | 1 (borderline) | ≤ 2 | 5.0 | 7":       {trained(solver.Borderline, "minimize", 1, 5)},
		"**miss** | failed, 2 | ≤ 2 | 0.0, 1.0 | 0, 7":    {{}, good},
	} {
		o := outcome{row: r, own: trainings}
		if outcomes = append(outcomes, o); o.String() != "| `p.affine` | "+want+" |" {
			t.Errorf("got %s, want %s", o, want)
		}
	}
	if got := summary(outcomes); got != "5 of 10 runs pass." {
		t.Error(got)
	}
}

func TestTwoCommandsAreComparedSeedBySeed(t *testing.T) {
	cost := func(mean, seconds float64) training { return trained(solver.Feasible, "minimize", mean, seconds) }
	got := summary([]outcome{{row{target: math.NaN()}, []training{cost(9, 1), cost(4, 1)}, []training{cost(10, 2), cost(4, 8)}}})
	if !strings.HasPrefix(got, "2 of 2 runs pass. They took 0.250 of") || !strings.HasSuffix(got, "by 5.00% in the mean, from 0.00% to 10.00%.") {
		t.Error(got)
	}
}

func TestGeneratedProblemsAreValidAndDiffer(t *testing.T) {
	generated, err := generate(t.TempDir(), 2)
	texts := map[string]bool{}
	for _, r := range generated {
		text, _ := os.ReadFile(r.arguments()[1])
		if _, err := envs.Parse("p.toml", text, nil); err != nil {
			t.Errorf("%s: %v", r.name(), err)
		}
		texts[string(text)] = true
	}
	if err != nil || len(texts) != 2*len(families) {
		t.Errorf("%d problems differ: %v", len(texts), err)
	}
}

func TestEveryProblemOfTheSuiteHasARow(t *testing.T) {
	t.Chdir("../..")
	var paths []string
	for _, r := range rows {
		path := r.arguments()[1]
		if _, err := envs.ReadFile(path, nil); err != nil {
			t.Error(err)
		}
		paths = append(paths, path)
	}
	files, _ := filepath.Glob(filepath.Join("examples", "suite", "*.toml"))
	if rowless := slices.DeleteFunc(files, func(path string) bool { return slices.Contains(paths, path) }); len(rowless) > 0 {
		t.Errorf("%v have no row", rowless)
	}
}

func TestRowsAreChosenByNameAndQuickness(t *testing.T) {
	pendulums := regexp.MustCompile("pendulum")
	if all, few := choose(rows, pendulums, false), choose(rows, pendulums, true); len(all) != 2 || len(few) != 1 || few[0].name() != "pendulum-v1" {
		t.Errorf("chose %v, and of the quick rows %v", all, few)
	}
}
