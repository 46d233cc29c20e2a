package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/solver"
)

func objectiveOf(t *testing.T, args ...string) solver.Number {
	t.Helper()
	return decode[resultJSON](t, dpgpd(t, exitDone, append(args, "--json")...).stdout).Objective.Mean
}

func TestANewRunKeepsItsTablesNumbers(t *testing.T) {
	putOwnLaw(t)
	putText(t, "goal.csv", "goal\n1,250\n1,500\n")
	mentions(t, dpgpd(t, exitBadInput, "train", "own.toml").stderr, "line 2", `decimal = ","`)
	dpgpd(t, exitDone, "train", "own.toml", "--out", "run", "--set", "data.goal.decimal=,")
	trained := objectiveOf(t, "eval", "run")
	if inThousands := objectiveOf(t, "eval", "run", "--set", "data.goal.decimal=."); trained > 1 || inThousands < 1e6 {
		t.Errorf("the goals give %v, and in thousands %v", trained, inThousands)
	}
	mentions(t, dpgpd(t, exitBadInput, "train", "--resume", "run", "--set", "data.goal.decimal=.").stderr, "conflicts")

	// Without its key, the run's copy of the table is one that the reader refuses.
	record := textOf(t, "run", run.RecordFile)
	putText(t, filepath.Join("run", run.RecordFile), strings.Replace(record, `"data.goal.decimal": ","`, "", 1))
	if got := objectiveOf(t, "eval", "run", "--policy", "run/policy.json"); got != trained {
		t.Errorf("the stored numbers give %v, want %v", got, trained)
	}
	stored, _ := filepath.Glob("run/numbers-*.f64")
	if len(stored) != 1 {
		t.Fatalf("the numbers are in %v", stored)
	}
	putText(t, stored[0], "0123456789abcdef")
	mentions(t, dpgpd(t, exitBadInput, "eval", "run").stderr, stored[0])
}

// putFormat2Tables copies what release 5a33d00 stored, with tables that are now read otherwise or refused.
func putFormat2Tables(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format2/tables")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
}

func TestAStoredRunOpensThoughItsTableIsNowAmbiguous(t *testing.T) {
	putFormat2Tables(t)
	stored := decode[solver.Result](t, textOf(t, "run", run.ResultFile)).Objective
	if got := objectiveOf(t, "train", "--resume", "run"); got != stored.Mean {
		t.Errorf("the finished run prints %v, want %v", got, stored.Mean)
	}
	dpgpd(t, exitDone, "export", "run", "--out", "policy.py")
	mentions(t, dpgpd(t, exitDone, "export", "run", "--out", "policy.h", "--precision", "f32").stderr, "not checked")
	putText(t, filepath.Join("run", run.ReportFile), "the stored page")
	if dpgpd(t, exitDone, "report", "run", "--out", "page.html"); textOf(t, "page.html") != "the stored page" {
		t.Error("the report is not the stored one")
	}

	const settle = "--set=data.price.decimal=."
	mentions(t, dpgpd(t, exitBadInput, "eval", "run").stderr, `"1.250"`, "--set data.price.KEY=VALUE")
	got := dpgpd(t, exitDone, "eval", "run", settle, "--json")
	mentions(t, got.stderr, "a new run would be refused: a table ends")
	if again := decode[resultJSON](t, got.stdout).Objective.Mean; !near(again, stored.Mean, float64(4*stored.StdErr/stored.Mean)) {
		t.Errorf("the policy now gives %v, and gave %v", again, stored)
	}
}

func TestAStoredRunTrainsOnTheSameNumbersOnceItsTableIsSettled(t *testing.T) {
	putFormat2Tables(t)
	stored := decode[solver.Result](t, textOf(t, "run", run.ResultFile)).Objective.Mean
	os.Remove(filepath.Join("run", run.ResultFile))
	mentions(t, dpgpd(t, exitBadInput, "train", "--resume", "run").stderr, "now found ambiguous")
	mentions(t, dpgpd(t, exitBadInput, "train", "--resume", "run", "--set=data.price.decimal=,").stderr, "another problem")
	got := dpgpd(t, exitDone, "train", "--resume", "run", "--set=data.price.decimal=.", "--json")
	mentions(t, got.stderr, "after iteration 6")
	resumed := decode[resultJSON](t, got.stdout).Objective.Mean

	for _, file := range []string{run.ResultFile, run.CheckpointFile, run.MetricsFile} {
		os.Remove(filepath.Join("run", file))
	}
	if anew := objectiveOf(t, "train", "--resume", "run"); !near(resumed, stored, 1e-9) || !near(anew, stored, 1e-9) {
		t.Errorf("it resumes to %v and trains anew to %v, want %v", resumed, anew, stored)
	}
	mentions(t, dpgpd(t, exitBadInput, "train", "--resume", "run", "--set=data.price.decimal=,").stderr, "conflicts")
}

