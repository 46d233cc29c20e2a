// Package reproduce runs the experiments of Rozada, Ding, Marques and Ribeiro (AAAI 2025), and
// writes their curves and a table.
package reproduce

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// MaxSeeds bounds the trainings that run at once. The paper has 50.
const MaxSeeds = 1000

// quickShare is the part of the simulated iterations that a quick run takes.
const quickShare = 100

// entry is one method on one problem, at the problem's own settings.
type entry struct {
	method, label string
	// paper is the objective where the paper's curve ends, read off its figure.
	paper float64
}

var experiments = []struct {
	problem string
	entries []entry
}{
	{"nav-quadratic", []entry{{"exact", "D-PGPD", -596}, {"approx", "AD-PGPD", -596}}},
	{"burgers", []entry{{"sampled", "AD-PGPD", -23}, {"pgdual", "PGDual", -23}}},
	{"nav-abs", []entry{{"sampled", "AD-PGPD", -7230}, {"pgdual", "PGDual", -7200}}},
	{"nav-zone", []entry{{"sampled", "AD-PGPD", -60000}, {"pgdual", "PGDual", -63000}}},
}

// Plan is the work of one reproduction.
type Plan struct {
	dir      string
	seeds    int
	problems []problemPlan
	// Iterations counts those of all the methods and seeds, and Steps about how many they simulate.
	Iterations int
	Steps      float64
}

type problemPlan struct {
	*envs.Problem
	jobs []job
}

type job struct {
	entry
	settings solver.Settings
}

// New checks the request, and changes nothing. dir must be new or empty.
func New(dir string, seeds int, quick bool) (*Plan, error) {
	if seeds < 1 || seeds > MaxSeeds {
		return nil, fault.Input("the number of seeds must be from 1 to %d, not %d", MaxSeeds, seeds)
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 {
		return nil, fault.Input("%s is not empty: the results need a new or empty folder", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Input("cannot use %s as a folder: %w", dir, errors.Unwrap(err))
	}
	plan := &Plan{dir: dir, seeds: seeds}
	for _, experiment := range experiments {
		problem, err := envs.BuiltIn(experiment.problem)
		if err != nil {
			return nil, err
		}
		p := problemPlan{Problem: problem}
		for _, e := range experiment.entries {
			j, err := newJob(model.Of(problem), e, quick)
			if err != nil {
				return nil, err
			}
			p.jobs = append(p.jobs, j)
			plan.Iterations += seeds * j.settings.Iterations
			plan.Steps += float64(seeds*j.settings.Iterations) * float64(j.settings.Rollouts*model.Of(problem).Horizon)
		}
		plan.problems = append(plan.problems, p)
	}
	return plan, nil
}

func newJob(spec *model.Spec, e entry, quick bool) (job, error) {
	j := job{e, solver.Settings{Method: e.method}}
	for key, value := range spec.Suggested(e.method) {
		if err := j.settings.Set(key, value); err != nil {
			return j, err
		}
	}
	if quick && j.settings.Rollouts > 0 {
		j.settings.Iterations, j.settings.Episodes = j.settings.Iterations/quickShare, 4096
	}
	return j, nil
}

// Watcher is told how many iterations are done, and what is running. Several goroutines may call it.
type Watcher func(done int, what string)

// Run trains everything and returns the table's rows. It writes each problem's files as soon as
// they are known. A seed that fails is left out of them: Run goes on, and returns its error at the end.
func (p *Plan) Run(ctx context.Context, on backend.Backend, watch Watcher) (rows []Row, failures error) {
	if err := os.MkdirAll(p.dir, 0o777); err != nil {
		return nil, fault.Input("cannot make the folder %s: %w", p.dir, errors.Unwrap(err))
	}
	counter := &counter{watch: watch}
	for _, problem := range p.problems {
		var curves []curve
		for _, j := range problem.jobs {
			counter.what = fmt.Sprintf("%s on %s", j.label, problem.Name())
			trainings, err := trainSeeds(ctx, problem.Problem, on, j.settings, p.seeds, counter)
			if ctx.Err() != nil {
				return rows, ctx.Err()
			}
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", counter.what, err))
			}
			if len(trainings) > 0 {
				curves, rows = append(curves, newCurve(j.entry, trainings)), append(rows, newRow(j.entry, trainings))
			}
		}
		if err := p.write(problem.Problem, curves, rows); err != nil {
			return rows, errors.Join(failures, err)
		}
	}
	return rows, failures
}

// Row is where one method ended on one problem.
type Row struct {
	Problem    string `json:"problem"`
	Method     string `json:"method"`
	Label      string `json:"label"` // the paper's name for the method
	Seeds      int    `json:"seeds"`
	Iterations int    `json:"iterations"`
	// Objective and Constraint are the last policies' values, on noise that training never saw.
	Objective  Spread  `json:"objective"`
	Constraint Spread  `json:"constraint"`
	Bound      float64 `json:"at_least"`
	Paper      float64 `json:"paper_objective"`
	// Circling counts the seeds whose iterates were still circling.
	Circling int   `json:"circling"`
	EnvSteps int64 `json:"env_steps"`
}

func newRow(e entry, trainings []training) Row {
	first := trainings[0].result
	row := Row{
		Problem: first.Problem, Method: e.method, Label: e.label, Seeds: len(trainings), Bound: *first.Constraints[0].AtLeast, Paper: e.paper,
		Objective:  spreadOf(trainings, func(t training) float64 { return float64(t.result.Objective.Mean) }),
		Constraint: spreadOf(trainings, func(t training) float64 { return float64(t.result.Constraints[0].Mean) }),
	}
	for _, t := range trainings {
		row.Iterations, row.EnvSteps = max(row.Iterations, t.result.Iterations), row.EnvSteps+t.result.EnvSteps
		if t.result.Stop == "circling" {
			row.Circling++
		}
	}
	return row
}

// Table lays rows out for people, under a header.
func Table(rows []Row) [][]string {
	table := [][]string{{"problem", "method", "seeds", "iterations", "objective", "paper", "difference", "constraint", "bound", "circling"}}
	for _, r := range rows {
		table = append(table, []string{
			r.Problem, r.Label, fmt.Sprint(r.Seeds), fmt.Sprint(r.Iterations), r.Objective.String(), fmt.Sprint(r.Paper),
			fmt.Sprintf("%+.1f%%", 100*(r.Objective.Mean-r.Paper)/math.Abs(r.Paper)), r.Constraint.String(), fmt.Sprint(r.Bound), fmt.Sprint(r.Circling),
		})
	}
	return table
}
