package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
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
	asJSON, guard := jsonFlag(command), addOutputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if *out == standardOutput {
			return fault.Input("report writes to a file: name one with --out")
		}
		if i := slices.IndexFunc(args, sweep.IsIn); i >= 0 && len(args) > 1 {
			return fault.Input("%s is a sweep, which is reported alone; its runs are in %s", args[i], filepath.Join(args[i], sweep.PointsFolder))
		} else if i >= 0 {
			return reportSweep(command.Context(), c, args[0], *out, guard, *asJSON)
		}
		return reportRuns(command.Context(), c, args, *out, guard, *asJSON)
	}
	return command
}

func reportRuns(ctx context.Context, c *console, dirs []string, out string, guard *outputs, asJSON bool) error {
	own := ""
	if len(dirs) == 1 {
		own = dirs[0]
	}
	write, err := pageOf(ctx, c, dirs, guard)
	if out = cmp.Or(out, filepath.Join(own, run.ReportFile)); err == nil {
		err = guard.check("--out", out, aPage, own)
	}
	if err == nil {
		err = atomicfile.Write(out, write)
	}
	if err != nil {
		return err
	}
	if asJSON {
		return c.printJSON(map[string]any{"report": out, "runs": dirs})
	}
	c.print("wrote %s", out)
	return nil
}

// pageOf reads the runs. One whose table is now found ambiguous has only the page that it was stored with.
func pageOf(ctx context.Context, c *console, dirs []string, guard *outputs) (write func(io.Writer) error, _ error) {
	pages := make([]report.Run, len(dirs))
	for i, dir := range dirs {
		r, err := run.Open(dir)
		if err != nil {
			return nil, err
		}
		guard.inputs = append(guard.inputs, r.Files()...)
		if _, err := r.Problem(); err != nil && r.Source.Unread && len(dirs) == 1 {
			if stored, noPage := os.ReadFile(r.Path(run.ReportFile)); noPage == nil {
				c.note("warning: this is the page that the run was stored with: %v", err)
				return func(w io.Writer) error { _, err := w.Write(stored); return err }, nil
			}
		}
		if pages[i], err = r.Report(); err != nil {
			return nil, err
		}
	}
	return func(w io.Writer) error { return report.Write(ctx, w, pages...) }, nil
}
