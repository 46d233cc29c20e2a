package main

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/sweep"
	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/solver"
)

// The most groups and missing shards that are printed. The files have them all.
const (
	mostPrintedGroups = 100
	mostPrintedGaps   = 50
)

type sweepFlags struct {
	seeds, parallel   int
	sets              []string
	shard, out, board string
	gap               time.Duration
	solver            *solverFlags
	backend           *backendFlags
	asJSON            *bool
}

func sweepCommand(c *console) *cobra.Command {
	command := &cobra.Command{
		Use:   "sweep PROBLEM --out DIR",
		Short: "Train over seeds, params, bounds and settings",
		Long: `Train every combination of the seeds and the values of --set, and write a table and a report.
Run the same command again to finish what is missing, or with more seeds or values to extend it.`,
		Example: `  dpgpd sweep nav-abs --seeds 8 --set bound.speed=-1200,-1000,-800 --out sweeps/nav
  dpgpd sweep nav-abs --seeds 256 --shard 0/4 --out /shared/nav`,
		Args:              takes("PROBLEM"),
		ValidArgsFunction: completeProblem,
	}
	f, flags := &sweepFlags{}, command.Flags()
	flags.IntVar(&f.seeds, "seeds", 0, "train each combination on `N` seeds, counted from --seed (default 1)")
	flags.StringArrayVar(&f.sets, "set", nil, "the values of param.NAME, noise.NAME, bound.CONSTRAINT or solver.SETTING, as `KEY=V1,V2` (repeatable)")
	flags.StringVar(&f.out, "out", "", "the sweep's `folder`")
	flags.StringVar(&f.shard, "shard", "", "train only part `I/N`, counting from 0 or from 1; all parts share --out")
	flags.IntVar(&f.parallel, "parallel", 0, fmt.Sprintf("train `N` points at once (default %d, or 1 under a time limit)", sweep.DefaultParallel))
	gapFlag(command, &f.gap)
	boardFlag(command, &f.board)
	f.solver, f.backend, f.asJSON = addSolverFlags(command), addBackendFlags(command), jsonFlag(command)
	_ = command.MarkFlagDirname("out") // fails only for a flag never added
	command.RunE = func(command *cobra.Command, args []string) error {
		options, err := f.options(flags)
		if err != nil {
			return err
		}
		return f.run(command.Context(), c, args[0], options)
	}
	return command
}

func (f *sweepFlags) options(flags *pflag.FlagSet) (options sweep.Options, err error) {
	options = sweep.Options{Parallel: f.parallel, CheckpointGap: f.gap, TensorBoard: f.board}
	if f.backend.name != "auto" {
		options.BackendChoice = f.backend.name
	}
	switch {
	case f.out == "":
		err = fault.Input("sweep needs a folder: add --out DIR")
	case flags.Changed("seeds") && f.seeds < 1:
		err = fault.Input("--seeds must be 1 or more, not %d", f.seeds)
	case flags.Changed("parallel") && (f.parallel < 1 || f.parallel > sweep.MaxParallel):
		err = fault.Input("--parallel must be from 1 to %d, not %d", sweep.MaxParallel, f.parallel)
	case flags.Changed("shard"):
		options.Shard, err = sweep.ParseShard(f.shard)
	}
	return options, err
}

func (f *sweepFlags) run(ctx context.Context, c *console, problem string, options sweep.Options) (err error) {
	request := sweep.Request{Sets: f.sets, Seeds: f.seeds}
	if request.Settings, err = f.solver.settings(); err != nil {
		return err
	}
	if request.Source, err = problemarg.Find(problem); err != nil {
		return err
	}
	request.Source.Unread = sweep.PredatesNumbers(f.out) // its new points must read the tables as the others did
	steps, variants := request.Size(options.Shard.Count)
	f.backend.variants = variants
	on, err := f.backend.open(c, steps)
	if err != nil {
		return err
	}
	defer on.Close()
	defer f.backend.keepToThreads()()
	plan, err := sweep.NewPlan(ctx, request, on)
	if err != nil {
		return err
	}
	tally, err := trainSweep(ctx, c, plan, f.out, options)
	if err != nil {
		return err
	}
	summary, err := sweep.Publish(ctx, f.out)
	if err != nil {
		return err
	}
	if err := printSweep(c, summary, *f.asJSON, sweepFiles(f.out)...); err != nil {
		return err
	}
	if tally.Failed > 0 {
		return fmt.Errorf("%d of %d points failed; the same command tries them again, from the start if you delete their folders", tally.Failed, tally.Points)
	}
	return nil
}

