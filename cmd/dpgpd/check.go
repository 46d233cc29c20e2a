package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/check"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/report"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

func checkCommand(c *console) *cobra.Command {
	command := &cobra.Command{
		Use:               "check PROBLEM",
		Short:             "Validate and describe a problem, without training",
		Example:           "  dpgpd check examples/pendulum.toml --set gravity=1.62",
		Args:              takes("PROBLEM"),
		ValidArgsFunction: completeProblem,
	}
	asJSON, assignments, flags := jsonFlag(command), setFlag(command), addSolverFlags(command, "method", "features", "hidden", "memory")
	command.RunE = func(command *cobra.Command, args []string) error {
		settings, err := flags.settings()
		if err != nil {
			return err
		}
		from, err := problemarg.Find(args[0])
		if err == nil {
			from, err = from.With(*assignments, &settings)
		}
		if err != nil {
			return err
		}
		problem, err := from.Problem()
		if err != nil {
			return err
		}
		description, err := check.Describe(command.Context(), problem, settings)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		if *asJSON {
			err = c.printJSON(description)
		} else {
			printDescription(c, description)
		}
		for _, warning := range description.Warnings {
			c.note("warning: %s", warning.Message)
		}
		return err
	}
	return command
}

func printDescription(c *console, r *check.Report) {
	c.print("%s is a valid problem.\n", r.Problem)
	episode := fmt.Sprintf("%s, with a discount of %v", counted(int64(r.Horizon), "step"), r.Discount)
	if r.Substeps > 0 {
		episode += fmt.Sprintf("; a step lasts %v, at first in %s", r.Dt, r.Stepping)
	}
	if r.RunsOn {
		episode += "; the plant runs on after it"
	}
	rows := [][]string{{"states", variablesText(r.States)}, {"actions", variablesText(r.Actions)}, {"noise per step", variablesText(r.Noises)}}
	if len(r.EpisodeNoises) > 0 {
		rows = append(rows, []string{"noise per episode", variablesText(r.EpisodeNoises)})
	}
	for _, data := range r.Data {
		rows = append(rows, []string{"data " + data.Name, fmt.Sprintf("%s of %s: %s", counted(int64(data.Rows), "row"), data.File, someOf(data.Columns))})
	}
	rows = append(rows, []string{"the policy sees", variablesText(r.Inputs)})
	if len(r.PolicyStates) > 0 {
		rows = append(rows, []string{"its states", variablesText(r.PolicyStates)})
	}
	kind := r.Features
	if kind == "auto" {
		kind = "affine, to which training adds hidden layers if they gain"
	}
	rows = append(rows, []string{"its features", fmt.Sprintf("%d: %s", r.FeatureCount, kind)})
	if len(r.Hidden) > 0 {
		rows = append(rows, []string{"its hidden layers", strings.Trim(fmt.Sprint(r.Hidden), "[]")})
	}
	if r.Memory > 0 {
		rows = append(rows, []string{"its memory", counted(int64(r.Memory), "number")})
	}
	c.printTable(append(rows, []string{"an episode", episode}))
	if r.Fitted != nil {
		c.print("\nThe plant is %s. Each episode draws one of %s, and adds what the model missed as noise.", report.FittedModel(r.Fitted), counted(int64(r.Fitted.Plants), "plant"))
	}

	c.print("")
	rows = [][]string{{"objective", r.Objective.Sense + " " + measureText(r, r.Objective), startText(r.Objective)}}
	for _, constraint := range r.Constraints {
		rows = append(rows, []string{constraint.Name, budgetText(r, constraint), startText(constraint)})
	}
	c.printTable(rows)
	start := "holds every action as near 0 as it can"
	if r.HasBase {
		start = "is the base law"
	}
	c.print("\nThe starting policy %s. It was tried for %s of %s.", start,
		counted(int64(r.Episodes), "episode"), counted(int64(r.Steps), "step"))
	if r.Deterministic {
		c.print("The problem has no noise, so the theory's guarantee that a deterministic policy loses nothing does not apply.")
	}
	printMethods(c, r)
}

