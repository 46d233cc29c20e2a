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
	f, err := newFitter(job, false)
	if err != nil {
		return nil, err
	}
	seen, unseen := f.logs, f.validation
	if len(unseen) == 0 {
		seen, unseen = holdOut(f.logs)
	}
	base, judged, err := f.fitTo(ctx, seen)
	if err != nil {
		return nil, err
	}
	f.progress("measuring the error")
	restart := f.restartOf(judged[0], seen)
	unseenRuns, err := f.freeRuns(ctx, judged, unseen, restart)
	if err != nil {
		return nil, err
	}
	o, members := &Outcome{UnseenError: f.errorOf(unseenRuns, unseen)}, judged
	if len(f.validation) == 0 {
		if members, err = f.fitOn(ctx, base, judged); err != nil {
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
	if o.FitError = f.errorOf(runs, f.logs); restart < longestOf(slices.Concat(f.logs, f.validation)) {
		o.Restart = restart
	}
	o.Runs = fromRowZero(append(runs, unseenRuns...), slices.Concat(f.logs, f.validation))
	f.remark(o, job)
	return o, nil
}

// fitTo gives members that are fitted to some of the logs, and a base of the params alone. Without networks, the base has
// all the logs, and the member goes on from it: a few params learn nothing of a log from the valley that they start in.
func (f *fitter) fitTo(ctx context.Context, seen []stretch) (base estimate, members []member, err error) {
	stretches := seen
	if f.weights == 0 {
		stretches = f.logs
	}
	if base, err = f.findParams(ctx, f.start, stretches); err == nil {
		base, err = f.settleAll(ctx, base, stretches)
	}
	switch {
	case err != nil:
		return base, nil, err
	case f.weights > 0:
		if members, err = f.prepare(base.member, seen, ensemble); err == nil {
			members, err = f.school(ctx, base.member, members, seen, nil, f.lessonOn(seen, f.firstLength(), 1), longestLesson)
		}
		return base, members, err
	case len(f.validation) > 0:
		return base, []member{base.member}, nil
	default:
		part, err := f.settle(ctx, base.member, seen, f.longest(base.member, seen), closely)
		return base, []member{part.member}, err
	}
}

// lessonOn is longer, and holds the weights less tightly, the more rows there are.
func (f *fitter) lessonOn(stretches []stretch, length int, share float64) lesson {
	plenty := math.Sqrt(float64(rowsOf(stretches)) / 1000)
	return lesson{length: length, updates: int(600 * min(max(math.Sqrt(plenty), 1), 4)), rate: 0.01 * share, decay: 0.3 / max(plenty, 1)}
}

// fitOn takes in the rows that were held out.
func (f *fitter) fitOn(ctx context.Context, base estimate, members []member) ([]member, error) {
	if f.weights == 0 {
		f.retrack(base)
		return []member{base.member}, nil
	}
	if _, err := f.trackOf(ctx, base.member, f.logs); err != nil {
		return nil, err
	}
	length := min(longestLesson, max(f.steadyFor(members[0], sample(f.logs, filteredRows)), f.firstLength()))
	return f.school(ctx, base.member, members, f.logs, nil, f.lessonOn(f.logs, length, 0.4), length)
}

// restartOf is the rows that a free run lasts.
func (f *fitter) restartOf(m member, stretches []stretch) int {
	if f.startsUnknown() {
		return math.MaxInt
	}
	return max(f.steadyFor(m, sample(stretches, exploredRows)), f.shortest(stretches))
}
