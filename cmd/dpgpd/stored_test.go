package main

import (
	"context"
	"errors"
	"flag"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

var writeFixtures = flag.Bool("write-fixtures", false, "add the missing stored runs to testdata")

const storedFolder = "testdata/format1"

// storedJobs made the stored runs. Each was run to its end, and again to just that iteration.
var storedJobs = []struct {
	name, args string
	stopAt     int
}{
	{"auto", cartFile + " --set=solver.max_steps=1e7", 14},
	{"auto-rbf", "testdata/tank.toml --set=solver.max_steps=2e7 --set=leak=0.4", 30},
	{"sampled", cartFile + " --method=sampled --iterations=12", 5},
	{"sampled-sgd", cartFile + " --method=sampled --critic=sgd --iterations=12", 5},
	{"pgdual", cartFile + " --method=pgdual --iterations=25", 13},
	{"exact", "nav-quadratic --method=exact --iterations=12", 5},
	{"approx", cartFile + " --method=approx --iterations=12", 5},
	{"riccati", cartFile + " --method=riccati", 2},
}

// onOracle is the one path that every machine has.
var onOracle = []string{"--backend=cpu:plain", "--precision=f64"}

func storedCopy(t *testing.T, path ...string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "run")
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(storedFolder, filepath.Join(path...)))); err != nil {
		t.Fatal(err)
	}
	return dir
}

func near(a, b solver.Number, share float64) bool {
	return math.Abs(float64(a-b)) <= share*math.Abs(float64(b))
}

func TestStoredRuns(t *testing.T) {
	for _, job := range storedJobs {
		t.Run(job.name, func(t *testing.T) {
			if *writeFixtures {
				writeStoredRuns(t, filepath.Join(storedFolder, job.name), job.args, job.stopAt)
			}
			finished, interrupted := storedCopy(t, job.name, "finished"), storedCopy(t, job.name, "interrupted")
			stored := decode[solver.Result](t, textOf(t, finished, run.ResultFile))
			for _, dir := range []string{finished, interrupted} {
				dpgpd(t, exitDone, "report", dir)
				for _, format := range []string{"c", "python", "onnx"} {
					dpgpd(t, exitDone, "export", dir, "--format", format, "--out", filepath.Join(t.TempDir(), "policy"))
				}
			}
			finishedRunIsWhole(t, finished, stored)
			checkpointHoldsItsPolicy(t, interrupted, stored.Method)

			rows := textOf(t, interrupted, run.MetricsFile)
			got := dpgpd(t, exitDone, "train", "--resume", interrupted, "--json")
			mentions(t, got.stderr, "after iteration")
			// A later auto may search another way. The other methods are their equations.
			share := 1e-9
			if stored.Method == "auto" {
				share = 0.02
			}
			resumed := decode[resultJSON](t, got.stdout)
			if job.name == "auto-rbf" { // its tank runs on, and the stored policy spills after the horizon
				share = 0.3
			}
			if resumed.Status != stored.Status || !near(resumed.Objective.Mean, stored.Objective.Mean, share) {
				t.Errorf("resumed to %s", got.stdout)
			}
			if !strings.HasPrefix(textOf(t, interrupted, run.MetricsFile), rows) {
				t.Error("the stored metrics were not kept")
			}
		})
	}
}

func finishedRunIsWhole(t *testing.T, dir string, stored solver.Result) {
	printed := decode[map[string]any](t, dpgpd(t, exitDone, "train", "--resume", dir, "--json").stdout)
	if want := decode[any](t, textOf(t, dir, run.ResultFile)); !contains(printed, want) {
		t.Errorf("printed %v, stored %v", printed, want)
	}
	again := decode[resultJSON](t, dpgpd(t, exitDone, "eval", dir, "--episodes=20000", "--backend=cpu", "--json").stdout).Objective
	if !near(again.Mean, stored.Objective.Mean, 4*math.Hypot(float64(again.StdErr), float64(stored.Objective.StdErr))/math.Abs(float64(again.Mean))) {
		t.Errorf("the policy now gives %v, and gave %v", again, stored.Objective)
	}
}

// contains compares decoded JSON, and allows for keys that a later version adds.
func contains(got, want any) bool {
	whole := true
	switch want := want.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for key, value := range want {
			whole = whole && contains(object[key], value)
		}
	case []any:
		list, _ := got.([]any)
		whole = len(list) == len(want)
		for i, value := range want {
			whole = whole && contains(list[i], value)
		}
	default:
		whole = got == want
	}
	return whole
}

