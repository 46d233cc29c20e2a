package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/report"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/solver"
)

// reviewSteps is about what a review simulates, in steps of a small problem.
const reviewSteps = 3e8

// reviewJSON is what review prints.
type reviewJSON struct {
	*solver.Margins
	Run     string `json:"run"`
	Summary string `json:"summary"`
}

func reviewCommand(c *console) *cobra.Command {
	command := &cobra.Command{
		Use:   "review {RUN | PROBLEM}",
		Short: "Find how much the real plant may differ before a budget breaks",
		Long: `Find the margins of a run's policy, of a problem's base law, or with --policy of any policy that fits the problem:
noise and bias on each input, gain and delay on each action, and each param and per-episode noise.
With no budgets, a margin is where the objective worsens by a tenth. A run's report then shows them.`,
		Example: `  dpgpd review runs/first
  dpgpd review plant.toml --set param.mass=1.2 --json`,
		Args: takes("RUN or a PROBLEM"),
	}
	of, given, where, asJSON := addSubjectFlags(command), addSolverFlags(command, "episodes", "seed"), addBackendFlags(command), jsonFlag(command)
	command.Flags().Lookup("episodes").Usage = "the episodes of each case (default: what takes a few seconds in all, or what a rare chance needs)"
	command.RunE = func(command *cobra.Command, args []string) error {
		settings, err := given.settings()
		if err != nil {
			return err
		}
		s, err := of.subject(c, args[0])
		if err != nil {
			return err
		}
		on, err := where.open(c, reviewSteps)
		if err != nil {
			return err
		}
		defer on.Close()
		judged, asTrained := &s.trained, len(*of.set) == 0 && s.trained.Status != ""
		if judged.Policy = s.policy; !asTrained {
			if judged, err = solver.Evaluate(command.Context(), s.problem, on, s.policy, solver.Settings{Seed: settings.Seed}); err != nil {
				return err
			}
		}
		margins, err := solver.Review(command.Context(), s.problem, on, judged, settings)
		if err != nil {
			return err
		}
		page := ""
		if asTrained {
			page = saveReview(command.Context(), c, s.run, margins)
		}
		return c.printResult(*asJSON, func(c *console) { printReview(c, margins, page) }, func(summary string) any { return reviewJSON{margins, s.dir(), summary} })
	}
	return command
}

// saveReview returns the path of the page that now shows it. The run's folder may be read-only, which loses nothing that is printed.
func saveReview(ctx context.Context, c *console, r *run.Run, margins *solver.Margins) string {
	if err := r.SaveReview(ctx, margins); err != nil {
		c.note("warning: the run's report does not show this review: %v", err)
		return ""
	}
	return r.Path(run.ReportFile)
}

func printReview(c *console, m *solver.Margins, page string) {
	c.print("%s: %s. %s", m.Problem, m.Status, report.Tightest(m))
	if m.Broken != "" {
		return
	}
	culprits := map[string]bool{}
	for _, margin := range m.Ranked() {
		culprits[margin.GivesWay] = true
	}
	cell := func(limit *float64, nominal float64, givesWay string) string {
		switch {
		case limit == nil:
			return "-"
		case len(culprits) == 1:
			return report.Limit(*limit, nominal)
		default:
			return report.Limit(*limit, nominal) + " (" + givesWay + ")"
		}
	}
	inputs, actions, params := [][]string{{"input", "spread", "noise", "bias from", "to"}}, [][]string{{"action", "gain from", "to", "delay"}}, [][]string{{"param", "value", "from", "to"}}
	for _, in := range m.Inputs {
		inputs = append(inputs, []string{in.Name, report.Limit(in.Spread, 0),
			cell(in.Noise, 0, in.GivesWay["noise"]), cell(in.BiasLow, 0, in.GivesWay["bias_low"]), cell(in.BiasHigh, 0, in.GivesWay["bias_high"])})
	}
	for _, a := range m.Actions {
		actions = append(actions, []string{a.Name, cell(a.GainLow, 1, a.GivesWay["gain_low"]), cell(a.GainHigh, 1, a.GivesWay["gain_high"]), cell(a.Delay, 0, a.GivesWay["delay"])})
	}
	for _, p := range m.Params {
		params = append(params, []string{p.Name, report.Limit(p.Value, p.Value), cell(p.Low, p.Value, p.GivesWay["low"]), cell(p.High, p.Value, p.GivesWay["high"])})
	}
	for _, table := range [][][]string{inputs, actions, params} {
		if len(table) > 1 {
			c.print("")
			c.printTable(table)
		}
	}
	c.print("\nEach limit is for one change alone, on %s. A dash means that none was found within 10 spreads, a gain of 100 or 64 steps.", counted(int64(m.Episodes), "episode"))
	if len(culprits) > 1 {
		c.print("In brackets is what gives way: %s.", strings.Join(slices.Sorted(maps.Keys(culprits)), ", "))
	}
	if scope := report.Scope(m); scope != "" {
		c.print("%s", scope)
	}
	if page != "" {
		c.print("Report: %s", page)
	}
}
