package main

import (
	"encoding/csv"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
)

// ownLaw has a table and a base law. Under that law alone, the constraint's value is uniform from 0 to 2.
const ownLaw = `discount = 1
horizon = 2
data = {goal = {file = "goal.csv", column = "goal"}}
state = [{name = "x", init = "uniform(0, 1)", next = "x"}]
action = [{name = "u", min = 0, max = 0.75}]
objective = {minimize = "(u - goal[t])^2"}
constraint = [{name = "level", value = "x", at_most = 1.5}]
policy = {base = ["x"]}
solver = {max_steps = 3e6}
`

func putOwnLaw(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	putText(t, "own.toml", ownLaw)
	putText(t, "goal.csv", "goal\n0.2\n0.4\n")
}

func numbersIn(t *testing.T, file, column string) (values []float64) {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(textOf(t, file))).ReadAll()
	if err != nil || !slices.Contains(rows[0], column) {
		t.Fatalf("%s has no column %s: %v", file, column, err)
	}
	for _, row := range rows[1:] {
		value, _ := strconv.ParseFloat(row[slices.Index(rows[0], column)], 64)
		values = append(values, value)
	}
	return values
}

func TestEvalJudgesABaseLawAndShowsItsEpisodes(t *testing.T) {
	putOwnLaw(t)
	got := decode[resultJSON](t, dpgpd(t, exitDone, "eval", "own.toml", "--json", "--episodes", "70000", "--save-episodes", "e.csv", "--save-steps", "s.csv").stdout)
	level := got.Spread[1]
	if math.Abs(float64(level.Median)-1) > 0.02 || math.Abs(float64(level.P95)-1.9) > 0.02 || math.Abs(*level.PastBound-0.25) > 0.01 || math.Abs(float64(got.Actions[0].AtMax)-0.25) > 0.12 || got.JudgedIn != "f64" {
		t.Errorf("got %+v, %+v", got.Result, level)
	}
	// The saved steps add up to the saved episodes, and the worst is among them.
	totals, episodes, steps := numbersIn(t, "e.csv", "constraint.level"), numbersIn(t, "s.csv", "episode"), numbersIn(t, "s.csv", "constraint.level")
	for i := 0; i < len(steps); i += 2 {
		if total := totals[int(episodes[i])]; math.Abs(steps[i]+steps[i+1]-total) > 1e-12 {
			t.Errorf("episode %v has the steps %v, and the value %v", episodes[i], steps[i:i+2], total)
		}
	}
	if len(totals) != 70000 || totals[level.Worst] != slices.Max(totals) || !slices.Contains(episodes, float64(level.Worst)) {
		t.Errorf("the worst of %d episodes is %d; the steps are of %v", len(totals), level.Worst, episodes)
	}
	table := decode[resultJSON](t, dpgpd(t, exitDone, "eval", "own.toml", "--from", "e.csv", "--json").stdout)
	if table.JudgedOn != "table" || table.Objective.Mean != got.Objective.Mean || table.Model == nil || table.Episodes != 70000 {
		t.Errorf("from the saved episodes, got %+v", table.Result)
	}
	mentions(t, dpgpd(t, exitBadInput, "eval", "own.toml", "--save-episodes", "goal.csv").stderr, "overwrite")
	mentions(t, dpgpd(t, exitBadInput, "eval", "nav-abs").stderr, "no base law", "--policy")
}

func TestARunKeepsItsTablesAndItsStart(t *testing.T) {
	putOwnLaw(t)
	mentions(t, dpgpd(t, exitDone, "train", "own.toml", "--out", "first").stdout, "start (feasible)")
	second := decode[resultJSON](t, dpgpd(t, exitDone, "train", "own.toml", "--init", "first", "--out", "second", "--json").stdout)
	first := decode[resultJSON](t, dpgpd(t, exitDone, "eval", "own.toml", "--policy", "first/policy.json", "--json").stdout)
	if second.Start.Objective != first.Objective {
		t.Errorf("the start is %+v, and the first run's policy gives %+v", second.Start, first.Objective)
	}
	mentions(t, textOf(t, "second", run.RecordFile), `"format": 3`)
	mentions(t, textOf(t, "second", run.ReportFile), "Side by side", "Behind the means", "worst objective")
	mentions(t, dpgpd(t, exitBadInput, "train", "--resume", "first", "--init", "second").stderr, "--init conflicts")
	sweep := []string{"sweep", "own.toml", "--init", "first", "--out", "sweep"}
	dpgpd(t, exitDone, sweep...)
	dpgpd(t, exitDone, sweep...)

	putText(t, "goal.csv", "goal\n9\n9\n")
	mentions(t, dpgpd(t, exitBadInput, sweep...).stderr, "a table has changed")
	policy := textOf(t, "second", run.PolicyFile)
	for _, path := range []string{"first", "second/checkpoint", "second/result.json", "second/policy.json"} {
		if err := os.RemoveAll(path); err != nil {
			t.Fatal(err)
		}
	}
	mentions(t, dpgpd(t, exitDone, "train", "--resume", "second").stderr, "has changed")
	if textOf(t, "second", run.PolicyFile) != policy {
		t.Error("the run ended otherwise without the files that it came from")
	}
	dpgpd(t, exitDone, "eval", filepath.Join("sweep", "points", "seed=0"))
}