// seed1.json is the result that release 5a33d00 gave for the sweep's missing point.
func TestAStoredSweepGoesOnWithTheSameNumbers(t *testing.T) {
	putFormat2Tables(t)
	first := filepath.Join("sweep", "points", "seed=0")
	tables, _ := filepath.Glob(filepath.Join(first, "table-*.csv"))
	putText(t, "demand.csv", textOf(t, tables[0]))
	putText(t, "rows.toml", textOf(t, first, run.ProblemFile))
	dpgpd(t, exitDone, append(strings.Fields("sweep rows.toml --method=sampled --iterations=3 --seeds=2 --out=sweep"), onOracle...)...)
	got, want := decode[solver.Result](t, textOf(t, "sweep", "points", "seed=1", run.ResultFile)), decode[solver.Result](t, textOf(t, "seed1.json"))
	if !near(got.Objective.Mean, want.Objective.Mean, 1e-9) {
		t.Errorf("got %v, want %v", got.Objective, want.Objective)
	}
}

// rig has no noise, though a rig has.
const rig = `discount = 1
horizon = 3
state = [{name = "x", init = 1, next = "x + u"}]
action = [{name = "u"}]
objective = {minimize = "x^2"}
constraint = [{name = "trip", value = "x > 3", over = "ever", at_most = 0.1}]
policy = {base = ["-x"]}
`

func TestTrialsAreTakenWhole(t *testing.T) {
	t.Chdir(t.TempDir())
	putText(t, "rig.toml", rig)
	from := func(status int, table string, flags ...string) outcome {
		t.Helper()
		return dpgpd(t, status, append([]string{"eval", "rig.toml", "--json", "--from", putText(t, "log.csv", table)}, flags...)...)
	}
	passed := "objective,trip\n"
	for trial := range 60 {
		passed += fmt.Sprint(trial*trial, ".5,False\n")
	}
	for table, want := range map[string]string{
		passed:                                  solver.Feasible,
		passed + strings.Repeat("2,True\n", 30): solver.Violated,
		"objective,trip\n1.5,0\n":               solver.Borderline,
		"objective,trip\n1.5,0\n1.5,0\n":        solver.Borderline,
	} {
		if got := decode[resultJSON](t, from(exitDone, table).stdout); got.Status != want || got.Episodes != strings.Count(table, "\n")-1 {
			t.Errorf("%d trials are %s, want %s", got.Episodes, got.Status, want)
		}
	}
	for _, aborted := range []string{",\n", "\n1,0\n", "NaN,NaN\n", "1.5\n", "failed,failed\n"} {
		mentions(t, from(exitBadInput, passed+aborted).stderr, "line 62")
	}
	mentions(t, from(exitBadInput, strings.Replace(passed, "\n", "\n(aborted),\n", 1)).stderr, "line 2")
	mentions(t, from(exitBadInput, passed+",\n", "--missing", "zero").stderr, "evidence too")

	const log = "Cost;Tripped\n1,250;0\n1,750;1\nMean;0,5\n"
	mentions(t, from(exitBadInput, log).stderr, "line 4", "--skip")
	if got := decode[resultJSON](t, from(exitDone, log, "--skip", "[4]", "--decimal", ",", "--columns", "Cost,Tripped").stdout); got.Objective.Mean != 1.5 || got.Constraints[0].Mean != 0.5 {
		t.Errorf("got %+v", got.Result)
	}
	mentions(t, dpgpd(t, exitBadInput, "eval", "rig.toml", "--decimal", ",").stderr, "--set data.NAME.decimal")
}

// No later version may need the files of testdata/format3 changed.
func TestAStoredFormat3RunResumes(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format3")); err != nil {
		t.Fatal(err)
	}
	stored := decode[solver.Result](t, textOf(t, dir, run.ResultFile)).Objective.Mean
	os.Remove(filepath.Join(dir, run.ResultFile))
	got := dpgpd(t, exitDone, "train", "--resume", dir, "--json")
	mentions(t, got.stderr, "after iteration 6")
	if resumed := decode[resultJSON](t, got.stdout).Objective.Mean; !near(resumed, stored, 1e-9) {
		t.Errorf("it resumes to %v, want %v", resumed, stored)
	}
}
