package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/solver"
)

const header = "| problem | verdict | objective, by seed | target | CPU seconds | MB |\n|---|---|--:|--:|--:|--:|"

// training is a run and what it took. The Result of one that failed is nil.
type training struct {
	*solver.Result
	cpuSeconds, megabytes float64
}

// outcome is a row's trainings, one for each seed, and those of the other command if there is one.
type outcome struct {
	row
	own, other []training
}

// fault says why a result does not pass, or is empty.
func (r row) fault(result *solver.Result) string {
	if result == nil {
		return "failed"
	}
	if result.Status != solver.Feasible {
		return result.Status
	}
	if !r.hasTarget() || lead(result, r.target) >= 0 {
		return ""
	}
	return "short"
}

// lead is by how much an objective is better than a value.
func lead(result *solver.Result, value float64) float64 {
	if result.Objective.Sense == "maximize" {
		return float64(result.Objective.Mean) - value
	}
	return value - float64(result.Objective.Mean)
}

func (o outcome) misses() (count int) {
	for _, t := range o.own {
		if o.fault(t.Result) != "" {
			count++
		}
	}
	return count
}

// String is a line of the table.
func (o outcome) String() string {
	verdict, target := "**miss**", ""
	if o.misses() == 0 {
		verdict = "pass"
	}
	cells := func(text func(training) string) string {
		var lists []string
		for _, trainings := range [][]training{o.own, o.other}[:1+min(len(o.other), 1)] {
			var list []string
			for _, t := range trainings {
				list = append(list, text(t))
			}
			lists = append(lists, strings.Join(list, ", "))
		}
		return strings.Join(lists, " against ")
	}
	objectives := cells(func(t training) string {
		fault := o.fault(t.Result)
		if t.Result == nil {
			return fault
		}
		if o.hasTarget() {
			target = fmt.Sprint(map[string]string{"minimize": "≤ ", "maximize": "≥ "}[t.Objective.Sense], o.target)
		}
		return strings.TrimSuffix(fmt.Sprintf("%.5g (%s)", t.Objective.Mean, fault), " ()")
	})
	return fmt.Sprintf("| `%s` | %s | %s | %s | %s | %s |", o.name(), verdict, objectives, target,
		cells(func(t training) string { return fmt.Sprintf("%.1f", t.cpuSeconds) }), cells(func(t training) string { return fmt.Sprintf("%.0f", t.megabytes) }))
}

// summary counts the runs that pass, and compares them with the other command's.
func summary(outcomes []outcome) string {
	runs, missed := 0, 0
	var ratios, leads []float64
	for _, o := range outcomes {
		runs, missed = runs+len(o.own), missed+o.misses()
		for i, other := range o.other {
			own := o.own[i]
			if ratios = append(ratios, own.cpuSeconds/other.cpuSeconds); own.Result != nil && other.Result != nil && own.Status == other.Status {
				leads = append(leads, 100*lead(own.Result, float64(other.Objective.Mean))/math.Abs(float64(other.Objective.Mean)))
			}
		}
	}
	text := fmt.Sprintf("%d of %d runs pass.", runs-missed, runs)
	if len(leads) > 0 {
		text += fmt.Sprintf(" They took %.3f of the other command's CPU time, in the geometric mean. Where the verdicts agree, the objective is better by %.2f%% in the mean, from %.2f%% to %.2f%%.",
			stat.GeometricMean(ratios, nil), stat.Mean(leads, nil), slices.Min(leads), slices.Max(leads))
	}
	return text
}
