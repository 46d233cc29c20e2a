package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/measure"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// benchFlags span a grid. An empty list takes its default.
type benchFlags struct {
	backends, precisions, stages []string
	batches, threads             []int
	full                         bool
	plot                         string
	time                         time.Duration
	policy                       measure.Policy
	outputs                      *outputs
}

func benchCommand(c *console) *cobra.Command {
	command := &cobra.Command{
		Use:   "bench [PROBLEM]",
		Short: "Measure how fast each backend runs a problem",
		Long: `Measure how fast each backend runs a problem, by default nav-abs and burgers.
Each row is checked against the oracle before it is timed. Flags take lists, such as --threads 1,2.`,
		Example: `  dpgpd bench nav-abs --batch 65536 --threads 1
  dpgpd bench plant.toml --stage gradient --features neural --hidden 32,32 --batch 128
  dpgpd bench plant.toml --full --plot speed.svg`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeProblem,
	}
	f := benchFlags{outputs: addOutputFlag(command)}
	flags := command.Flags()
	flags.IntSliceVar(&f.batches, "batch", nil, "episodes per run (default 65536, or fewer where a run would take over a second)")
	flags.StringSliceVar(&f.backends, "backend", nil, "auto, cpu, cpu:PATH, cuda, cuda:N or tape (default: all that work; with --batch, not tape)")
	flags.StringSliceVar(&f.precisions, "precision", nil, "f32 (the default) or f64")
	flags.IntSliceVar(&f.threads, "threads", nil, "CPU threads (default: all)")
	flags.StringSliceVar(&f.stages, "stage", nil, "rollouts (the default), features, critic, iteration or gradient")
	flags.StringVar(&f.policy.Features, "features", "", "the policy's `kind` of features (default: the problem's)")
	flags.Func("hidden", "the `widths` of its hidden layers, as in 32,32, or 0 for none (default: the problem's)", func(text string) (err error) {
		f.policy.Hidden, err = model.ParseHidden(text)
		return err
	})
	memory := flags.Int("memory", 0, "the numbers that it remembers (default: the problem's)")
	flags.BoolVar(&f.full, "full", false, "default to every stage but gradient, both precisions, 1 to all threads and batches up to 4 million")
	flags.StringVar(&f.plot, "plot", "", "draw throughput against batch in this .svg, .png or .pdf `file`")
	flags.DurationVar(&f.time, "time", 500*time.Millisecond, "the least time to spend on each row")
	asJSON, assignments := jsonFlag(command), setFlag(command)
	completeFlag(command, "backend", "auto", "cpu", "cuda", "tape")
	completeFlag(command, "precision", "f32", "f64")
	completeFlag(command, "stage", measure.Stages...)
	completeFlag(command, "features", model.FeatureKinds...)
	command.RunE = func(command *cobra.Command, args []string) error {
		if flags.Changed("memory") {
			f.policy.Memory = memory
		}
		if err := f.check(); err != nil {
			return err
		}
		problems, err := benchProblems(args, *assignments)
		if err != nil {
			return err
		}
		rows, err := f.run(command.Context(), c, problems)
		if len(rows) == 0 {
			return err
		}
		// The rows measured before a failure or an interrupt are still shown.
		return errors.Join(err, f.draw(rows), printBenchRows(c, rows, *asJSON))
	}
	return command
}

func benchProblems(names, assignments []string) (problems []*envs.Problem, err error) {
	if len(names) == 0 {
		names = []string{"nav-abs", "burgers"}
	}
	for _, name := range names {
		from, err := problemarg.Find(name)
		if err == nil {
			from, err = from.With(assignments, nil)
		}
		if err != nil {
			return nil, err
		}
		problem, err := from.Problem()
		if err != nil {
			return nil, err
		}
		problems = append(problems, problem)
	}
	return problems, nil
}

func (f *benchFlags) plotFormat() string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(f.plot), "."))
}

func (f *benchFlags) check() error {
	for _, batch := range f.batches {
		if batch < 1 || batch > engine.MaxLanes {
			return fault.Input("--batch must be from 1 to %d, not %d", engine.MaxLanes, batch)
		}
	}
	for _, stage := range f.stages {
		if !slices.Contains(measure.Stages, stage) {
			return fault.Unknown("stage", stage, measure.Stages)
		}
	}
	switch {
	case len(f.threads) > 0 && slices.Min(f.threads) < 1:
		return fault.Input("--threads must be 1 or more, not %d", slices.Min(f.threads))
	case f.time <= 0:
		return fault.Input("--time must be above 0, not %v", f.time)
	case f.plot != "" && !slices.Contains(measure.PlotFormats, f.plotFormat()):
		return fault.Unknown("extension for --plot", f.plotFormat(), measure.PlotFormats)
	}
	if f.plot == "" {
		return nil
	}
	return f.outputs.check("--plot", f.plot, aPlot, "")
}