func TestAFinishedResumeClearsTemporaryFiles(t *testing.T) {
	dir, _ := trainCart(t, exitDone, briefly...)
	mentions(t, textOf(t, dir, run.RecordFile), `"format": 1`, `"free": true`)
	left := putText(t, filepath.Join(dir, ".dpgpd-KILLED.tmp"), "half a page")
	dpgpd(t, exitDone, "train", "--resume", dir)
	if _, err := os.Stat(left); err == nil {
		t.Errorf("%s is still there", left)
	}
}

func TestHintsForCommonSlips(t *testing.T) {
	for _, problem := range []string{"nav-abs", cartFile} {
		mentions(t, dpgpd(t, exitBadInput, "train", problem, "--set", "eta=0.01").stderr, "--set solver.eta=0.01")
	}
	mentions(t, dpgpd(t, exitBadInput, "train", "nav-abs", "--checkpoint-every", "30").stderr, "30s")
}

func TestTheSummarySuggestsMemoryForAHiddenState(t *testing.T) {
	t.Chdir(t.TempDir())
	putText(t, "blind.toml", `discount = 0.5
state = [{name = "x", size = 2, init = "normal(0, 1)", next = "[x[1], u]"}]
action = [{name = "u"}]
objective = {minimize = "abs(x[0]) + u^2"}
policy = {observe = ["x[0]"]}
solver = {max_steps = 1e6}`)
	mentions(t, dpgpd(t, exitDone, "train", "blind.toml").stdout, "--memory 4")
	mentions(t, dpgpd(t, exitDone, "train", "blind.toml", "--memory", "1", "--features", "affine").stdout, "--features auto")
}

func TestSavedStepsFollowTheEquations(t *testing.T) {
	t.Chdir(t.TempDir())
	putText(t, "p.toml", `discount = 1
horizon = 3
dt = 1
state = [{name = "x", init = 1, rate = "-follower"}, {name = "follower", init = 1, rate = "1e8*(x - follower) + u"}]
action = [{name = "u"}]
policy = {base = "0*x"}
objective = {minimize = "x^2"}`)
	dpgpd(t, exitDone, "eval", "p.toml", "--save-steps", "s.csv")
	levels := numbersIn(t, "s.csv", "state.x")
	if len(levels) != 3 || !(math.Abs(levels[2]-math.Exp(-2)) < 1e-4) {
		t.Errorf("x is %v", levels)
	}
}

func TestEveryEpisodeIsSavedOnRequest(t *testing.T) {
	putOwnLaw(t)
	dpgpd(t, exitDone, "eval", "own.toml", "--episodes", "40", "--save-episodes", "e.csv", "--save-steps", "s.csv", "--every-episode")
	totals, steps := numbersIn(t, "e.csv", "constraint.level"), numbersIn(t, "s.csv", "constraint.level")
	if len(totals) != 40 || len(steps) != 80 {
		t.Fatalf("got %d steps of %d episodes", len(steps), len(totals))
	}
	for i, total := range totals {
		if math.Abs(steps[2*i]+steps[2*i+1]-total) > 1e-12 {
			t.Errorf("episode %d has the steps %v, and the value %v", i, steps[2*i:2*i+2], total)
		}
	}
	mentions(t, dpgpd(t, exitBadInput, "eval", "own.toml", "--save-steps", "s.csv", "--every-episode").stderr, "needs --save-steps and --episodes")
}
