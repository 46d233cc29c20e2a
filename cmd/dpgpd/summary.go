package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/episodes"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/report"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// resultJSON is what train and eval print: a result, and the folder of its run.
type resultJSON struct {
	*solver.Result
	Run     string            `json:"run"`
	Spread  []episodes.Spread `json:"spread,omitempty"`
	Summary string            `json:"summary"`
}

// stopWords finish the sentence "The method ...".
var stopWords = map[string]string{
	"converged":       "converged",
	"iteration_limit": "reached its limit of iterations",
	"step_limit":      "reached its limit of simulated steps",
	"time_limit":      "reached the time limit",
	"circling":        "kept circling, and did not converge",
	"infeasible":      "found no way to keep the budgets",
}

func showTraining(c *console, result *solver.Result, r *run.Run, asJSON bool) error {
	return c.printResult(asJSON, func(c *console) { printTraining(c, result, r) },
		func(summary string) any { return resultJSON{Result: result, Run: r.Dir, Summary: summary} })
}

func printTraining(c *console, result *solver.Result, r *run.Run) {
	printVerdict(c, result)
	lines := priceLines(result)
	if result.Status != solver.Feasible && seeksFeasible(result.Method) {
		lines = shortfallLines(result)
	}
	if best := report.BestPossible(result); best != "" {
		lines = append(lines, best)
	}
	if len(lines) > 0 {
		c.print("\n%s", strings.Join(lines, "\n"))
	}
	if result.Review != nil && result.Review.Broken == "" {
		c.print("\n%s\n%s For all the margins: dpgpd review %s", report.Tightest(result.Review), report.Scope(result.Review), run.ShellWord(r.Dir))
	}
	printNotes(c, result.Notes)
	if lines := choiceLines(result, r); len(lines) > 0 {
		c.print("\n%s", strings.Join(lines, "\n"))
	}
	stop := cmp.Or(stopWords[result.Stop], result.Stop)
	if result.Stop == "step_limit" && result.SimulatorSteps > 0 {
		stop = "ran all its rounds"
	}
	if result.Stop == "infeasible" && len(result.Constraints) == 0 {
		stop = "found no policy under which every episode stays finite"
	}
	c.print("\n%s %s: %s, %s, %s s on %s (%s, %s).", result.Method, stop,
		counted(int64(result.Iterations), "iteration"), counted(result.EnvSteps, "simulated step"), significant(result.Seconds, 2),
		result.Backend, result.Device, result.Precision)
	if result.SimulatorSteps > 0 {
		c.print("Model: %s, fitted to %s of the simulator", r.Path(run.FittedFile), counted(int64(result.SimulatorSteps), "logged step"))
	}
	c.print("Policy: %s", r.Path(run.PolicyFile))
	if _, err := os.Stat(r.Path(run.ReportFile)); err == nil {
		c.print("Report: %s", r.Path(run.ReportFile))
	}
}

func printNotes(c *console, notes []string) {
	if len(notes) > 0 {
		c.print("\nNote: %s", strings.Join(notes, "\nNote: "))
	}
}

// printVerdict gives the status, and each value against its bound.
func printVerdict(c *console, result *solver.Result) {
	c.print("%s: %s. %s\n", result.Problem, result.Status, verdictSentence(result))
	header, beside := []string{"", "result"}, []*solver.Verdict{result.Verdict()}
	if result.Model != nil && len(result.Model.Constraints) == len(result.Constraints) {
		header, beside = []string{"", result.JudgedOn, "model"}, append(beside, result.Model)
	}
	if start := result.Start; start != nil && len(start.Constraints) == len(result.Constraints) {
		header, beside = append(header, "start ("+start.Status+")"), append(beside, start)
	}
	rows := [][]string{{label("objective", result.Objective.Estimate)}}
	for _, v := range beside {
		rows[0] = append(rows[0], estimateText(v.Objective.Estimate))
	}
	rows[0] = append(rows[0], result.Objective.Sense, "")
	for i, constraint := range result.Constraints {
		row := []string{label(constraint.Name, constraint.Estimate)}
		for _, v := range beside {
			row = append(row, estimateText(measured(v.Constraints[i])))
		}
		rows = append(rows, append(row, boundText(constraint), constraint.Status))
	}
	if len(beside) > 1 {
		rows = slices.Insert(rows, 0, append(header, "", ""))
	}
	c.printTable(rows)
	if fitted := report.FittedVerdict(result); fitted != "" {
		c.print("\n%s", fitted)
	}
}

// label names a signal, and says so if its value is not the mean of all episodes.
func label(name string, e solver.Estimate) string {
	if e.Worst > 0 {
		return name + " (" + report.WorstShare(e.Worst) + ")"
	}
	return name
}

