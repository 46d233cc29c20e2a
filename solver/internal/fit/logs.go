package fit

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/fitted"
)

const (
	// ensemble is how many times a network is fitted.
	ensemble = 4
	// longestLesson bounds the rows that a gradient goes back through.
	longestLesson = 128
)

// Outcome is a fitted plant.
type Outcome struct {
	// Values has every element of the free params. An element that was held has a StdErr of 0.
	Values, StdErrs []float64
	Confounded      [][]string
	Model           *fitted.Model
	// Runs has one for each log and then each validation. The errors are of each reading.
	Runs                  []Run
	FitError, UnseenError []float64
	// Restart is 0 if the runs are unbroken.
	Restart int
	Notes   []string
}

// Logs fits a plant, and gives a model that draws on all that the logs leave open.
func Logs(ctx context.Context, job Job) (*Outcome, error) {
	f, err := newFitter(job)
	if err != nil {
		return nil, err
	}
	o, seen, unseen := &Outcome{}, f.logs, f.validation
	if len(unseen) == 0 {
		seen, unseen = holdOut(f.logs)
	}
	base, members, err := f.fitTo(ctx, seen, len(f.validation) > 0)
	if err != nil {
		return nil, err
	}
	f.progress("measuring the error")
	restart := f.restartOf(members[0], seen)
	unseenRuns, err := f.freeRuns(ctx, members, unseen, restart)
	if err != nil {
		return nil, err
	}
	if o.UnseenError = f.errorOf(unseenRuns, unseen); len(f.validation) == 0 {
		if base, members, err = f.fitOn(ctx, base, members); err != nil {
			return nil, err
		}
		restart, unseenRuns = f.restartOf(members[0], f.logs), nil
	}
	f.progress("measuring what the logs leave open")
	if err := f.conclude(ctx, o, base, members); err != nil {
		return nil, err
	}
	runs, err := f.freeRuns(ctx, members, f.logs, restart)
	if err != nil {
		return nil, err
	}
	o.Runs = append(runs, unseenRuns...)
	if o.FitError = f.errorOf(runs, f.logs); restart < longestOf(slices.Concat(f.logs, f.validation)) {
		o.Restart = restart
	}
	f.remark(o, job)
	return o, nil
}

// fitTo fits the params, and then the networks. The base is the fit of the params alone, which for a first look may rest on a sample.
func (f *fitter) fitTo(ctx context.Context, stretches []stretch, last bool) (base estimate, members []member, err error) {
	if base, err = f.findParams(ctx, f.start, stretches); err != nil {
		return base, nil, err
	}
	if !last && f.weights == 0 {
		stretches = sample(stretches, exploredRows)
	}
	if base, err = f.settleAll(ctx, base, stretches); err != nil || f.weights == 0 {
		return base, []member{base.member}, err
	}
	if members, err = f.prepare(base.member, stretches, ensemble); err != nil {
		return base, nil, err
	}
	members, err = f.school(ctx, base.member, members, stretches, nil, f.lessonOn(stretches, f.firstLength(), 1), longestLesson)
	return base, members, err
}

// lessonOn is longer, and holds the weights less tightly, the more rows there are.
func (f *fitter) lessonOn(stretches []stretch, length int, share float64) lesson {
	plenty := math.Sqrt(float64(rowsOf(stretches)) / 1000)
	return lesson{length: length, updates: int(600 * min(max(math.Sqrt(plenty), 1), 4)), rate: 0.01 * share, decay: 0.3 / max(plenty, 1)}
}

// fitOn takes in the rows that were held out.
func (f *fitter) fitOn(ctx context.Context, base estimate, members []member) (_ estimate, _ []member, err error) {
	if f.weights == 0 {
		return f.fitTo(ctx, f.logs, true)
	}
	if _, err = f.trackOf(ctx, base.member, f.logs); err != nil {
		return base, nil, err
	}
	length := min(longestLesson, max(f.steadyFor(members[0], sample(f.logs, filteredRows)), f.firstLength()))
	members, err = f.school(ctx, base.member, members, f.logs, nil, f.lessonOn(f.logs, length, 0.4), length)
	return base, members, err
}

// restartOf is the rows that a free run lasts.
func (f *fitter) restartOf(m member, stretches []stretch) int {
	if len(f.estimated) == 0 && !f.complete {
		return math.MaxInt
	}
	return max(f.steadyFor(m, sample(stretches, exploredRows)), f.shortest(stretches))
}
