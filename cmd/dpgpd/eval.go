package main

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/spf13/cobra"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// stopUnfinished is the stop of a run that has yet to end.
const stopUnfinished = "unfinished"

type evalFlags struct {
	set     *[]string
	solver  *solverFlags
	backend *backendFlags
}

func evalCommand(c *console) *cobra.Command {
	command := &cobra.Command{
		Use:   "eval RUN",
		Short: "Judge a run's policy on new noise, or on a changed plant",
		Example: `  dpgpd eval runs/first --episodes 1e6
  dpgpd eval runs/first --set param.mass=1.2`,
		Args:              takes("RUN"),
		ValidArgsFunction: completeRun,
	}
	f := &evalFlags{setFlag(command), addSolverFlags(command, "episodes", "seed"), addBackendFlags(command)}
	command.Flags().Lookup("set").Usage = "change param.NAME or bound.CONSTRAINT, as `KEY=VALUE` (repeatable)"
	precision := command.Flags().Lookup("precision")
	precision.Usage, precision.DefValue = precision.Usage+" (default: the run's)", ""
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		r, err := run.Open(args[0])
		if err != nil {
			return err
		}
		result, err := f.evaluate(command.Context(), c, r)
		if err != nil {
			return err
		}
		if *asJSON {
			return c.printJSON(resultJSON{result, r.Dir})
		}
		printVerdict(c, result)
		printNotes(c, result)
		return nil
	}
	return command
}

func (f *evalFlags) evaluate(ctx context.Context, c *console, r *run.Run) (*solver.Result, error) {
	settings, err := f.solver.settings()
	if err != nil {
		return nil, err
	}
	changed, err := r.Source.With(*f.set, nil)
	if err != nil {
		return nil, err
	}
	problem, err := changed.Problem()
	if err != nil {
		return nil, err
	}
	p, err := r.Policy()
	if err != nil {
		return nil, err
	}
	trained, err := r.Result()
	if errors.Is(err, run.ErrUnfinished) {
		c.note("%s has not finished: this is the policy of its last checkpoint", r.Dir)
		trained = &solver.Result{Stop: stopUnfinished}
	} else if errors.Is(err, run.ErrAltered) {
		c.note("%s has changed since the run finished: this judges it as it is now", r.Path(run.PolicyFile))
		trained = &solver.Result{Stop: stopUnfinished}
	} else if err != nil {
		return nil, err
	}
	if r.FileChanged() {
		c.note("%s has changed since the run began; eval uses the run's own copy, which --set can change", r.Source.File)
	}
	if !f.backend.flags.Changed("precision") {
		f.backend.precision = r.Backend.Precision
	}
	spec := model.Of(problem)
	on, err := f.backend.open(c, float64(cmp.Or(settings.Episodes, usualEpisodes))*float64(spec.Horizon)*run.StepCost(spec))
	if err != nil {
		return nil, err
	}
	defer on.Close()
	result, err := solver.Evaluate(ctx, problem, on, p, settings)
	if err != nil {
		return nil, err
	}
	result.Method = r.Settings.Method
	f.addTraining(result, trained)
	return result, nil
}

// addTraining fills in the keys that an evaluation leaves empty.
func (f *evalFlags) addTraining(result, trained *solver.Result) {
	result.Stop, result.Iterations = trained.Stop, trained.Iterations
	for i := range result.Constraints {
		// A multiplier is a fact of the problem that was trained.
		result.Constraints[i].Multiplier = solver.Number(math.NaN())
		if len(*f.set) == 0 && i < len(trained.Constraints) {
			result.Constraints[i].Multiplier = trained.Constraints[i].Multiplier
		}
	}
}

// usualEpisodes is about what the solver takes by default.
const usualEpisodes = 100_000