// measured is a constraint's estimate, marked as a chance if it is one.
func measured(c solver.Constraint) solver.Estimate {
	if c.Chance {
		c.Over = string(model.Ever)
	}
	return c.Estimate
}

func verdictSentence(result *solver.Result) string {
	sample := counted(int64(result.Episodes), "new episode")
	switch result.JudgedOn {
	case "simulator":
		sample += " of the simulator"
	case "table":
		sample = "the table's " + counted(int64(result.Episodes), "episode")
	}
	basis := "at 99% confidence over " + sample
	switch {
	case result.Diverged > 0:
		return "The policy diverges."
	case result.Episodes == 0:
		basis = "in closed form"
	case result.Episodes == 1 && result.Objective.Low == result.Objective.High:
		basis = "on the problem's only trajectory"
	case len(result.Constraints) == 0:
		basis = "a mean over " + sample
		if worst := result.Objective.Worst; worst > 0 {
			basis = "the " + report.WorstShare(worst) + " of " + sample
		}
	}
	switch {
	case len(result.Constraints) == 0 && result.Status == solver.Borderline:
		return "There are no budgets, but the objective is in doubt: see the notes."
	case len(result.Constraints) == 0:
		return fmt.Sprintf("There are no budgets; the objective is %s.", basis)
	case result.Status == solver.Feasible:
		return fmt.Sprintf("Every budget holds, %s.", basis)
	case result.Status == solver.Violated:
		return fmt.Sprintf("A budget is broken, %s.", basis)
	}
	if isInDoubt(result) {
		return fmt.Sprintf("A budget cannot be certified, %s: see the notes.", basis)
	}
	return fmt.Sprintf("A value is too near its bound to tell, %s.", basis)
}

// isInDoubt holds where a value is borderline for another reason than being near its bound.
func isInDoubt(result *solver.Result) bool {
	return len(result.Constraints) == 0 || slices.ContainsFunc(result.Constraints, func(c solver.Constraint) bool { return c.Doubt != "" })
}

func boundOf(constraint solver.Constraint) (side string, bound float64) {
	switch {
	case constraint.AtMost != nil:
		return "at most", *constraint.AtMost
	case constraint.AtLeast != nil:
		return "at least", *constraint.AtLeast
	case constraint.EqualTo != nil:
		return "equal to", *constraint.EqualTo
	}
	return "", math.NaN()
}

func boundText(constraint solver.Constraint) string {
	side, bound := boundOf(constraint)
	over := measured(constraint).Over
	if constraint.Within != nil {
		return fmt.Sprintf("%s %s within %s", side, valueText(bound, over), valueText(*constraint.Within, over))
	}
	return side + " " + valueText(bound, over)
}

// priceLines say what each multiplier means.
func priceLines(result *solver.Result) (lines []string) {
	direction := "raise"
	if result.Objective.Sense == "minimize" {
		direction = "lower"
	}
	for _, constraint := range result.Constraints {
		gain, unit, gainUnit := float64(constraint.Multiplier), "unit", ""
		if isChance(measured(constraint).Over) {
			gain, unit = gain/100, "percentage point"
		}
		if isChance(result.Objective.Over) {
			gain, gainUnit = gain*100, " percentage points"
		}
		switch {
		case result.Diverged > 0:
		case report.IsCoverage(result, constraint):
			if gain > 0 {
				lines = append(lines, fmt.Sprintf("%s keeps the policy where the log went. A log of a wider region would %s the objective, at first by about %s%s for each 1%% of steps that it frees.",
					constraint.Name, direction, significant(gain/100, 2), gainUnit))
			}
		case gain > 0:
			lines = append(lines, fmt.Sprintf("Loosening %s a little would %s the objective by about %s%s per %s (its multiplier).",
				constraint.Name, direction, significant(gain, 3), gainUnit, unit))
		case gain != 0 || constraint.Status != solver.Feasible || result.Stop != "converged":
		case result.Method == "auto" && (isNearItsBound(constraint) || result.Fitted != nil && reachesItsBound(constraint)):
			lines = append(lines, fmt.Sprintf("%s is near its bound, but the search measured no gain from loosening it (its multiplier is 0).", constraint.Name))
		default:
			lines = append(lines, fmt.Sprintf("%s does not bind: loosening it would gain nothing (its multiplier is 0).", constraint.Name))
		}
	}
	return lines
}

// isNearItsBound marks where a multiplier of 0 may be the search's noise.
func isNearItsBound(c solver.Constraint) bool {
	_, bound := boundOf(c)
	return math.Abs(float64(c.Mean)-bound) <= 0.05*math.Abs(bound)
}

