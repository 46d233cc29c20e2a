package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/report"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/sweep"
	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/fault"
)

func reportCommand(c *console) *cobra.Command {
	command := &cobra.Command{
		Use:   "report RUN...",
		Short: "Write a run, a comparison of several, or a sweep's merged shards as one HTML page",
		Example: `  dpgpd report runs/first
  dpgpd report runs/first runs/second --out both.html
  dpgpd report sweeps/nav`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("report needs a RUN")
			}
			return nil
		},
		ValidArgsFunction: completeRun,
	}
	out := command.Flags().String("out", "", "the `file` to write (default: report.html, in the run's folder or, for several runs, here)")
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if *out == standardOutput {
			return fault.Input("report writes to a file: name one with --out")
		}
		if i := slices.IndexFunc(args, sweep.IsIn); i >= 0 && len(args) > 1 {
			return fault.Input("%s is a sweep, which is reported alone; its runs are in %s", args[i], filepath.Join(args[i], sweep.PointsFolder))
		} else if i >= 0 {
			return reportSweep(command.Context(), c, args[0], *out, *asJSON)
		}
		return reportRuns(command.Context(), c, args, *out, *asJSON)
	}
	return command
}

func reportRuns(ctx context.Context, c *console, dirs []string, out string, asJSON bool) error {
	pages := make([]report.Run, len(dirs))
	var sources []string
	for i, dir := range dirs {
		r, err := run.Open(dir)
		if err != nil {
			return err
		}
		if pages[i], err = r.Report(); err != nil {
			return err
		}
		sources = append(sources, r.Files()...)
	}
	if len(dirs) == 1 {
		out = cmp.Or(out, filepath.Join(dirs[0], run.ReportFile))
	}
	out = cmp.Or(out, run.ReportFile)
	if err := checkOut(out, sources); err != nil {
		return err
	}
	if err := atomicfile.Write(out, func(w io.Writer) error { return report.Write(ctx, w, pages...) }); err != nil {
		return err
	}
	if asJSON {
		return c.printJSON(map[string]any{"report": out, "runs": dirs})
	}
	c.print("wrote %s", out)
	return nil
}
