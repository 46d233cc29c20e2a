// Package report writes runs as one self-contained HTML page, whose size is bounded whatever the
// problem's size or the iteration count.
package report

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// Run is all that a page shows of one training. Only Spec is needed.
type Run struct {
	Name     string
	Spec     *model.Spec
	Law      *feedback.Law  // nil where there is no policy yet
	Result   *solver.Result // nil for an unfinished run
	Margins  *solver.Margins
	Settings solver.Settings
	Set      map[string]string // the overrides of --set
	History  []solver.Iterate
}

// Write writes the page of one run, or the comparison of several. If it fails, it writes nothing.
func Write(ctx context.Context, w io.Writer, runs ...Run) error {
	if len(runs) == 0 {
		return fault.Input("there is no run to report")
	}
	for _, run := range runs {
		if err := run.check(); err != nil {
			return fault.Input("the run %.200q cannot be reported: %w", run.Name, err)
		}
	}
	if len(runs) > 1 {
		page, err := compare(ctx, runs)
		if err != nil {
			return err
		}
		return render(w, "compare.html", page)
	}
	run := runs[0]
	samples, err := drawSamples(ctx, runs, 1)
	if err != nil {
		return err
	}
	spread, err := drawSpread(ctx, run)
	if err != nil {
		return err
	}
	return render(w, "run.html", runPage{
		Spread: spread, Beside: sideBySide(run.Result), Margins: drawMargins(run.Margins),
		Name: run.Name, Problem: run.Spec.Name, Verdict: newVerdict(run), Curves: drawCurves(runs, 1), Samples: samples,
		Policy: describePolicy(run.Law), Map: drawPolicyMap(ctx, run), Training: trainingFacts(run), Settings: settingFacts(run), Model: problemFacts(run.Spec),
	})
}

type runPage struct {
	Spread                    *spread
	Beside                    grid
	Margins                   *marginsView
	Name, Problem             string
	Verdict                   verdict
	Curves                    curves
	Samples                   samples
	Policy                    *policyView
	Map                       *policyMap
	Training, Settings, Model []fact
}

// check refuses parts that belong to different problems.
func (r Run) check() error {
	if r.Spec == nil {
		return fmt.Errorf("it has no problem")
	}
	n := len(r.Spec.Constraints())
	if r.Result != nil && len(r.Result.Constraints) != n && len(r.Result.Constraints) != len(r.Spec.StatedSignals())-1 {
		return fmt.Errorf("its result has %d constraints, and its problem %d", len(r.Result.Constraints), n)
	}
	if slices.ContainsFunc(r.History, func(it solver.Iterate) bool { return len(it.Constraints) != n || len(it.Multipliers) != n }) {
		return fmt.Errorf("its metrics are not those of its problem's %d constraints", n)
	}
	return nil
}
