package main

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// format2Run has a table and an init.json. Its policy has a network, memory, a state, a base law that
// reads the table, and a bound that varies. No later version may need these files changed.
func format2Run(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "run")
	if err := os.CopyFS(dir, os.DirFS("testdata/format2/run")); err != nil {
		t.Fatal(err)
	}
	return dir
}

// steps.json holds two inputs and the action for each step, as the policy's Python export gave them when it was stored.
func TestAStoredFormat2PolicyActsAsItDid(t *testing.T) {
	p, err := policy.Load(filepath.Join(format2Run(t), run.PolicyFile))
	if err != nil {
		t.Fatal(err)
	}
	controller := p.Start()
	for _, step := range decode[[][3]float64](t, textOf(t, "testdata/format2/steps.json")) {
		if got, err := controller.Act(step[:2]); err != nil || math.Abs(got[0]-step[2]) > 1e-12 {
			t.Fatalf("at %v: got %v, %v", step, got, err)
		}
	}
}

func TestAStoredFormat2RunOpensInEveryCommand(t *testing.T) {
	dir := format2Run(t)
	stored := decode[solver.Result](t, textOf(t, dir, run.ResultFile))
	dpgpd(t, exitDone, "report", dir)
	for _, file := range []string{"policy.h", "policy.py", "policy.onnx"} {
		dpgpd(t, exitDone, "export", dir, "--out", filepath.Join(t.TempDir(), file))
	}
	if resumed := decode[resultJSON](t, dpgpd(t, exitDone, "train", "--resume", dir, "--json").stdout); resumed.Objective != stored.Objective || resumed.Start == nil {
		t.Errorf("the finished run prints %+v", resumed.Result)
	}
	again := decode[resultJSON](t, dpgpd(t, exitDone, "eval", dir, "--episodes=20000", "--json").stdout).Objective
	if math.Abs(float64(again.Mean-stored.Objective.Mean)) > 4*math.Hypot(float64(again.StdErr), float64(stored.Objective.StdErr)) {
		t.Errorf("the policy now gives %v, and gave %v", again, stored.Objective)
	}
}

func TestAStoredFormat2RunTrainsAgainFromItsOwnCopies(t *testing.T) {
	dir := format2Run(t)
	stored := decode[solver.Result](t, textOf(t, dir, run.ResultFile))
	for _, file := range []string{run.ResultFile, run.MetricsFile} {
		os.Remove(filepath.Join(dir, file))
	}
	got := decode[resultJSON](t, dpgpd(t, exitDone, "train", "--resume", dir, "--json").stdout)
	if start := got.Start.Objective.Mean; math.Abs(float64(start-stored.Start.Objective.Mean)) > 1e-9 || got.Objective.Mean > start {
		t.Errorf("it went from %v to %v; the stored start is %v", start, got.Objective.Mean, stored.Start.Objective.Mean)
	}
}
