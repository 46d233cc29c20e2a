package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
)

func TestShowRepeatsAResultAndNeverTrains(t *testing.T) {
	putOwnLaw(t)
	printed := dpgpd(t, exitDone, "train", "own.toml", "--out", "first").stdout
	if shown := dpgpd(t, exitDone, "show", "first").stdout; shown != printed {
		t.Errorf("train printed\n%s\nand show\n%s", printed, shown)
	}
	if got := decode[resultJSON](t, dpgpd(t, exitDone, "show", "first", "--json").stdout); got.Summary != printed || got.Status != "feasible" {
		t.Errorf("got %+v", got)
	}
	if err := os.Remove(filepath.Join("first", run.ResultFile)); err != nil {
		t.Fatal(err)
	}
	got := decode[unfinishedJSON](t, dpgpd(t, exitDone, "show", "first", "--json").stdout)
	mentions(t, got.Status+got.Summary, "unfinished", "--resume first")
	if run.StateOf("first") != run.Unfinished {
		t.Error("show went on with the run")
	}
	dpgpd(t, exitBadInput, "show", "nowhere")
}