// orDefault is the list that was given, or else all under --full and the first of all otherwise.
func orDefault[T any](f *benchFlags, given, all []T) []T {
	switch {
	case len(given) > 0:
		return given
	case f.full:
		return all
	default:
		return all[:1]
	}
}

// open opens each distinct backend of the grid. It returns those that it opened even on an error.
func (f *benchFlags) open(c *console) (opened []backend.Backend, err error) {
	names, threads := f.backends, []int{runtime.GOMAXPROCS(0)}
	if len(names) == 0 {
		names = []string{"cpu", "cuda"}
		if len(f.batches) == 0 { // tape could take hours over a batch that suits the others
			names = append(names, "tape")
		}
	}
	for n := 1; n < threads[0]; n *= 2 {
		threads = append(threads, n)
	}
	for _, name := range names {
		counts := orDefault(f, f.threads, threads)
		for _, precision := range orDefault(f, f.precisions, []string{"f32", "f64"}) {
			for _, count := range counts {
				on, err := backend.Open(name, backend.Options{Precision: precision, Threads: count})
				if len(f.backends) == 0 && errors.Is(err, backend.ErrUnavailable) {
					break
				} else if err != nil {
					return opened, err
				}
				if name == "auto" {
					c.note("backend: %s (%s)", on.Info().Name, on.Info().Device)
				}
				if opened = append(opened, on); on.Info().Name != "cpu" {
					break // only the CPU has threads to vary
				}
			}
		}
	}
	return opened, nil
}

// series sets the batches: those given, a ladder for a plot or the full grid, or else one that is quick.
func (f *benchFlags) series() measure.Series {
	switch {
	case len(f.batches) > 0:
		return measure.Series{Time: f.time, Batches: slices.Sorted(slices.Values(f.batches))}
	case f.full || f.plot != "":
		return measure.Series{Time: f.time, Batches: measure.Ladder(1 << 22), Patience: 10 * time.Second}
	default:
		return measure.Series{Time: f.time, Batches: measure.Ladder(1 << 16), Patience: time.Second, LastOnly: true}
	}
}

func (f *benchFlags) run(ctx context.Context, c *console, problems []*envs.Problem) (rows []measure.Row, err error) {
	backends, err := f.open(c)
	for _, on := range backends {
		defer on.Close()
	}
	if err != nil {
		return nil, err
	}
	wanted, s := orDefault(f, f.stages, measure.GridStages), f.series()
	s.Policy = f.policy
	stages := slices.DeleteFunc(slices.Clone(measure.Stages), func(stage string) bool { return !slices.Contains(wanted, stage) })
	bar, done := c.progress("benchmark", len(stages)*len(problems)*len(backends)), 0
	defer bar.close()
	for _, s.Stage = range stages {
		for _, s.Problem = range problems {
			for _, s.Backend = range backends {
				err := s.Run(ctx, func(row measure.Row) { rows = append(rows, row) })
				if len(f.stages) == 0 && s.Stage != measure.Rollouts && errors.Is(err, fault.ErrInput) {
					bar.note("skipped %v", err)
				} else if err != nil {
					return rows, err
				}
				done++
				bar.update(done, nil)
			}
		}
	}
	return rows, nil
}

func (f *benchFlags) draw(rows []measure.Row) error {
	if f.plot == "" {
		return nil
	}
	return atomicfile.Write(f.plot, func(w io.Writer) error { return measure.Plot(w, f.plotFormat(), rows) })
}

func printBenchRows(c *console, rows []measure.Row, asJSON bool) error {
	if asJSON {
		return c.printJSON(rows)
	}
	table := [][]string{{"problem", "stage", "backend", "precision", "threads", "batch", "M steps/s", "spread", "compile", "means"}}
	for _, r := range rows {
		compile := "-"
		if r.CompileSeconds > 0 {
			compile = fmt.Sprintf("%.0f ms", 1e3*r.CompileSeconds)
		}
		table = append(table, []string{
			r.Problem, r.Stage, r.Backend + " (" + r.Device + ")", r.Precision, strconv.Itoa(r.Threads), strconv.Itoa(r.Batch),
			fmt.Sprintf("%.4g", r.StepsPerSecond/1e6), fmt.Sprintf("%.1f%%", 100*r.Spread), compile, strings.Trim(fmt.Sprintf("%.6g", r.Means), "[]"),
		})
	}
	if slices.ContainsFunc(rows, func(r measure.Row) bool { return r.PeakShare > 0 }) {
		table[0] = append(table[0], "of peak")
		for i, r := range rows {
			share := "-"
			if r.PeakShare > 0 {
				share = fmt.Sprintf("%.0f%%", 100*r.PeakShare)
			}
			table[i+1] = append(table[i+1], share)
		}
	}
	c.printTable(table)
	return nil
}