// reachesItsBound holds where some plant of a fitted model uses most of the room that their mean leaves.
func reachesItsBound(c solver.Constraint) bool {
	_, bound := boundOf(c)
	return min(math.Abs(float64(c.High)-bound), math.Abs(float64(c.Low)-bound)) <= math.Abs(float64(c.Mean)-bound)/2
}

// shortfallLines say which budgets could not be kept, and what the user can do.
func shortfallLines(result *solver.Result) []string {
	if len(result.Constraints) == 0 {
		return []string{"No policy was found under which every episode stays finite."}
	}
	lines := []string{"No policy was certified to keep every budget. The one saved is the nearest that was found."}
	for _, constraint := range result.Constraints {
		if constraint.Status == solver.Feasible || result.Diverged > 0 {
			continue
		}
		if constraint.Doubt == "uncertain_plant" { // its mean keeps the bound, and a note says why that is not enough
			continue
		}
		reached, value := "the saved policy gives", constraint.Mean
		if best := constraint.Best; best != nil && !keeps(constraint, float64(*best)) {
			reached, value = "the best value reached is", *best
		}
		lines = append(lines, fmt.Sprintf("%s must be %s; %s %s.", label(constraint.Name, constraint.Estimate), boundText(constraint), reached, shortfallText(constraint, float64(value))))
	}
	switch {
	case result.Status != solver.Borderline && slices.Contains([]string{"iteration_limit", "step_limit", "time_limit"}, result.Stop):
		return append(lines, "The search was cut short, so a longer one may yet succeed.")
	case result.Diverged > 0 || isInDoubt(result) || result.Model != nil: // the notes say more
		return lines
	case result.Status == solver.Borderline:
		return append(lines, "More episodes may settle it: try dpgpd eval with a larger --episodes.")
	}
	return append(lines, "To loosen a bound, add --set bound.NAME=VALUE.")
}

func keeps(c solver.Constraint, value float64) bool {
	switch _, bound := boundOf(c); {
	case c.Within != nil:
		return math.Abs(value-bound) <= *c.Within
	case c.AtLeast != nil:
		return value >= bound
	default:
		return value <= bound
	}
}

func shortfallText(c solver.Constraint, value float64) string {
	if isChance(measured(c).Over) {
		return percent(value) + "%"
	}
	return significant(value, 6)
}

func isChance(over string) bool { return over == string(model.Ever) }

// estimateText gives a chance as a percentage with its interval, and any other mean to the digits
// that its standard error supports.
func estimateText(e solver.Estimate) string {
	const errorDigits, exactDigits = 2, 7
	mean, stderr := float64(e.Mean), float64(e.StdErr)
	switch {
	case math.IsNaN(mean) || math.IsInf(mean, 0):
		return "not finite"
	case isChance(e.Over) && e.Low != e.High:
		return fmt.Sprintf("%s%% (%s%% to %s%%)", percent(mean), percent(float64(e.Low)), percent(float64(e.High)))
	case isChance(e.Over):
		return percent(mean) + "%"
	case !(stderr > 0) || math.IsInf(stderr, 0):
		return significant(mean, exactDigits)
	}
	place := math.Floor(math.Log10(rounded(stderr, errorDigits)))
	if decimals := errorDigits - 1 - int(place); decimals > 0 && decimals <= exactDigits {
		return fmt.Sprintf("%.*f ± %.*f", decimals, mean, decimals, stderr)
	}
	digits := errorDigits + math.Floor(math.Log10(math.Abs(mean))) - place
	return significant(mean, int(min(max(digits, 1), 10))) + " ± " + significant(stderr, errorDigits)
}

// percent keeps three digits of a chance or, if that is smaller, of its complement.
func percent(chance float64) string {
	if chance > 0.9 {
		return significant(100-rounded(100*(1-chance), 3), 12)
	}
	return significant(100*chance, 3)
}

func valueText(value float64, over string) string {
	const digits = 12 // all that the user typed, and none of the error of scaling it
	if isChance(over) {
		return significant(100*value, digits) + "%"
	}
	return significant(value, digits)
}

func rounded(value float64, digits int) float64 {
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64)
	return value
}

// significant rounds to that many digits, and uses an exponent only far from 1.
func significant(value float64, digits int) string {
	value = rounded(value, digits) + 0 // adding 0 turns -0 into 0
	if size := math.Abs(value); size != 0 && (size < 1e-5 || size >= 1e10) {
		return strconv.FormatFloat(value, 'g', -1, 64)
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

func counted(count int64, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return message.NewPrinter(language.English).Sprintf("%d %s", count, noun)
}
