package run

import (
	"context"
	"errors"
	"io"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/report"
	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// Report reads all that a page shows. An unfinished run has no Result, and may have no Law.
func (r *Run) Report() (report.Run, error) {
	problem, err := r.Model()
	if err != nil {
		return report.Run{}, err
	}
	page := report.Run{Name: r.Dir, Spec: model.Of(problem), Settings: r.Settings, Set: r.Source.Set}
	if page.Result, err = r.Result(); err != nil && !errors.Is(err, ErrUnfinished) {
		return page, err
	}
	p, err := r.Policy()
	if err != nil && !errors.Is(err, ErrUnfinished) {
		return page, err
	}
	page.Law, page.Margins = feedback.Of(p), r.margins(page.Result)
	if page.History, err = r.History(); r.Learns() { // an earlier fit's budget has a column, and is gone from the model
		for i, it := range page.History {
			page.History[i] = withConstraints(it, len(page.Spec.Constraints()))
		}
	}
	return page, err
}

func (r *Run) writeReport(ctx context.Context) error {
	page, err := r.Report()
	if err != nil {
		return err
	}
	return atomicfile.Write(r.Path(ReportFile), func(w io.Writer) error { return report.Write(ctx, w, page) })
}