func variablesText(variables []check.Variable) string {
	const shown = 12
	var names []string
	elements := 0
	for i, v := range variables {
		if elements += v.Size; i >= shown {
			names = append(names[:shown], "...")
		} else if v.Size > 1 {
			names = append(names, fmt.Sprintf("%s (%d)%s", v.Name, v.Size, actionText(v)))
		} else {
			names = append(names, v.Name+actionText(v))
		}
	}
	if elements == 0 {
		return "none"
	}
	return fmt.Sprintf("%d: %s", elements, strings.Join(names, ", "))
}

func actionText(v check.Variable) (text string) {
	if v.Discrete() {
		text = " as " + v.Kind()
	}
	if v.Values == nil {
		text += boundsText(v)
	}
	if v.Held {
		text += ", decided once"
	}
	return text + delayText(v.Delay)
}

func delayText(ranges [][2]int) string {
	if ranges == nil {
		return ""
	}
	least, most := ranges[0][0], ranges[0][1]
	for _, r := range ranges {
		least, most = min(least, r[0]), max(most, r[1])
	}
	if least < most {
		return fmt.Sprintf(", delayed by %d to %d steps", least, most)
	}
	return ", delayed by " + counted(int64(most), "step")
}

func boundsText(action check.Variable) string {
	if action.Min == nil {
		return ""
	}
	if slices.Min(action.Min) != slices.Max(action.Min) || slices.Min(action.Max) != slices.Max(action.Max) {
		return " with bounds for each element"
	}
	switch low, high := float64(action.Min[0]), float64(action.Max[0]); {
	case math.IsInf(low, 0) && math.IsInf(high, 0):
		return " with no bounds"
	case math.IsInf(low, 0):
		return " up to " + significant(high, 6)
	case math.IsInf(high, 0):
		return " from " + significant(low, 6) + " up"
	default:
		return " from " + significant(low, 6) + " to " + significant(high, 6)
	}
}

func measureText(r *check.Report, signal check.Signal) string {
	if signal.Worst > 0 {
		return fmt.Sprintf("%s in the worst %.6g%% of episodes", episodeText(r, signal), 100*signal.Worst)
	}
	return episodeText(r, signal)
}

func episodeText(r *check.Report, signal check.Signal) string {
	switch model.Over(signal.Over) {
	case model.Average:
		return "the average per step"
	case model.Final:
		return "the final value"
	case model.Max:
		return "an episode's greatest value"
	case model.Min:
		return "an episode's least value"
	case model.Ever:
		return "the chance that it ever happens"
	}
	if r.Discount == 1 {
		return "the sum"
	}
	return "the discounted sum"
}

func budgetText(r *check.Report, constraint check.Signal) string {
	stated := solver.Constraint{AtLeast: constraint.AtLeast, AtMost: constraint.AtMost, EqualTo: constraint.EqualTo, Within: constraint.Within}
	stated.Over = constraint.Over
	if r.Fitted != nil && constraint.Name == model.CoverageName {
		return "keep the share of steps outside the log's region " + boundText(stated)
	}
	text := fmt.Sprintf("keep %s %s", measureText(r, constraint), boundText(stated))
	if constraint.PerStep != nil {
		text += ": an average of about " + significant(*constraint.PerStep, 3) + " per step"
	}
	return text
}

func startText(signal check.Signal) string {
	if math.IsNaN(float64(signal.Start)) {
		return ""
	}
	return "starts near " + valueText(rounded(float64(signal.Start), 2), signal.Over)
}

// printMethods lists together the methods that one reason bars.
func printMethods(c *console, r *check.Report) {
	var reasons []string
	methods := map[string][]string{}
	for _, m := range r.Methods {
		reason := strings.Replace(m.Reason, "the method "+m.Name, "it", 1)
		if methods[reason] = append(methods[reason], m.Name); len(methods[reason]) == 1 && !m.Applies {
			reasons = append(reasons, reason)
		}
	}
	form := "is not"
	if r.LinearQuadratic {
		form = "is"
	}
	c.print("The problem %s linear-quadratic. Methods that apply: %s.", form, strings.Join(methods[""], ", "))
	for _, reason := range reasons {
		c.print("  not %s: %s", strings.Join(methods[reason], ", "), reason)
	}
}
