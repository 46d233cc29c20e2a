package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
)

func TestOnlyAnEarlierOutputIsReplacedUnasked(t *testing.T) {
	dir, _ := trainCart(t, exitDone, briefly...)
	other, _ := trainCart(t, exitDone, briefly...)
	t.Chdir(t.TempDir())
	for _, command := range [][]string{
		{"export", dir, "--out", "plant.py"},
		{"export", dir, "--out", "plant.h"},
		{"export", dir, "--out", "plant.onnx"},
		{"report", dir, "--out", "notes.md"},
		{"report", dir, other, "--out", "both.html"},
		{"eval", dir, "--episodes=50", "--save-episodes", "log.csv"},
		{"eval", dir, "--episodes=50", "--save-steps", "steps.csv"},
		{"bench", "nav-abs", "--batch=64", "--backend=cpu", "--stage=rollouts", "--time=1ms", "--plot", "speed.svg"},
	} {
		const own = "objective,constraint.effort\n1.5,0.2\n"
		file := putText(t, command[len(command)-1], own)
		mentions(t, dpgpd(t, exitBadInput, command...).stderr, file, "did not write", "--force")
		if textOf(t, file) != own {
			t.Errorf("%s was replaced", file)
		}
		dpgpd(t, exitDone, append(command, "--force")...)
		if dpgpd(t, exitDone, command...); textOf(t, file) == own {
			t.Errorf("%s was not written", file)
		}
	}
	mentions(t, dpgpd(t, exitBadInput, "report", dir, "--out", "plant.py").stderr, "as a report")
}

func TestNoFileOfAnyRunIsReplacedUnasked(t *testing.T) {
	dir, _ := trainCart(t, exitDone, briefly...)
	other, _ := trainCart(t, exitDone, briefly...)
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(filepath.Join(other, run.ReportFile), link); err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{link, filepath.Join(other, run.PolicyFile), filepath.Join(other, run.ReportFile), filepath.Join(other, run.CheckpointFile)} {
		before := textOf(t, file)
		mentions(t, dpgpd(t, exitBadInput, "eval", dir, "--save-episodes", file).stderr, "part of a run")
		mentions(t, dpgpd(t, exitBadInput, "report", dir, "--out", file).stderr, "part of a run")
		if textOf(t, file) != before {
			t.Errorf("%s was replaced", file)
		}
	}
	mentions(t, dpgpd(t, exitBadInput, "eval", dir, "--force", "--save-episodes", filepath.Join(dir, run.PolicyFile)).stderr, "an input")
}

func TestARunFindsItsProblemFromAnyFolder(t *testing.T) {
	putOwnLaw(t)
	project, _ := os.Getwd()
	far, moved := filepath.Join(t.TempDir(), "run"), filepath.Join(t.TempDir(), "project")
	dpgpd(t, exitDone, "train", "own.toml", "--out", far)
	dpgpd(t, exitDone, "train", "own.toml", "--out", filepath.Join("runs", "near"))
	t.Chdir(t.TempDir())
	knows := func(dir, project string) {
		t.Helper()
		for _, file := range []string{"own.toml", "goal.csv"} {
			path := filepath.Join(project, file)
			mentions(t, dpgpd(t, exitBadInput, "export", dir, "--format=c", "--force", "--out", path).stderr, "an input")
			if got := dpgpd(t, exitDone, "eval", dir, "--episodes=50").stderr; strings.Contains(got, "has changed") {
				t.Error(got)
			}
			text := textOf(t, path)
			putText(t, path, text+"\n")
			mentions(t, dpgpd(t, exitDone, "eval", dir, "--episodes=50").stderr, "has changed")
			putText(t, path, text)
		}
	}
	knows(far, project)
	if err := os.Rename(project, moved); err != nil {
		t.Fatal(err)
	}
	knows(filepath.Join(moved, "runs", "near"), moved)
}

func TestASecondRunStartsNewCurvesAndLosesNone(t *testing.T) {
	board := t.TempDir()
	foreign := putText(t, filepath.Join(board, "events.out.tfevents.1.torch"), "another program's")
	curves := func() []string {
		files, _ := filepath.Glob(filepath.Join(board, "*tfevents*"))
		return slices.DeleteFunc(files, func(file string) bool { return file == foreign })
	}
	trainCart(t, exitDone, append(briefly, "--tensorboard", board)...)
	first := textOf(t, curves()[0])
	trainCart(t, exitDone, append(briefly, "--tensorboard", board)...)
	earlier, _ := filepath.Glob(filepath.Join(board, "earlier.*"))
	if len(curves()) != 1 || len(earlier) != 1 || textOf(t, earlier[0]) != first || textOf(t, foreign) != "another program's" {
		t.Errorf("TensorBoard reads %v, and passes over %v", curves(), earlier)
	}
}
