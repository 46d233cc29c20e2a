package report

import (
	"context"
	"fmt"
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// mostDrawn is how many runs of a problem the charts can tell apart. The table has them all.
const mostDrawn = 2 * colours

type comparePage struct {
	Runs     int
	Problems []comparison
}

// comparison is the runs of one problem.
type comparison struct {
	Problem, Tally, Note string
	Signals              []fact   // each name, with its goal if the runs share it
	Columns              []string // the facts of training, and the settings that differ
	Rows                 []comparedRun
	Curves               curves
	Samples              samples
}

type comparedRun struct {
	Name, Class, Status string
	Scores              []score
	Cells               []string
}

func compare(ctx context.Context, runs []Run) (*comparePage, error) {
	var groups [][]Run
	for _, run := range runs {
		i := slices.IndexFunc(groups, func(group []Run) bool { return alike(group[0].Spec, run.Spec) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], run)
	}
	page := &comparePage{Runs: len(runs)}
	for _, group := range groups {
		c, drawn := tabulate(group), group[:min(len(group), mostDrawn)]
		if len(drawn) < len(group) {
			c.Note = fmt.Sprintf("The charts show the first %d runs.", len(drawn))
		}
		c.Curves = drawCurves(drawn, len(groups))
		var err error
		if c.Samples, err = drawSamples(ctx, drawn, len(groups)); err != nil {
			return nil, err
		}
		page.Problems = append(page.Problems, c)
	}
	return page, nil
}

// alike holds for problems that can share charts: they may differ in their params and bounds.
func alike(a, b *model.Spec) bool {
	sameSignal := func(x, y model.Signal) bool {
		return x.Name == y.Name && x.Over == y.Over && x.Sign == y.Sign && x.Worst == y.Worst
	}
	return a.Name == b.Name && slices.Equal(model.StatedVariables(a.States), model.StatedVariables(b.States)) && slices.Equal(a.Actions, b.Actions) && slices.EqualFunc(a.Signals, b.Signals, sameSignal)
}

func tabulate(runs []Run) comparison {
	spec := runs[0].Spec
	c := comparison{Problem: spec.Name}
	for i, signal := range spec.Signals {
		heading := fact{signal.Name, goal(spec, i)}
		if i > 0 && len(boundRules(runs, i)) > 1 {
			heading.Value = ""
		}
		c.Signals = append(c.Signals, heading)
	}
	facts := make([]map[string]string, len(runs))
	for i, run := range runs {
		facts[i] = map[string]string{}
		for _, f := range slices.Concat(trainingFacts(run), problemFacts(run.Spec), settingFacts(run)) {
			if facts[i][f.Label] = f.Value; !slices.Contains(c.Columns, f.Label) {
				c.Columns = append(c.Columns, f.Label)
			}
		}
	}
	c.Columns = slices.DeleteFunc(c.Columns, func(label string) bool {
		differs := slices.ContainsFunc(facts, func(f map[string]string) bool { return f[label] != facts[0][label] })
		return label == "solver.method" || !differs && label != "method"
	})
	feasible := 0
	for i, run := range runs {
		v := newVerdict(run)
		row := comparedRun{Name: run.Name, Status: v.Status, Scores: v.Scores}
		if i < mostDrawn {
			row.Class = seriesClass(i)
		}
		for _, label := range c.Columns {
			row.Cells = append(row.Cells, facts[i][label])
		}
		if c.Rows = append(c.Rows, row); v.Status == solver.Feasible {
			feasible++
		}
	}
	c.Tally = fmt.Sprintf("%d of %d feasible.", feasible, len(runs))
	return c
}
