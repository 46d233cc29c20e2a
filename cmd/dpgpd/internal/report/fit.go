package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/dpgpd/dpgpd/solver"
)

const (
	// fitPoints is the budget of a page's free runs.
	fitPoints    = 50_000
	mostFreeRuns = 8
	mostFitNames = 12
	mostFitRows  = 200
)

// The colours of a free run.
var measuredClass, simulatedClass, residualClass, actionClass = seriesClass(0), seriesClass(1), seriesClass(3), seriesClass(2)

type fitPage struct {
	Problem, Rows   string
	Notes, LeftOut  []string
	Params, Misfits grid
	Legend          []key
	Runs            []freeRunView
}

type freeRunView struct {
	Name, Role string
	Figures    []figure
}

// WriteFit writes the page of a fit. If it fails, it writes nothing.
func WriteFit(w io.Writer, fit *solver.FitResult) error {
	p := fitPage{
		Problem: fit.Problem, Rows: count(fit.Rows),
		Legend: []key{{"measured", measuredClass}, {"simulated", simulatedClass}, {"residual", residualClass}, {"action", actionClass}},
	}
	for _, note := range firstOf(&p, slices.Concat(Confounded(fit), FitNotes(fit)), 40, "notes") {
		p.Notes = append(p.Notes, shorten(note, 1000))
	}
	p.Params.Head = []string{"param", "value", "standard error"}
	for _, e := range firstOf(&p, Estimates(fit), mostFitRows, "params") {
		row := []string{e.Name, resolved(e.Value, e.StdErr), "not determined"}
		if e.Determined() {
			row[2] = significant(e.StdErr, 2)
		}
		p.Params.Rows = append(p.Params.Rows, row)
	}
	misfits := Misfits(fit, number)
	p.Misfits = grid{misfits[0], firstOf(&p, misfits[1:], mostFitRows, "errors")}
	p.drawRuns(fit.Runs)
	return render(w, "fit.html", p)
}

// firstOf cuts a list short, and has the page say so.
func firstOf[T any](p *fitPage, list []T, most int, what string) []T {
	if len(list) <= most {
		return list
	}
	if note := fmt.Sprintf("%s of the %s %s are left out.", count(len(list)-most), count(len(list)), what); !slices.Contains(p.LeftOut, note) {
		p.LeftOut = append(p.LeftOut, note)
	}
	return list[:most]
}

func (p *fitPage) drawRuns(all []solver.FreeRun) {
	fitted := func(r solver.FreeRun) bool { return !r.Validation }
	validating := func(r solver.FreeRun) bool { return r.Validation }
	runs := firstOf(p, slices.Concat(slices.DeleteFunc(slices.Clone(all), fitted), slices.DeleteFunc(slices.Clone(all), validating)), mostFreeRuns, "experiments")
	lines := 0
	for i := range runs {
		runs[i].Names = firstOf(p, runs[i].Names, mostFitNames, "measured names")
		runs[i].ActionNames = firstOf(p, runs[i].ActionNames, mostFitNames, "actions")
		lines += 3*len(runs[i].Names) + len(runs[i].ActionNames)
	}
	for _, run := range runs {
		view := freeRunView{Name: run.Name, Role: "fitted to", Figures: drawFreeRun(run, pointsPerLine(fitPoints, lines))}
		if run.Validation {
			view.Role = "validation"
		}
		p.Runs = append(p.Runs, view)
	}
}

func drawFreeRun(run solver.FreeRun, points int) (figures []figure) {
	var x []float64
	draw := func(c chart, lines ...line) {
		if c.XLabel = "time"; run.Dt == 0 {
			c.XLabel, c.XWhole = "step", true
		}
		for _, l := range lines {
			for len(x) < len(l.Y) {
				x = append(x, float64(len(x))*cmp.Or(run.Dt, 1))
			}
			l.X = x[:len(l.Y)]
			c.Lines = append(c.Lines, l.thinned(points)) // so that the axes need not scan every row again
		}
		figures = append(figures, c.draw(points))
	}
	var residual []float64
	for i, name := range run.Names {
		measured, simulated := run.Measured[i], run.Simulated[i]
		residual = residual[:0]
		for row := range min(len(measured), len(simulated)) {
			residual = append(residual, measured[row]-simulated[row])
		}
		gaps := "lost readings"
		if slices.ContainsFunc(simulated, func(y float64) bool { return !finite(y) }) {
			gaps += ", or where the model is not finite"
		}
		draw(chart{Title: name, Subtitle: "measured and simulated", Gaps: gaps}, line{Class: measuredClass, Y: measured}, line{Class: simulatedClass, Y: simulated})
		draw(chart{Title: name, Subtitle: "residual: measured − simulated", Gaps: gaps, Rules: []rule{{seriesClass(7), 0}}}, line{Class: residualClass, Y: residual})
	}
	for i, name := range run.ActionNames {
		draw(chart{Title: name, Subtitle: roleAction}, line{Class: actionClass, Y: run.Actions[i]})
	}
	return figures
}