func trainSweep(ctx context.Context, c *console, plan *sweep.Plan, dir string, options sweep.Options) (sweep.Tally, error) {
	var bar *progress
	options.Began = func(points int) { bar = c.progress("points", points) }
	options.Note = func(note string) { bar.note("%s", note) }
	options.Progress = func(t sweep.Tally) {
		bar.update(t.Finished+t.Failed, func() string { return fmt.Sprintf("%d iterations", t.Iterations) })
	}
	tally, err := plan.Train(ctx, dir, options)
	if bar == nil {
		return tally, err
	}
	if bar.close(); err != nil {
		c.note("%d of %d points have finished; the same command goes on from the checkpoints", tally.Finished, tally.Points)
	}
	return tally, err
}

func sweepFiles(dir string) []string {
	return []string{filepath.Join(dir, sweep.TableFile), filepath.Join(dir, sweep.ReportFile)}
}

// reportSweep merges a sweep's shards into its own files or, given out, into that page alone.
func reportSweep(ctx context.Context, c *console, dir, out string, guard *outputs, asJSON bool) error {
	if out == "" {
		summary, err := sweep.Publish(ctx, dir)
		if err != nil {
			return err
		}
		return printSweep(c, summary, asJSON, sweepFiles(dir)...)
	}
	summary, err := sweep.Read(dir)
	if err != nil {
		return err
	}
	guard.inputs = append(guard.inputs, filepath.Join(dir, sweep.RecordFile))
	if err := guard.check("--out", out, aPage, dir); err != nil {
		return err
	}
	if err := atomicfile.Write(out, summary.WritePage); err != nil {
		return err
	}
	return printSweep(c, summary, asJSON, out)
}

// printSweep names the missing shards, and prints the spread over seeds and the files written.
func printSweep(c *console, s *sweep.Summary, asJSON bool, files ...string) error {
	gaps := s.Gaps()
	for _, gap := range gaps[:min(len(gaps), mostPrintedGaps)] {
		c.note("%s", gap)
	}
	if len(gaps) > mostPrintedGaps {
		c.note("so are %d more shards, which --json lists", len(gaps)-mostPrintedGaps)
	}
	if asJSON {
		return c.printJSON(s)
	}
	finished, feasible := 0, 0
	for _, g := range s.Groups {
		finished, feasible = finished+g.Finished, feasible+g.Feasible
	}
	c.print("%s: %d of %d points finished, %d feasible", s.Problem, finished, len(s.Points), feasible)
	if len(s.Groups) <= mostPrintedGroups {
		c.printTable(groupRows(s))
	}
	for _, file := range files {
		c.print("wrote %s", file)
	}
	return nil
}

func groupRows(s *sweep.Summary) [][]string {
	spell := func(x solver.Number, digits int) string {
		if math.IsNaN(float64(x)) {
			return "-"
		}
		return fmt.Sprintf("%.*g", digits, x)
	}
	rows, varied := make([][]string, 1+len(s.Groups)), s.Varied()
	for _, axis := range varied {
		rows[0] = append(rows[0], axis.Key)
	}
	rows[0] = append(rows[0], "finished", "feasible", "objective", "sd", "min", "max")
	for i, g := range s.Groups {
		var row []string
		for _, axis := range varied {
			row = append(row, g.Set[axis.Key])
		}
		o := g.Objective
		rows[1+i] = append(row, fmt.Sprintf("%d/%d", g.Finished, len(s.Seeds)), fmt.Sprint(g.Feasible), spell(o.Mean, 6), spell(o.SD, 2), spell(o.Min, 6), spell(o.Max, 6))
	}
	return rows
}
