package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/check"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/simulator"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// mostSimulatorSteps is far more than a fit can hold.
const mostSimulatorSteps = 1_000_000_000

type trainFlags struct {
	out, resume       string
	board, simulator  string
	simulatorEpisodes int
	simulatorSteps    int
	set               *[]string
	solver            *solverFlags
	backend           *backendFlags
	asJSON            *bool
	gap, patience     time.Duration
}

func trainCommand(c *console) *cobra.Command {
	command := &cobra.Command{
		Use:   "train {PROBLEM | --resume RUN}",
		Short: "Train a policy, certify it, and save it in a run directory",
		Long: `Train a policy, certify it, and save it in a run directory.
PROBLEM is a built-in problem's name or a problem file. A run that was stopped in any way
goes on with --resume, and ends with the same bits.`,
		Example: `  dpgpd train nav-abs
  dpgpd train plant.toml --set bound.effort=20 --out runs/tight
  dpgpd train plant.toml --hidden 32,32 --init runs/tight
  dpgpd train plant.toml --simulator 'python plant.py'
  dpgpd train unknown.toml --simulator 'python plant.py' --simulator-steps 4e4
  dpgpd train --resume runs/tight`,
		ValidArgsFunction: completeProblem,
	}
	f := &trainFlags{set: setFlag(command), solver: addSolverFlags(command), backend: addBackendFlags(command), asJSON: jsonFlag(command)}
	command.Flags().StringVar(&f.out, "out", "", "a new or empty `folder` for the run (default: a new one under runs/)")
	command.Flags().StringVar(&f.resume, "resume", "", "go on with the run in this `folder`")
	gapFlag(command, &f.gap)
	boardFlag(command, &f.board)
	patienceFlag(command, &f.patience, "the time limit, if there is one")
	textFlag(command, &f.simulator, "simulator", "aim at the budgets, and certify, on the episodes that this shell `command` prints")
	command.Flags().Func("simulator-episodes", "ask the simulator for at most `N` episodes in all (default: by the problem)", func(value string) error {
		var parsed solver.Settings
		if parsed.Set("episodes", value) != nil || parsed.Episodes < 2 || parsed.Episodes > solver.MaxSimulatorEpisodes {
			return fmt.Errorf("it takes a whole number from 2 to %d", solver.MaxSimulatorEpisodes)
		}
		f.simulatorEpisodes = parsed.Episodes
		return nil
	})
	command.Flags().Func("simulator-steps", "fit the problem's [fit] to logs of at most `N` steps of the simulator (default: by the problem)", func(value string) error {
		var parsed solver.Settings
		if parsed.Set("max_steps", value) != nil || parsed.MaxSteps > mostSimulatorSteps {
			return fmt.Errorf("it takes a whole number from 1 to %d", mostSimulatorSteps)
		}
		f.simulatorSteps = int(parsed.MaxSteps)
		return nil
	})
	_ = errors.Join(command.MarkFlagDirname("out"), command.MarkFlagDirname("resume")) // both were just added
	command.Args = func(command *cobra.Command, args []string) error {
		for _, name := range []string{"out", "resume"} {
			if flag := command.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
				return fault.Input("--%s needs a folder", name)
			}
		}
		if f.simulatorEpisodes != 0 && f.simulator == "" {
			return fault.Input("--simulator-episodes needs --simulator")
		}
		if f.simulatorSteps != 0 && f.simulator == "" {
			return fault.Input("--simulator-steps needs --simulator")
		}
		if f.resume != "" && len(args) == 0 {
			return nil
		}
		return takes("PROBLEM")(command, args)
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		open := f.newRun
		if f.resume != "" {
			open = f.storedRun
		}
		r, err := open(args)
		if err != nil {
			return err
		}
		return f.train(command.Context(), c, r)
	}
	return command
}

func (f *trainFlags) newRun(args []string) (*run.Run, error) {
	settings, err := f.solver.settings()
	if err != nil {
		return nil, err
	}
	from, err := problemarg.Find(args[0])
	if err != nil && run.StateOf(args[0]) != run.Absent {
		return nil, fault.Input("%s is a run, not a problem: go on with: %s", args[0], run.ResumeCommand(args[0]))
	}
	if err != nil {
		return nil, err
	}
	if from, err = from.With(*f.set, &settings); err != nil {
		return nil, err
	}
	r, err := run.New(f.out, from, settings)
	if err == nil && f.simulator != "" {
		r.Simulation, err = f.simulation(r)
	}
	return r, err
}

// simulation says how a new run uses its simulator.
func (f *trainFlags) simulation(r *run.Run) (*run.Simulation, error) {
	problem, err := r.Problem()
	if err != nil {
		return nil, err
	}
	spec := model.Of(problem)
	switch {
	case f.simulatorSteps == 0:
	case spec.Fit == nil:
		return nil, fault.Input("--simulator-steps bounds the logs that a model is fitted to, and %s has no [fit] table", problem.Name())
	case f.simulatorSteps < spec.Horizon:
		return nil, fault.Input("--simulator-steps must allow one episode, which has %d steps", spec.Horizon)
	}
	return &run.Simulation{Episodes: f.simulatorEpisodes, Learns: spec.Fit != nil, Steps: f.simulatorSteps}, nil
}

