package main

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/episodes"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/simulator"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/tablekeys"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// usualEpisodes is about what the solver takes by default.
const usualEpisodes = 100_000

type evalFlags struct {
	*subjectFlags
	solver                  *solverFlags
	backend                 *backendFlags
	asJSON                  *bool
	simulator, from         string
	saveEpisodes, saveSteps string
	everyEpisode            bool
	keys                    tablekeys.Keys // of the table from
	patience                time.Duration
	outputs                 *outputs
}

func evalCommand(c *console) *cobra.Command {
	command := &cobra.Command{
		Use:   "eval {RUN | PROBLEM}",
		Short: "Judge a policy on new noise, on a changed plant, or on your own simulator",
		Long: `Judge a run's policy, a problem's base law, or with --policy any policy that fits the problem.
The episodes come from the model, from a simulator, or from a table.`,
		Example: `  dpgpd eval runs/first --episodes 1e6
  dpgpd eval runs/first --set param.mass=1.2 --save-steps steps.csv
  dpgpd eval heavier.toml --policy runs/first
  dpgpd eval runs/first --simulator 'python plant.py'`,
		Args: takes("RUN or a PROBLEM"),
	}
	f := &evalFlags{subjectFlags: addSubjectFlags(command), solver: addSolverFlags(command, "episodes", "seed"), backend: addBackendFlags(command), asJSON: jsonFlag(command)}
	command.Flags().Lookup("precision").Usage = "the rollouts' floating-point type: f32 or f64 (default f64)"
	textFlag(command, &f.simulator, "simulator", "judge on the episodes that this shell `command` prints")
	textFlag(command, &f.from, "from", "judge on the episodes in this CSV `file`")
	textFlag(command, &f.saveEpisodes, "save-episodes", "write each episode's values and draws to this CSV `file`")
	textFlag(command, &f.saveSteps, "save-steps", "write every step of a few typical and worst episodes to this CSV `file`")
	command.Flags().BoolVar(&f.everyEpisode, "every-episode", false, "make --save-steps write all the --episodes")
	tableFlags(command, f.keys.Set, map[string]string{
		"columns": "the `names` or places of --from's columns for the objective and each constraint",
		"decimal": "the decimal `mark` of --from: . or ,",
		"skip":    "leave out `N` lines at the top of --from, or with [N,M] the lines of those numbers",
		"missing": "the `value` that stands for a missing one in --from, or none if -999 and the like are numbers",
	})
	patienceFlag(command, &f.patience, "none")
	f.outputs = addOutputFlag(command)
	command.MarkFlagsMutuallyExclusive("simulator", "from", "save-steps")
	command.MarkFlagsMutuallyExclusive("from", "episodes")
	command.RunE = func(command *cobra.Command, args []string) error {
		if i := slices.IndexFunc(tablekeys.Names, command.Flags().Changed); i >= 0 && f.from == "" {
			return fault.Input("--%s goes with --from; for a table of the problem, write --set data.NAME.%[1]s=VALUE", tablekeys.Names[i])
		}
		if f.everyEpisode && (f.saveSteps == "" || !command.Flags().Changed("episodes")) {
			return fault.Input("--every-episode needs --save-steps and --episodes")
		}
		return f.run(command.Context(), c, args[0])
	}
	return command
}

func (f *evalFlags) run(ctx context.Context, c *console, arg string) error {
	settings, err := f.solver.settings()
	if err != nil {
		return err
	}
	s, err := f.subject(c, arg)
	if err != nil {
		return err
	}
	if err := f.checkOutputs(s); err != nil {
		return err
	}
	spec := f.judged(s.problem)
	tally := episodes.NewTally(spec)
	draws, err := f.draws(spec, settings)
	if err != nil {
		return err
	}
	var result *solver.Result
	judge := func(w io.Writer) (err error) {
		table, spell, number := csv.NewWriter(w), episodes.FirstCells, 0
		_ = table.Write(append(episodes.Columns(spec), draws.Columns...)) // the table keeps its first error
		result, err = f.evaluate(ctx, c, s.problem, s.policy, settings, func(episode []float64) error {
			if f.saveEpisodes == "" {
				return tally.Add(episode)
			}
			cells := spell(slices.Concat(episode, draws.Of(number)))
			spell, number = episodes.Cells, number+1
			return errors.Join(tally.Add(episode), table.Write(cells))
		})
		table.Flush()
		return cmp.Or(err, table.Error())
	}
	if f.saveEpisodes == "" {
		err = judge(io.Discard)
	} else {
		err = atomicfile.Write(f.saveEpisodes, judge)
	}
	if err == nil && f.saveSteps != "" {
		err = atomicfile.Write(f.saveSteps, func(w io.Writer) error {
			replay, err := episodes.NewReplay(spec, feedback.Of(s.policy), result.Seed)
			if err != nil {
				return err
			}
			if f.everyEpisode {
				return replay.WriteSteps(ctx, w, episodes.All(result.Episodes))
			}
			return replay.WriteSteps(ctx, w, tally.Picks())
		})
	}
	if err != nil {
		return err
	}
	s.addTraining(result, len(*f.set) == 0 && !f.outside())
	spreads := tally.Spreads()
	return c.printResult(*f.asJSON, func(c *console) {
		printVerdict(c, result)
		printSpread(c, result, spreads)
		printNotes(c, result.Notes)
	}, func(summary string) any { return resultJSON{result, s.dir(), spreads, summary} })
}

