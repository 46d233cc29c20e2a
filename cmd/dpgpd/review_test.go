package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
)

// reviewedRun was trained from its own problem.toml and then reviewed, each with the defaults. It has a delay, and a policy with its certificate.
const reviewedRun = "testdata/reviewed"

func copyOfReviewed(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "run")
	if err := os.CopyFS(dir, os.DirFS(reviewedRun)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestAStoredReviewOpensWhole(t *testing.T) {
	dir := copyOfReviewed(t)
	shown := dpgpd(t, exitDone, "show", dir, "--json").stdout
	if want := decode[any](t, textOf(t, dir, run.ResultFile)); !contains(decode[any](t, shown), want) {
		t.Errorf("printed %s, stored %v", shown, want)
	}
	mentions(t, shown, "The tightest margin is", "dpgpd review ")
	dpgpd(t, exitDone, "report", dir)
	mentions(t, textOf(t, dir, run.ReportFile), "leak down to")
	mentions(t, dpgpd(t, exitDone, "export", dir, "--format=c", "--out=-").stdout[:400], "feasible")

	// A review of another policy is not shown.
	stale := strings.Replace(textOf(t, dir, run.ReviewFile), `"policy_sha256": "`, `"policy_sha256": "0`, 1)
	if err := os.WriteFile(filepath.Join(dir, run.ReviewFile), []byte(stale), 0o600); err != nil {
		t.Fatal(err)
	}
	dpgpd(t, exitDone, "report", dir)
	if page := textOf(t, dir, run.ReportFile); strings.Contains(page, "leak down to") || !strings.Contains(page, "That is a quick look") {
		t.Error("the page does not fall back on the quick review")
	}
}

func TestAMarginIsWhereEvalFindsTheBudgetBroken(t *testing.T) {
	dir := copyOfReviewed(t)
	if err := os.Remove(filepath.Join(dir, run.ReviewFile)); err != nil {
		t.Fatal(err)
	}
	changed := decode[reviewJSON](t, dpgpd(t, exitDone, "review", dir, "--set=bound.spill=0.2", "--episodes=512", "--json").stdout)
	if _, err := os.Stat(filepath.Join(dir, run.ReviewFile)); err == nil {
		t.Error("the review of a changed problem was kept as the run's")
	}
	leak := changed.Params[0]
	for share, want := range map[float64]string{0.7: "feasible", 1.4: "violated"} {
		value := significant(leak.Value+share*(*leak.Low-leak.Value), 6)
		got := decode[resultJSON](t, dpgpd(t, exitDone, "eval", dir, "--set=bound.spill=0.2", "--set=leak="+value, "--episodes=8000", "--json").stdout)
		if got.Status != want {
			t.Errorf("the limit of %s is %v, and at %s the policy is %s", leak.Name, *leak.Low, value, got.Status)
		}
	}
	mentions(t, dpgpd(t, exitDone, "review", dir, "--episodes=256").stdout, "spill gives way", "gain from", "Report: ")
	mentions(t, textOf(t, dir, run.ReportFile), "on 256 episodes")
	mentions(t, dpgpd(t, exitDone, "review", dir, "--set=leak=0.01").stdout, "violated. There is no margin")
	mentions(t, dpgpd(t, exitBadInput, "review", cartFile).stderr, "no base law")
	mentions(t, dpgpd(t, exitBadInput, "review", dir, "--episodes=1e8").stderr, "too many")
}
