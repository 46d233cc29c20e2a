// Package run keeps a training in a directory, from which it resumes with the same bits.
// It prints nothing.
package run

import (
	"bytes"
	"errors"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/solver"
)

// The files of a run.
const (
	RecordFile     = "run.json" // a folder is a run once it has this
	ProblemFile    = "problem.toml"
	CheckpointFile = "checkpoint"
	MetricsFile    = "metrics.csv"
	PolicyFile     = "policy.json"
	ResultFile     = "result.json" // a run has finished once it has this
	ReportFile     = "report.html"

	previousFile = "checkpoint.previous"
	lockFile     = ".lock"
)

var (
	// ErrNoRun matches the error of opening a folder that holds no run.
	ErrNoRun = errors.New("no run")
	// ErrUnfinished matches the error of asking for what a run has yet to make.
	ErrUnfinished = errors.New("has not finished")
	// ErrLocked matches the error of training a run that another process is training.
	ErrLocked = errors.New("another process is training it")
)

// Run is a training and its directory. It serves one goroutine.
type Run struct {
	// Dir is empty for a new run that has yet to choose its folder.
	Dir    string
	Source problemarg.Source
	// Settings are those in force. A new run has only those given, until Train fills in the rest.
	Settings solver.Settings
	// Given are those of them that the user gave.
	Given solver.Settings
	// Backend is where the run last trained.
	Backend Backend

	moves   []string // notes of its moves between backends
	seal    seal
	stored  bool // Dir holds it
	problem *envs.Problem
}

// Backend says where a run trains.
type Backend struct {
	// Choice is a name that backend.Open takes, to get the same again.
	Choice    string `json:"choice"`
	Name      string `json:"name"`
	Device    string `json:"device"`
	Precision string `json:"precision"`
}

// New checks the problem, and that dir is missing or empty. It writes nothing: Train does, once
// the settings have passed too. An empty dir stands for a new folder under runs/.
func New(dir string, from problemarg.Source, settings solver.Settings) (*Run, error) {
	r := &Run{Dir: dir, Source: from, Settings: settings, Given: settings}
	if _, err := r.Problem(); err != nil {
		return nil, err
	}
	if dir == "" {
		return r, nil
	}
	return r, checkVacant(dir)
}

// Ensure opens the run in dir if there is one, and is otherwise New. It refuses a run that was
// made from another problem or other settings.
func Ensure(dir string, from problemarg.Source, settings solver.Settings) (*Run, error) {
	r, err := Open(dir)
	if errors.Is(err, ErrNoRun) {
		return New(dir, from, settings)
	}
	if err != nil {
		return nil, err
	}
	if !r.IsOf(from) {
		return nil, fault.Input("%s holds a run of another problem, or of its file before a change", dir)
	}
	if !reflect.DeepEqual(r.Given, settings) {
		return nil, fault.Input("%s holds a run with other settings", dir)
	}
	return r, nil
}

// IsOf reports whether the run is of that problem, wherever its file lies.
func (r *Run) IsOf(from problemarg.Source) bool {
	return r.Source.BuiltIn == from.BuiltIn && bytes.Equal(r.Source.Text, from.Text) && maps.Equal(r.Source.Set, from.Set)
}

// Problem builds the run's problem, once.
func (r *Run) Problem() (problem *envs.Problem, err error) {
	if r.problem == nil {
		r.problem, err = r.Source.Problem()
	}
	return r.problem, err
}

var plainWord = regexp.MustCompile(`^[\w./\\:@+=,-]+$`)

// ResumeCommand is what a user types to go on with the run in dir.
func ResumeCommand(dir string) string {
	if !plainWord.MatchString(dir) {
		dir = "'" + strings.ReplaceAll(dir, "'", `'\''`) + "'"
	}
	return "dpgpd train --resume " + dir
}

// Path is the path of one of the run's files.
func (r *Run) Path(file string) string { return filepath.Join(r.Dir, file) }