func (f *trainFlags) train(ctx context.Context, c *console, r *run.Run) error {
	result, err := f.startOrResume(ctx, c, r)
	if ctx.Err() != nil && run.StateOf(r.Dir) == run.Unfinished && errors.Is(err, ctx.Err()) {
		c.note("go on with: %s", r.ResumeCommand())
	}
	if result == nil {
		return err
	}
	err = errors.Join(err, showTraining(c, result, r, *f.asJSON))
	if err == nil && result.Status != solver.Feasible && seeksFeasible(result.Method) {
		return errInfeasible
	}
	return err
}

func (f *trainFlags) startOrResume(ctx context.Context, c *console, r *run.Run) (*solver.Result, error) {
	defer f.backend.keepToThreads()()
	open := func() (backend.Backend, error) { return f.backend.open(c, r.Steps()) }
	if f.resume != "" {
		r.Source.Warn = c.warnOfSlip
		if r.FileChanged() {
			c.note("%s has changed since the run began; the run keeps to its own copy, %s", r.Source.File, r.Path(run.ProblemFile))
		}
		if _, err := r.Result(); err == nil {
			c.note("%s has already finished", r.Dir)
			return r.Train(ctx, nil, run.Options{Note: func(text string) { c.note("%s", text) }})
		}
		open = func() (backend.Backend, error) { return f.backend.reopen(c, r) }
	}
	on, err := open()
	if err != nil {
		return nil, err
	}
	defer on.Close()
	choice := f.backend.name
	if choice == "auto" {
		choice = on.Info().Name
	}
	options := run.Options{BackendChoice: choice, CheckpointGap: f.gap, TensorBoard: f.board}
	if problem, err := r.Problem(); err == nil && f.simulator != "" { // watch reports any error
		spec := model.Of(problem)
		if spec.Fit == nil && f.resume == "" && !slices.Contains(spec.ActionsRead(), true) {
			return nil, fault.Input("no action has any effect on the model, so there is nothing to train on. To learn the model from the simulator, give the file a [[network]] and a [fit] table")
		}
		command := simulator.Command{Line: f.simulator, Patience: cmp.Or(f.patience, patienceOf(spec, r.Settings)), Stderr: c}
		options.Simulator = command.For(spec.Stated())
		options.Collector = func(log string) solver.Collector { return command.Collector(spec.Stated(), log) }
	}
	return watch(ctx, c, r, on, options)
}

// patienceOf is a run's time limit, or 0 for none, but long enough for an interpreter to start.
func patienceOf(spec *model.Spec, settings solver.Settings) time.Duration {
	const shortest, longest = 5, 1e9 // seconds
	if limit := cmp.Or(settings.TimeLimit, run.Suggested(spec, settings.Method).TimeLimit); limit > 0 {
		return time.Duration(min(max(limit, shortest), longest) * float64(time.Second))
	}
	return 0
}

// seeksFeasible is false for the paper's methods, which by design end on either side of a bound.
func seeksFeasible(method string) bool { return method == "auto" || method == "riccati" }

// watch trains a run and shows its progress.
func watch(ctx context.Context, c *console, r *run.Run, on backend.Backend, options run.Options) (*solver.Result, error) {
	problem, err := r.Problem()
	if err != nil {
		return nil, err
	}
	spec := *model.Of(problem)
	if r.Learns() { // its plant is not yet the one that it trains on
		spec.Unfitted = nil
	} else if options.Warnings, err = check.Warnings(ctx, problem, r.Settings); err != nil {
		return nil, err
	}
	var bar *progress
	note := c.note
	options.Note = func(text string) { note("%s", text) }
	options.Began = func() {
		note("training %s with %s, in %s", problem.Name(), r.Settings.Method, r.Dir)
		for _, warning := range slices.Concat(spec.Advice(), options.Warnings) {
			note("warning: %s", warning)
		}
		if unused := unusedByAuto(r.Given); r.Settings.Method == "auto" && len(unused) > 0 {
			note("warning: auto sets its own steps, and ignores %s; for the paper's method, add --method sampled", strings.Join(unused, ", "))
		}
		total := r.Settings.Iterations
		if seeksFeasible(r.Settings.Method) {
			total = 0 // these stop long before their limit
		}
		bar = c.progress("iteration", total)
		note = bar.note
	}
	options.Progress = func(it solver.Iterate) {
		bar.update(it.Iteration, func() string { return describeIterate(model.Of(problem), it) })
	}
	result, err := r.Train(ctx, on, options)
	if bar != nil {
		bar.close()
	}
	return result, err
}

// unusedByAuto lists those of the settings that only the paper's methods read.
func unusedByAuto(settings solver.Settings) []string {
	given := settingsByKey(settings)
	papers := []string{"critic", "eta", "tau", "lambda_max", "samples", "rollouts", "dual_eta", "dual_every"}
	return slices.DeleteFunc(papers, func(key string) bool { return given[key] == nil })
}

func describeIterate(spec *model.Spec, it solver.Iterate) string {
	const mostShown = 3
	text := fmt.Sprintf("objective %.6g", it.Objective)
	if it.Stage != "" {
		text = it.Stage + "; best so far: " + text
	}
	for i, value := range it.Constraints[:min(len(it.Constraints), mostShown)] {
		constraint := spec.Constraints()[i]
		text += fmt.Sprintf(", %s %.5g (bound %.5g)", constraint.Name, value, constraint.Bound)
	}
	return text
}