// checkpointHoldsItsPolicy resumes for no iteration, which writes the policy anew from the restored state.
// An earlier auto's state is its saved policy.
func checkpointHoldsItsPolicy(t *testing.T, dir, method string) {
	weights := func() any {
		p, err := policy.Load(filepath.Join(dir, run.PolicyFile))
		if err != nil {
			t.Fatal(err)
		}
		var flat []any
		for _, row := range p.Weights() {
			for _, weight := range row {
				flat = append(flat, weight)
			}
		}
		return flat
	}
	stored := weights()
	if method != "auto" {
		os.Remove(filepath.Join(dir, run.PolicyFile))
	}
	trainUntil(t, dir, 0)
	if restored := weights(); !contains(restored, stored) {
		t.Errorf("the checkpoint gives the weights %v, want %v", restored, stored)
	}
}

// trainUntil resumes a run, and interrupts it after that iteration, or with 0 at once.
func trainUntil(t *testing.T, dir string, iteration int) {
	r, err := run.Open(dir)
	on, errOpen := backend.Open("cpu:plain", backend.Options{Precision: "f64"})
	if err = errors.Join(err, errOpen); err != nil {
		t.Fatal(err)
	}
	defer on.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reached := func(it solver.Iterate) {
		if it.Iteration == iteration {
			cancel()
		}
	}
	options := run.Options{BackendChoice: "cpu:plain", Began: func() { reached(solver.Iterate{}) }, Progress: reached}
	if _, err := r.Train(ctx, on, options); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func writeStoredRuns(t *testing.T, folder, args string, stopAt int) {
	if _, err := os.Stat(folder); err == nil {
		return
	}
	finished, interrupted := filepath.Join(folder, "finished"), filepath.Join(folder, "interrupted")
	dpgpd(t, exitDone, append(strings.Fields("train "+args+" --out="+finished), onOracle...)...)
	if err := os.CopyFS(interrupted, os.DirFS(finished)); err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{run.ResultFile, run.CheckpointFile, run.MetricsFile} {
		os.Remove(filepath.Join(interrupted, file))
	}
	trainUntil(t, interrupted, stopAt)
	tidyStored(t, folder)
}

// tidyStored drops the pages, which any version writes anew, and this checkout's place from the paths.
func tidyStored(t *testing.T, folder string) {
	here, _ := filepath.Abs(".")
	err := filepath.WalkDir(folder, func(path string, _ os.DirEntry, err error) error {
		switch filepath.Base(path) {
		case run.ReportFile, ".lock":
			return os.Remove(path)
		case run.RecordFile:
			putText(t, path, strings.NewReplacer(here+string(filepath.Separator), "", here, "").Replace(textOf(t, path)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestStoredSweep(t *testing.T) {
	args := append(strings.Fields("sweep "+cartFile+" --method=sampled --iterations=3 --seeds=1 --set=effort=0.2,0.3"), onOracle...)
	stored := filepath.Join(storedFolder, "sweep")
	if _, err := os.Stat(stored); err != nil && *writeFixtures {
		dpgpd(t, exitDone, append(args, "--shard=1/2", "--out", stored)...)
		tidyStored(t, stored)
	}
	dir, fresh := storedCopy(t, "sweep"), filepath.Join(t.TempDir(), "sweep")
	kept, _ := filepath.Glob(filepath.Join(dir, "points", "*", run.ResultFile))
	if len(kept) != 1 {
		t.Fatalf("the stored results are %v", kept)
	}
	before := textOf(t, kept[0])
	dpgpd(t, exitDone, append(args, "--shard=2/2", "--out", dir)...)
	dpgpd(t, exitDone, "report", dir)
	dpgpd(t, exitDone, append(args, "--out", fresh)...)
	points, _ := filepath.Glob(filepath.Join(fresh, "points", "*", run.ResultFile))
	for _, path := range points {
		want := decode[solver.Result](t, textOf(t, path))
		if got := decode[solver.Result](t, textOf(t, strings.Replace(path, fresh, dir, 1))); !near(got.Objective.Mean, want.Objective.Mean, 1e-9) {
			t.Errorf("%s: got %v, want %v", path, got.Objective, want.Objective)
		}
	}
	if len(points) != 2 || textOf(t, kept[0]) != before {
		t.Errorf("the sweep has %d points, or the stored one was trained again", len(points))
	}
}
