package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/reproduce"
	"github.com/dpgpd/dpgpd/internal/fault"
)

func reproduceCommand(c *console) *cobra.Command {
	command := &cobra.Command{
		Use:   "reproduce --out DIR",
		Short: "Run the paper's experiments, and write their curves, plots and table",
		Example: `  dpgpd reproduce --out paper-quick --quick
  dpgpd reproduce --out paper --seeds 50`,
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	out := command.Flags().String("out", "", "a new or empty `folder` for the results")
	seeds := command.Flags().Int("seeds", 1, "train `N` seeds of each method, side by side; the paper has 50")
	quick := command.Flags().Bool("quick", false, "run only the first 1% of the simulated experiments, to see that all works")
	backendFlags, asJSON := addBackendFlags(command), jsonFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *out == "" {
			return fault.Input("reproduce needs --out, a new or empty folder for the results")
		}
		plan, err := reproduce.New(*out, *seeds, *quick)
		if err != nil {
			return err
		}
		on, err := backendFlags.open(c, plan.Steps)
		if err != nil {
			return err
		}
		defer on.Close()
		progress := c.progress("iteration", plan.Iterations)
		rows, failure := plan.Run(command.Context(), on, func(done int, what string) { progress.update(done, func() string { return what }) })
		progress.close()
		if len(rows) == 0 {
			return failure
		}
		if *asJSON {
			err = c.printJSON(rows)
		} else {
			c.printTable(reproduce.Table(rows))
		}
		if *quick {
			c.note("a quick run stops long before the paper's did, except on nav-quadratic")
		}
		c.note("the curves, plots and table are in %s", *out)
		return cmp.Or(failure, err)
	}
	return command
}
