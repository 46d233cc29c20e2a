package report

import (
	"math"
	"slices"
	"sort"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

const (
	// curvePoints is the budget of a page's training curves.
	curvePoints = 60_000
	// closeUpFrom is the history that is long enough for its start to hide its end.
	closeUpFrom = 12
)

// curves are the charts of the trainings, whole and over their second halves.
type curves struct {
	Whole, CloseUp []figure
	Legend         []key
}

// drawCurves draws runs that have the same signals, within one of so many shares of the page.
func drawCurves(runs []Run, shares int) curves {
	longest := 0
	halves := slices.Clone(runs)
	_, progress := progressAxis(runs)
	for i, run := range runs {
		longest = max(longest, len(run.History))
		if n := len(run.History); n > 0 {
			middle := sort.Search(n, func(j int) bool { return 2*progress(run.History[j]) >= progress(run.History[n-1]) })
			halves[i].History = run.History[middle:]
		}
	}
	if longest == 0 {
		return curves{}
	}
	points := pointsPerLine(curvePoints/shares/2, len(runs)*(2*len(runs[0].Spec.Signals)-1))
	c := curves{Whole: drawHistories(runs, points), Legend: legend(runs)}
	if longest >= closeUpFrom {
		c.CloseUp = drawHistories(halves, points)
	}
	return c
}

func drawHistories(runs []Run, points int) []figure {
	blank, progress := progressAxis(runs)
	xs := make([][]float64, len(runs))
	for i, run := range runs {
		xs[i] = column(run.History, progress)
	}
	plot := func(c chart, value func(solver.Iterate) float64) figure {
		for i, run := range runs {
			l := line{seriesClass(i), xs[i], column(run.History, value)}
			if c.Lines = append(c.Lines, l); len(l.Y) == 1 {
				c.Marks = append(c.Marks, mark{l.Class, number(l.Y[0]), l.X[0], l.Y[0]})
			}
		}
		if slices.ContainsFunc(c.Lines, dwarfsItsEnd) {
			c.YLogRatio = 100
		}
		return c.draw(points)
	}
	spec := runs[0].Spec
	var signals, multipliers []figure
	for i, signal := range spec.Signals {
		c := blank
		c.Title, c.Subtitle, c.YPercent = signal.Name, goal(spec, i), signal.Over == model.Ever
		if i > 0 {
			if c.Rules = boundRules(runs, i); len(c.Rules) > 1 {
				c.Subtitle = measure(spec, signal)
			}
			m := blank
			m.Title, m.Subtitle = signal.Name, "multiplier"
			multipliers = append(multipliers, plot(m, func(it solver.Iterate) float64 { return it.Multipliers[i-1] }))
		}
		signals = append(signals, plot(c, func(it solver.Iterate) float64 { return signalValue(it, i) }))
	}
	return append(signals, multipliers...)
}

// dwarfsItsEnd holds for a line whose last value a linear axis could not tell from 0.
func dwarfsItsEnd(l line) bool {
	return slices.ContainsFunc(l.Y, func(y float64) bool { return math.Abs(y) > 50*math.Abs(l.Y[len(l.Y)-1]) })
}

// progressAxis counts simulated steps where iterations are not alike: those of auto, and those of different methods.
func progressAxis(runs []Run) (blank chart, progress func(solver.Iterate) float64) {
	blank = chart{XLabel: "iteration", XWhole: true}
	progress = func(it solver.Iterate) float64 { return float64(it.Iteration) }
	mixed := slices.ContainsFunc(runs, func(r Run) bool { return r.method() != runs[0].method() })
	if (mixed || runs[0].method() == "auto") && !slices.ContainsFunc(runs, func(r Run) bool { return len(r.History) > 0 && r.History[0].EnvSteps == 0 }) {
		blank.XLabel, progress = "simulated steps", func(it solver.Iterate) float64 { return float64(it.EnvSteps) }
	}
	if mixed {
		blank.XLogRatio = 200
	}
	return blank, progress
}

// boundRules is one rule where the runs share a bound, and else one in each run's colour.
func boundRules(runs []Run, signal int) []rule {
	var rules []rule
	for i, run := range runs {
		rules = append(rules, rule{seriesClass(i), run.Spec.Signals[signal].Bound})
	}
	if slices.ContainsFunc(rules, func(r rule) bool { return r.Y != rules[0].Y }) {
		return rules
	}
	return []rule{{"bound", rules[0].Y}}
}

func legend(runs []Run) []key {
	if len(runs) == 1 {
		return nil
	}
	keys := make([]key, len(runs))
	for i, run := range runs {
		keys[i] = key{run.Name, seriesClass(i)}
	}
	return keys
}

func column[T any](rows []T, value func(T) float64) []float64 {
	values := make([]float64, len(rows))
	for i, row := range rows {
		values[i] = value(row)
	}
	return values
}
