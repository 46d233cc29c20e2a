package solver

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/plantlog"
	"github.com/dpgpd/dpgpd/internal/tablekeys"
	"github.com/dpgpd/dpgpd/solver/internal/fit"
)

// Fit estimates the free params and the networks of a problem file that has a [fit] table.
func Fit(ctx context.Context, problem *envs.Problem, on backend.Backend, settings FitSettings) (*FitResult, error) {
	start := time.Now()
	job, err := newFitJob(ctx, problem, on)
	if err != nil {
		return nil, err
	}
	if len(settings.Logs) == 0 {
		return nil, fault.Input("a fit needs a log")
	}
	keys, err := tablekeys.Of(settings.Table)
	if err != nil {
		return nil, err
	}
	job.Seed, job.Progress = settings.Seed, settings.Progress
	if job.Logs, err = parseLogs(settings.Logs, job.Open, settings.Map, keys); err != nil {
		return nil, err
	}
	if job.Validation, err = parseLogs(settings.Validation, job.Open, settings.Map, keys); err != nil {
		return nil, err
	}
	outcome, err := fit.Logs(ctx, job)
	if err != nil {
		return nil, err
	}
	text, spec, err := model.Of(problem).Fit.Close(outcome.Values, outcome.Model)
	if err != nil {
		return nil, err
	}
	r := newFitResult(job, outcome)
	r.Text, r.Fitted, r.Seconds = text, model.Wrap[envs.Problem](spec), time.Since(start).Seconds()
	return r, nil
}

func newFitJob(ctx context.Context, problem *envs.Problem, on backend.Backend) (job fit.Job, err error) {
	if err = checkArguments(problem, on); ctx == nil {
		err = errors.Join(err, errNoContext)
	}
	if err != nil {
		return job, err
	}
	if model.Of(problem).Fit == nil {
		return job, fault.Input(`%s has no [fit] table: add one that names the free params and what the log shows, as in free = ["k"] and measured = { level = "x" }`, problem.Name())
	}
	job.On = on
	job.Open, err = model.Of(problem).Fit.Open()
	return job, err
}

func parseLogs(logs []Log, open *model.Open, rename map[string]string, keys tablekeys.Keys) (all []plantlog.Experiment, err error) {
	for _, log := range logs {
		experiments, err := plantlog.Parse(log.Name, log.Text, fit.Columns(open), rename, keys)
		if err != nil {
			return nil, err
		}
		all = append(all, experiments...)
	}
	return all, nil
}

func numbersOf(values []float64, columns int) Numbers {
	n := Numbers{Columns: columns}
	for _, value := range values {
		n.Elements = append(n.Elements, Number(value))
	}
	return n
}

func newFitResult(job fit.Job, o *fit.Outcome) *FitResult {
	r := &FitResult{
		Format: resultFormat, Problem: job.Name, Backend: job.On.Info().Name, Rows: o.Model.Rows, Params: map[string]FittedParam{},
		Confounded: append([][]string{}, o.Confounded...), Restart: o.Restart, Notes: o.Notes,
	}
	first := 0
	for _, p := range job.Free {
		r.Params[p.Name] = FittedParam{numbersOf(o.Values[first:][:p.Size], p.Columns), numbersOf(o.StdErrs[first:][:p.Size], p.Columns)}
		r.Free, first = append(r.Free, p.Name), first+p.Size
	}
	byName := func(errors []float64) map[string]Misfit {
		misfits := map[string]Misfit{}
		for _, m := range job.Measured {
			misfits[m.Name], errors = Misfit{numbersOf(errors[:m.Size], 0)}, errors[m.Size:]
		}
		return misfits
	}
	if r.Fit = byName(o.FitError); len(job.Validation) > 0 {
		r.Validation = byName(o.UnseenError)
	} else if slices.ContainsFunc(o.UnseenError, func(e float64) bool { return !math.IsNaN(e) }) {
		r.HeldOut = byName(o.UnseenError)
	}
	for _, m := range job.Measured {
		r.Measured = append(r.Measured, m.Name)
	}
	columns := fit.Columns(job.Open)
	for i, e := range slices.Concat(job.Logs, job.Validation) {
		r.Runs = append(r.Runs, FreeRun{
			Name: e.Name, Validation: i >= len(job.Logs), Dt: job.Dt,
			Names: columns.Measured, Measured: e.Measured, Simulated: o.Runs[i], ActionNames: columns.Actions, Actions: e.Actions,
		})
	}
	return r
}
