package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
)

// unfinishedJSON is what show prints for a run that has no verdict yet.
type unfinishedJSON struct {
	Status  string `json:"status"`
	Run     string `json:"run"`
	Summary string `json:"summary"`
}

func showCommand(c *console) *cobra.Command {
	command := &cobra.Command{
		Use:               "show RUN",
		Short:             "Print a run's result again, and change nothing",
		Example:           "  dpgpd show runs/first",
		Args:              takes("RUN"),
		ValidArgsFunction: completeRun,
	}
	asJSON := jsonFlag(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		r, err := run.Open(args[0])
		if err != nil {
			return err
		}
		result, err := r.Result()
		switch {
		case err == nil:
			return showTraining(c, result, r, *asJSON)
		case !errors.Is(err, run.ErrUnfinished):
			return err
		case *asJSON:
			return c.printJSON(unfinishedJSON{stopUnfinished, r.Dir, err.Error()})
		}
		c.print("%v", err)
		return nil
	}
	return command
}