// draws are those that --save-episodes shows. Only the model's episodes have any that are known.
func (f *evalFlags) draws(spec *model.Spec, settings solver.Settings) (episodes.Draws, error) {
	if f.saveEpisodes == "" || f.outside() {
		return episodes.Draws{}, nil
	}
	return episodes.NewDraws(spec, *cmp.Or(settings.Seed, new(uint64)))
}

func (f *evalFlags) outside() bool { return f.simulator != "" || f.from != "" }

// judged is the problem as the judge of its episodes knows it.
func (f *evalFlags) judged(problem *envs.Problem) *model.Spec {
	if f.outside() {
		return model.Of(problem).Stated()
	}
	return model.Of(problem)
}

func (f *evalFlags) checkOutputs(s *subject) error {
	if f.saveEpisodes != "" && f.saveSteps != "" && resolved(f.saveEpisodes) == resolved(f.saveSteps) {
		return fault.Input("--save-episodes and --save-steps need a file each")
	}
	f.outputs.inputs = append(s.files, f.from, f.policy)
	var errs []error
	for _, out := range [][2]string{{"--save-episodes", f.saveEpisodes}, {"--save-steps", f.saveSteps}} {
		if out[1] != "" {
			errs = append(errs, f.outputs.check(out[0], out[1], aTable, ""))
		}
	}
	return errors.Join(errs...)
}

// evaluate shows each episode of the verdict to a function. A verdict from outside has the model's beside it,
// unless no action has any effect on the model, which then says nothing about a policy.
func (f *evalFlags) evaluate(ctx context.Context, c *console, problem *envs.Problem, p *policy.Policy, settings solver.Settings, each func([]float64) error) (*solver.Result, error) {
	spec, outside := f.judged(problem), f.outside()
	if outside && !slices.Contains(model.Of(problem).ActionsRead(), true) {
		return f.evaluateOutside(ctx, c, problem, p, settings, each)
	}
	onModel, watch := settings, each
	if outside {
		onModel.Episodes, watch = 0, nil
	}
	on, err := f.backend.open(c, float64(cmp.Or(onModel.Episodes, usualEpisodes))*float64(spec.Horizon)*run.StepCost(spec))
	if err != nil {
		return nil, err
	}
	defer on.Close()
	modelled, err := solver.EvaluateEach(ctx, problem, on, p, onModel, watch)
	if err != nil || !outside {
		return modelled, err
	}
	result, err := f.evaluateOutside(ctx, c, problem, p, settings, each)
	if err != nil {
		return nil, err
	}
	result.Model, result.Backend, result.Device, result.Precision = modelled.VerdictBeside(result), modelled.Backend, modelled.Device, modelled.Precision
	return result, nil
}

func (f *evalFlags) evaluateOutside(ctx context.Context, c *console, problem *envs.Problem, p *policy.Policy, settings solver.Settings, each func([]float64) error) (result *solver.Result, err error) {
	spec := f.judged(problem)
	var rows [][]float64
	if f.from != "" {
		if rows, err = simulator.ReadFile(f.from, f.keys, spec); err == nil {
			result, err = solver.EvaluateTable(problem, rows)
		} else if strings.Contains(err.Error(), "state ") {
			err = fmt.Errorf("%w\nWith --from, each key is a flag: --columns, --decimal, --skip or --missing", err)
		}
	} else {
		result, err = solver.Simulator(func(ctx context.Context, p *policy.Policy, count int, seed int32) ([][]float64, error) {
			c.note("running %s on the simulator", counted(int64(count), "episode"))
			some, err := simulator.Command{Line: f.simulator, Patience: f.patience, Stderr: c}.For(spec)(ctx, p, count, seed)
			rows = append(rows, spec.SignalsOf(some)...)
			return some, err
		}).Evaluate(ctx, problem, p, settings)
	}
	for _, row := range rows {
		err = cmp.Or(err, each(row))
	}
	return result, err
}

// printSpread shows what the means hide.
func printSpread(c *console, result *solver.Result, spreads []episodes.Spread) {
	if result.Episodes > 1 {
		rows := [][]string{episodes.SpreadHeader(len(result.Constraints))}
		for _, spread := range spreads {
			row := []string{spread.Name}
			for _, value := range spread.Quantiles() {
				if row = append(row, significant(float64(value), 4)); math.IsNaN(float64(value)) || math.IsInf(float64(value), 0) {
					row[len(row)-1] = "-"
				}
			}
			if row = append(row, ""); spread.PastBound != nil {
				row[len(row)-1] = percent(*spread.PastBound) + "%"
			}
			rows = append(rows, row[:len(rows[0])])
		}
		c.print("")
		c.printTable(rows)
	}
	const mostShown = 12
	rows := [][]string{{"share of steps", "at its min", "at its max"}}
	for _, use := range result.Actions {
		if use.AtMin+use.AtMax > 0 && len(rows) <= mostShown {
			rows = append(rows, []string{use.Name, fmt.Sprintf("%.1f%%", 100*use.AtMin), fmt.Sprintf("%.1f%%", 100*use.AtMax)})
		}
	}
	if len(rows) > 1 {
		c.print("")
		c.printTable(rows)
	}
}
