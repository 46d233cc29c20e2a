package run

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/solver"
)

var (
	navAbs = problemarg.Source{BuiltIn: "nav-abs"}
	short  = solver.Settings{Method: "sampled", Iterations: 6, Samples: 32, Rollouts: 8, Episodes: 32}
)

// must fails the test by panicking, so that it can wrap a call of two results.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func cpu(t *testing.T, options backend.Options) backend.Backend {
	on := must(backend.Open("cpu", options))
	t.Cleanup(func() { on.Close() })
	return on
}

// trained makes a run with a checkpoint at every iteration, and stops it after stopAt of them unless that is 0.
func trained(t *testing.T, stopAt int) *Run {
	t.Helper()
	r := must(New(filepath.Join(t.TempDir(), "run"), navAbs, short))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := r.Train(ctx, cpu(t, backend.Options{}), Options{NoReport: true, CheckpointGap: time.Nanosecond, Progress: func(it solver.Iterate) {
		if it.Iteration == stopAt {
			cancel()
		}
	}})
	if !errors.Is(err, ctx.Err()) {
		t.Fatalf("got %v, want %v", err, ctx.Err())
	}
	return r
}

// resume returns what the run said, too.
func resume(t *testing.T, dir string, on backend.Options) (notes string, result *solver.Result, err error) {
	r, err := Open(dir)
	if err != nil {
		return "", nil, err
	}
	result, err = r.Train(t.Context(), cpu(t, on), Options{NoReport: true, Note: func(note string) { notes += note + "\n" }})
	return notes, result, err
}

func contents(r *Run, file string) string { return string(must(os.ReadFile(r.Path(file)))) }

func sameFiles(t *testing.T, got, want *Run, files ...string) {
	t.Helper()
	for _, file := range files {
		if contents(got, file) != contents(want, file) {
			t.Errorf("%s differs from an unbroken run's:\n%s\nwant:\n%s", file, contents(got, file), contents(want, file))
		}
	}
}

func TestResumeGivesTheSameBitsOnAnyThreadCount(t *testing.T) {
	want := trained(t, 0)
	for _, stopAt := range []int{1, 4, short.Iterations} {
		r := trained(t, stopAt)
		if state := StateOf(r.Dir); state != Unfinished {
			t.Fatalf("a stopped run has the state %d", state)
		}
		must(r.Policy())
		_, result, err := resume(t, r.Dir, backend.Options{Threads: stopAt})
		check(t, err)
		sameFiles(t, r, want, PolicyFile, MetricsFile)
		if unbroken := must(want.Result()); result.Objective != unbroken.Objective || result.EnvSteps != unbroken.EnvSteps || StateOf(r.Dir) != Finished {
			t.Errorf("stopped at %d: got %+v, want %+v", stopAt, result, unbroken)
		}
	}
}

func TestFinishedRunReturnsItsResultWithoutABackend(t *testing.T) {
	r := trained(t, 0)
	before := contents(r, ResultFile)
	result := must(must(Open(r.Dir)).Train(t.Context(), nil, Options{NoReport: true}))
	if result.Iterations != short.Iterations || contents(r, ResultFile) != before {
		t.Errorf("got %+v", result)
	}
}

func TestMoveToAnotherPrecisionIsNotedInTheResult(t *testing.T) {
	r := trained(t, 2)
	notes, result, err := resume(t, r.Dir, backend.Options{Precision: "f64"})
	check(t, err)
	for _, text := range []string{notes, strings.Join(result.Notes, "\n")} {
		if !strings.Contains(text, "after iteration 2") || !strings.Contains(text, "last digits may differ") {
			t.Errorf("no move in %q", text)
		}
	}
	if got := must(Open(r.Dir)).Backend.Precision; got != "f64" {
		t.Errorf("the next resume would take %s", got)
	}
}

func TestOnlyOneWriter(t *testing.T) {
	r := must(New(filepath.Join(t.TempDir(), "run"), navAbs, short))
	var state State
	var err error
	must(r.Train(t.Context(), cpu(t, backend.Options{}), Options{NoReport: true, Began: func() {
		state = StateOf(r.Dir)
		_, _, err = resume(t, r.Dir, backend.Options{})
	}}))
	if state != Locked || !errors.Is(err, ErrLocked) {
		t.Errorf("a second writer saw the state %d and the error %v", state, err)
	}
}

func TestRacingStartsNeverShareAFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.Mkdir("empty", 0o777))
	on := cpu(t, backend.Options{})
	for dir, wantWinners := range map[string]int{"": 4, "new": 1, "empty": 1} {
		var runs [4]*Run
		for i := range runs {
			runs[i] = must(New(dir, navAbs, short))
		}
		var group sync.WaitGroup
		var errs [4]error
		for i, r := range runs {
			group.Go(func() { _, errs[i] = r.Train(t.Context(), on, Options{NoReport: true}) })
		}
		group.Wait()
		winners, folders := 0, map[string]bool{}
		for i, err := range errs {
			if err == nil {
				winners, folders[runs[i].Dir] = winners+1, true
			} else if !errors.Is(err, ErrLocked) {
				t.Errorf("%q: %v", dir, err)
			}
		}
		if winners != wantWinners || len(folders) != wantWinners {
			t.Errorf("%q: %d runs finished, in %v", dir, winners, folders)
		}
	}
}

func TestNewRunOverwritesNothing(t *testing.T) {
	users := t.TempDir()
	check(t, os.WriteFile(filepath.Join(users, ProblemFile), []byte("mine"), 0o666))
	for dir, want := range map[string]string{trained(t, 1).Dir: "--resume", users: "not empty", filepath.Join(users, ProblemFile): "cannot write"} {
		if _, err := New(dir, navAbs, short); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", dir, err, want)
		}
	}
}

func TestKilledStartLeavesNothingInTheWay(t *testing.T) {
	dir := t.TempDir()
	for _, file := range []string{lockFile, ProblemFile, ".dpgpd-X.tmp"} {
		check(t, os.WriteFile(filepath.Join(dir, file), nil, 0o666))
	}
	must(must(Ensure(dir, navAbs, short)).Train(t.Context(), cpu(t, backend.Options{}), Options{NoReport: true}))
}

func TestEnsureRefusesAnotherRun(t *testing.T) {
	dir := trained(t, 1).Dir
	must(Ensure(dir, navAbs, short))
	longer := short
	longer.Iterations++
	_, otherSettings := Ensure(dir, navAbs, longer)
	_, otherBound := Ensure(dir, must(navAbs.With([]string{"speed=-900"}, nil)), short)
	if !errors.Is(otherSettings, fault.ErrInput) || !errors.Is(otherBound, fault.ErrInput) {
		t.Errorf("got %v and %v", otherSettings, otherBound)
	}
}

func TestResumeCommandCanBePasted(t *testing.T) {
	for dir, want := range map[string]string{"runs/a-1": "runs/a-1", "Ann's runs": `'Ann'\''s runs'`} {
		if got := ResumeCommand(dir); got != "dpgpd train --resume "+want {
			t.Errorf("got %s", got)
		}
	}
}

func TestDefaultFolderIsSafeWhateverTheProblemsName(t *testing.T) {
	parent := t.TempDir()
	check(t, os.Mkdir(filepath.Join(parent, "my-plant-7"), 0o777))
	for name, want := range map[string]string{"My plant": "my-plant-8", "../../etc": "etc-1", "火": "run-1", "</script>": "script-1"} {
		if got := nextFolder(parent, name); got != filepath.Join(parent, want) {
			t.Errorf("%q: got %s, want %s", name, got, want)
		}
	}
}
