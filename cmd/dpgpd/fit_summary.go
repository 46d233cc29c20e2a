package main

import (
	"strings"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/report"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/solver"
)

// printFit gives the estimates, how well they explain the logs, and what to do next.
func printFit(c *console, result *solver.FitResult, out, page string) {
	c.print("%s: fitted to %s in %s s on %s.", result.Problem, counted(int64(result.Rows), "row"), significant(result.Seconds, 2), result.Backend)
	var params [][]string
	for _, p := range report.Estimates(result) {
		text := estimateText(solver.Estimate{Mean: solver.Number(p.Value), StdErr: solver.Number(p.StdErr)})
		if !p.Determined() {
			text = significant(p.Value, 4) + " (not determined)"
		}
		params = append(params, []string{p.Name, text})
	}
	printSome(c, params)
	if lines := report.Confounded(result); len(lines) > 0 {
		c.print("\n%s", strings.Join(lines, "\n"))
	}
	printSome(c, report.Misfits(result, func(rms float64) string { return significant(rms, 3) }))
	printNotes(c, report.FitNotes(result))
	c.print("\nFitted problem: %s\nReport: %s\nNext: dpgpd train %s", out, page, run.ShellWord(out))
}

// printSome prints the start of a table that may be long.
func printSome(c *console, rows [][]string) {
	const mostShown = 30
	if len(rows) == 0 {
		return
	}
	c.print("")
	c.printTable(rows[:min(len(rows), mostShown)])
	if len(rows) > mostShown {
		c.print("  and %d more, which --json prints", len(rows)-mostShown)
	}
}
