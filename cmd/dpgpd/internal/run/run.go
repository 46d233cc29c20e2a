// Package run keeps a training in a directory, from which it resumes with the same bits.
// It prints nothing.
package run

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// The files of a run.
const (
	RecordFile     = "run.json" // a folder is a run once it has this
	ProblemFile    = "problem.toml"
	FittedFile     = "fitted.toml" // the latest model of a run that learns
	CheckpointFile = "checkpoint"
	MetricsFile    = "metrics.csv"
	PolicyFile     = "policy.json"
	ResultFile     = "result.json" // a run has finished once it has this
	ReviewFile     = "review.json" // once dpgpd review has been run on it
	ReportFile     = "report.html"

	previousFile = "checkpoint.previous"
	// inheritedFile is the policy that an earlier release's search had reached, when this one's took the run over.
	inheritedFile = "inherited.json"
	lockFile      = ".lock"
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
	// Simulation is nil unless a simulator judges the run.
	Simulation *Simulation

	file, folder string // the problem's path as it was given, and the working folder then

	init    string            // the digest of Settings.Init
	tables  map[string]string // the digest of each of Source.Tables
	numbers []storedNumbers
	moved   []movedBound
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
	// Free holds if the user chose no precision, so that training may leave this one for float64.
	Free bool `json:"free,omitempty"`
}

// New checks the problem, and that dir is missing or empty. It writes nothing: Train does, once
// the settings have passed too. An empty dir stands for a new folder under runs/.
func New(dir string, from problemarg.Source, settings solver.Settings) (*Run, error) {
	r := &Run{Dir: dir, Source: from, Settings: settings, Given: settings, init: Digest(settings.Init), file: from.File}
	r.folder, _ = os.Getwd() // without it, locate searches
	if _, err := r.Problem(); err != nil {
		return nil, err
	}
	if r.tables = from.TableDigests(); !from.Unread {
		r.numbers = numbersOf(model.Of(r.problem))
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
	given := r.Given
	if given.Init = settings.Init; !reflect.DeepEqual(given, settings) || !r.StartsFrom(settings.Init) {
		return nil, fault.Input("%s holds a run with other settings", dir)
	}
	if r.Source.Unread && r.Source.Settled == nil { // as a simulator's round, whose run has since been settled
		r.Source.Settled = from.Settled
	}
	return r, nil
}

// IsOf reports whether the run is of that problem, wherever its file lies.
func (r *Run) IsOf(from problemarg.Source) bool {
	return r.Source.BuiltIn == from.BuiltIn && bytes.Equal(r.Source.Text, from.Text) && maps.Equal(r.Source.Set, from.Set) &&
		maps.EqualFunc(r.Source.Tables, from.Tables, bytes.Equal)
}

// StartsFrom reports whether the run began from that policy, or for nil from none.
func (r *Run) StartsFrom(p *policy.Policy) bool { return Digest(r.Given.Init) == Digest(p) }

// Problem builds the run's problem, once.
func (r *Run) Problem() (problem *envs.Problem, err error) {
	if r.problem != nil {
		return r.problem, nil
	}
	if r.problem, err = r.Source.Problem(); err == nil && r.moved != nil {
		spec := *model.Of(r.problem)
		spec.Signals, spec.Calibrated = slices.Clone(spec.Signals), true
		for i, moved := range r.moved[:min(len(r.moved), len(spec.Constraints()))] {
			spec.Constraints()[i].Bound, spec.Constraints()[i].Within = moved.Bound, moved.Within
		}
		r.problem = model.Wrap[envs.Problem](&spec)
	}
	return r.problem, err
}

// Settle keeps the keys that a table of a run from before numbers were stored has come to need.
func (r *Run) Settle(from problemarg.Source) error {
	held, err := lock(r.Dir)
	if err != nil {
		return err
	}
	defer held.Close()
	latest, err := Open(r.Dir) // another process may have finished the run meanwhile
	if err != nil {
		return err
	}
	*r = *latest
	r.Source.Settled = from.Settled
	if _, err := r.Problem(); err != nil {
		return err
	}
	return WriteJSON(r.Path(RecordFile), r.record())
}

var plainWord = regexp.MustCompile(`^[\w./\\:@+=,-]+$`)

// ShellWord quotes a path, if a user would have to.
func ShellWord(path string) string {
	if plainWord.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// ResumeCommand is what a user types to go on with the run in dir.
func ResumeCommand(dir string) string { return "dpgpd train --resume " + ShellWord(dir) }

// ResumeCommand is that function's for this run, with the simulator that it needs.
func (r *Run) ResumeCommand() string {
	if r.Simulation != nil {
		return ResumeCommand(r.Dir) + " --simulator COMMAND"
	}
	return ResumeCommand(r.Dir)
}

// Path is the path of one of the run's files.
func (r *Run) Path(file string) string { return filepath.Join(r.Dir, file) }
