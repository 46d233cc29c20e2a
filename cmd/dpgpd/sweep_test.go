package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/sweep"
)

func quickSweep(dir string, more ...string) []string {
	return append([]string{"sweep", "nav-quadratic", "--method", "riccati", "--set", "speed=-500,-100,-10", "--out", dir}, more...)
}

func TestReportMergesShardsAndNamesTheMissingOne(t *testing.T) {
	dir := t.TempDir()
	dpgpd(t, exitDone, quickSweep(dir, "--shard", "0/3")...)
	dpgpd(t, exitDone, quickSweep(dir, "--shard", "2/3")...)
	got := dpgpd(t, exitDone, "report", dir, "--json")
	mentions(t, got.stderr, "shard 1/3 is incomplete")
	if s := decode[sweep.Summary](t, got.stdout); s.Complete || !slices.Equal(s.MissingShards, []int{1}) || s.Points[2].Result.Status != "violated" {
		t.Errorf("got %s", got.stdout)
	}
	dpgpd(t, exitDone, quickSweep(dir, "--shard", "1/3")...)
	page := filepath.Join(t.TempDir(), "page.html")
	if got = dpgpd(t, exitDone, "report", dir, "--out", page); got.stderr != "" {
		t.Errorf("a complete sweep warns: %s", got.stderr)
	}
	mentions(t, got.stdout, "3 of 3 points finished, 2 feasible", page)
	mentions(t, dpgpd(t, exitBadInput, "report", dir, "--out", filepath.Join(dir, sweep.RecordFile)).stderr, "would overwrite")
	mentions(t, dpgpd(t, exitBadInput, "report", dir, dir).stderr, "reported alone")
	dpgpd(t, exitDone, "eval", filepath.Join(dir, "points", "speed=-100_seed=0"), "--episodes", "100")
}

func TestAFailedPointFailsTheSweepAfterTheOthers(t *testing.T) {
	dir := t.TempDir()
	dpgpd(t, exitDone, quickSweep(dir, "--shard", "0/3")...)
	if err := os.WriteFile(filepath.Join(dir, "points", "speed=-100_seed=0"), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	got := dpgpd(t, exitFailed, quickSweep(dir)...)
	mentions(t, got.stderr, "speed=-100_seed=0 failed", "1 of 3 points failed")
	mentions(t, got.stdout, "2 of 3 points finished")
}

func TestSweepRefusesBadFlags(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	for _, flag := range [][]string{{"--seeds", "0"}, {"--shard", "4/3"}, {"--shard", ""}, {"--parallel", "9999"}, {"--out", ""}, {"--checkpoint-every", "0s"}} {
		mentions(t, dpgpd(t, exitBadInput, quickSweep(dir, flag...)...).stderr, flag[0])
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("bad input left a folder")
	}
}
