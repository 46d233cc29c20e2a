package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/solver"
)

const header = "| problem | features | verdict | objective, by seed | target | seconds |\n|---|---|---|--:|--:|--:|"

// outcome is a row's results, one for each seed. That of a run that failed is nil.
type outcome struct {
	row
	results []*solver.Result
}

// fault says why a result does not pass, or is empty.
func (r row) fault(result *solver.Result) string {
	if result == nil {
		return "failed"
	}
	if result.Status != solver.Feasible {
		return result.Status
	}
	mean := float64(result.Objective.Mean)
	if result.Objective.Sense == "maximize" && mean >= r.target || result.Objective.Sense == "minimize" && mean <= r.target {
		return ""
	}
	return "short"
}

func (o outcome) passes() bool {
	return !slices.ContainsFunc(o.results, func(result *solver.Result) bool { return o.fault(result) != "" })
}

// String is a line of the table.
func (o outcome) String() string {
	verdict, relation := "**miss**", ""
	if o.passes() {
		verdict = "pass"
	}
	var objectives, seconds []string
	for _, result := range o.results {
		if result == nil {
			objectives, seconds = append(objectives, o.fault(result)), append(seconds, "-")
			continue
		}
		objective := fmt.Sprintf("%.5g", result.Objective.Mean)
		if fault := o.fault(result); fault != "" {
			objective += " (" + fault + ")"
		}
		objectives, seconds = append(objectives, objective), append(seconds, fmt.Sprintf("%.0f", result.Seconds))
		if relation = "≤ "; result.Objective.Sense == "maximize" {
			relation = "≥ "
		}
	}
	features := o.features
	if o.memory > 0 {
		features += fmt.Sprintf(", memory %d", o.memory)
	}
	return fmt.Sprintf("| `%s` | %s | %s | %s | %s%g | %s |",
		o.problem, features, verdict, strings.Join(objectives, ", "), relation, o.target, strings.Join(seconds, ", "))
}

// summary counts the rows that pass, and gives the runs' times.
func summary(outcomes []outcome) string {
	passed, seconds := 0, []float64{}
	for _, o := range outcomes {
		if o.passes() {
			passed++
		}
		for _, result := range o.results {
			if result != nil {
				seconds = append(seconds, result.Seconds)
			}
		}
	}
	text := fmt.Sprintf("%d of %d rows pass.", passed, len(outcomes))
	if n := len(seconds); n > 0 {
		slices.Sort(seconds)
		text += fmt.Sprintf(" The median run took %.0f s, and the longest %.0f s.", (seconds[(n-1)/2]+seconds[n/2])/2, seconds[n-1])
	}
	return text
}
