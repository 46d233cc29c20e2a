package main

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// stopUnfinished is the stop of a run that has yet to end.
const stopUnfinished = "unfinished"

// subjectFlags change what a RUN or a PROBLEM stands for.
type subjectFlags struct {
	set    *[]string
	policy string
}

func addSubjectFlags(command *cobra.Command) *subjectFlags {
	f := &subjectFlags{set: problemSetFlag(command)}
	textFlag(command, &f.policy, "policy", "judge the policy of this `run`, or of a policy.json")
	return f
}

// subject is what eval judges, and what review reviews.
type subject struct {
	problem *envs.Problem
	policy  *policy.Policy
	run     *run.Run      // if any
	trained solver.Result // zero unless the policy is the run's
	files   []string      // that it is made of
}

// subject takes a folder for a run, and a file or a built-in name for a problem.
func (f *subjectFlags) subject(c *console, arg string) (*subject, error) {
	s := &subject{}
	var from problemarg.Source
	info, err := os.Stat(arg)
	if isFile := err == nil && !info.IsDir(); isFile && filepath.Ext(arg) != ".json" || run.StateOf(arg) == run.Absent && slices.Contains(envs.BuiltIns(), arg) {
		from, err = problemarg.Find(arg)
	} else {
		from, err = s.openRun(c, arg, f.policy == "")
	}
	if err == nil {
		from, err = from.With(*f.set, nil)
	}
	if err == nil {
		s.problem, err = from.Problem()
	}
	if err != nil {
		return nil, err
	}
	s.files = append(s.files, from.Files()...)
	spec := model.Of(s.problem)
	switch {
	case f.policy != "":
		if s.policy, err = run.LoadPolicy(f.policy); err != nil {
			return nil, fault.Input("--policy: %w", err)
		}
		s.files = append(s.files, (&run.Run{Dir: f.policy}).Files()...)
		s.policy = solver.Match(s.problem, s.policy)
		warnOfStrangers(c, "inputs", s.policy.Inputs(), model.ElementNames(spec.Observations))
		warnOfStrangers(c, "actions", s.policy.Actions(), model.ElementNames(spec.Actions))
	case s.policy != nil:
	case spec.HasBase():
		s.policy, err = run.BasePolicy(spec)
	default:
		err = fault.Input("%s is a problem with no base law, so there is no controller to judge: add --policy RUN, or give its [policy] a base", arg)
	}
	return s, err
}

// warnOfStrangers names what was matched by its order alone.
func warnOfStrangers(c *console, what string, theirs, ours []string) {
	if len(theirs) == len(ours) && !slices.Equal(theirs, ours) {
		c.note("warning: the policy was made for the %s %s, which here stand for %s, in that order", what, someOf(theirs), someOf(ours))
	}
}

func (s *subject) openRun(c *console, dir string, withPolicy bool) (problemarg.Source, error) {
	r, err := run.Open(dir)
	if err != nil {
		return problemarg.Source{}, err
	}
	r.Source.Warn = c.warnOfSlip
	if s.run, s.files = r, r.Files(); r.FileChanged() {
		c.note("%s has changed since the run began; this uses the run's own copy, which --set can change", r.Source.File)
	}
	if !withPolicy {
		return r.ModelSource()
	}
	if s.policy, err = r.Policy(); err != nil {
		return r.Source, err
	}
	s.trained = solver.Result{Method: r.Settings.Method, Stop: stopUnfinished}
	switch trained, err := r.Result(); {
	case errors.Is(err, run.ErrUnfinished):
		c.note("%s has not finished: this is the policy of its last checkpoint", r.Dir)
	case errors.Is(err, run.ErrAltered):
		c.note("%s has changed since the run finished: this judges it as it is now", r.Path(run.PolicyFile))
	case err != nil:
		return r.Source, err
	default:
		s.trained = *trained
	}
	return r.ModelSource()
}

func (s *subject) dir() string {
	if s.run == nil {
		return ""
	}
	return s.run.Dir
}

// addTraining fills in the keys that an evaluation leaves empty. A multiplier is a fact of the plant that was trained on.
func (s *subject) addTraining(result *solver.Result, samePlant bool) {
	result.Method, result.Stop, result.Iterations = s.trained.Method, s.trained.Stop, s.trained.Iterations
	for i := range result.Constraints {
		result.Constraints[i].Multiplier = solver.Number(math.NaN())
		if samePlant && s.trained.Model == nil && i < len(s.trained.Constraints) {
			result.Constraints[i].Multiplier = s.trained.Constraints[i].Multiplier
		}
	}
}
