package fit

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/fitted"
)

const (
	// A simulator's model is for finding a policy, which needs it to be right over a few steps.
	roundLesson = 8
	// The latest experiments are drawn so many times as often, since the next policy will be like theirs.
	recentWeight = 3
	// A model is exact if a step errs by less than this share of each state's spread.
	exactShare = 0.005
)

// Rounds fits a simulator's logs again as they grow, each time going on from the last fit. The simulator judges the
// policies, so its model is one plant, whose states are held where the logs went.
type Rounds struct {
	// Exact holds if the latest model hardly errs, so that it may be right about policies unlike those of the logs.
	Exact bool
	// Midway has starts for short episodes: those of the model, and as many states from all over the latest logs.
	Midway *fitted.Table

	member   member
	networks []fitted.Network
	seen     int // experiments
}

// Fit takes all the logs so far. Of the outcome it gives the Values and the Model.
func (r *Rounds) Fit(ctx context.Context, job Job) (*Outcome, error) {
	f, err := newFitter(job, true)
	if err != nil {
		return nil, err
	}
	o, m, fresh := &Outcome{}, r.member, f.logs[r.seen:]
	if r.seen == 0 {
		m = f.start
	} else {
		changed := *f.plant
		changed.networks = r.networks
		if err := f.adopt(&changed); err != nil {
			return nil, err
		}
	}
	e, err := r.refit(ctx, f, m, fresh)
	if err != nil {
		return nil, err
	}
	r.member, r.networks, r.seen = e.member, f.networks, len(f.logs)
	o.Values = slices.Clone(e.x[f.StateSize:f.fixedSize])
	o.Model = &fitted.Model{Rows: rowsOf(f.logs), Networks: f.networksOf([]member{e.member}), Starts: f.startsTable(), Covered: f.regionOf(f.visited(f.logs), nil, f.logs)}
	recent := some(cut(fresh, 64), 64)
	var residuals []series
	if len(f.estimated) > 0 {
		residuals = f.residuals(e.weights, f.onTrack(e.member, cut(recent, f.restartOf(e.member, recent))).shots)
	}
	pushes, err := f.disturbances(e.member, recent, residuals)
	if err != nil {
		return nil, err
	}
	o.Model.Disturbance = whitened(f.noiseOf(e.member, pushes, 1, 1, true, recent))
	r.Midway = f.midway(o.Model.Starts, fresh)
	r.Exact = !slices.ContainsFunc(f.felt, func(state int) bool {
		return pushes[slices.Index(f.felt, state)].regress().variance > square(exactShare*f.spreads[state])
	})
	return o, nil
}

// whitened drops the persistence, which would double the states that a policy is trained on.
func whitened(n *fitted.Noise) *fitted.Noise {
	for i := 0; n != nil && i < len(n.Of); i++ {
		n.White[i], n.Lasting[i], n.Persistence[i] = float32(math.Hypot(float64(n.White[i]), float64(n.Lasting[i]))), 0, 0
	}
	return n
}

// refit leaves the track on all the logs.
func (r *Rounds) refit(ctx context.Context, f *fitter, m member, fresh []stretch) (e estimate, err error) {
	if len(f.free) == 0 || r.seen > 0 && f.weights > 0 {
		e, err = f.trackOf(ctx, m, f.logs)
	} else if e, err = f.findParams(ctx, m, f.logs); err == nil {
		e, err = f.settleAll(ctx, e, f.logs)
	}
	if err != nil || f.weights == 0 {
		return e, err
	}
	members, length := []member{e.member}, max(roundLesson, f.firstLength())
	l := lesson{length: length, updates: 4000, rate: 0.003, decay: 0.01}
	if r.seen == 0 {
		members, err = f.prepare(e.member, f.logs, 1)
		l.length, l.rate = f.firstLength(), 0.01
	}
	if err == nil {
		members, err = f.school(ctx, e.member, members, f.logs, slices.Repeat(fresh, (recentWeight-1)*min(r.seen, 1)), l, length)
	}
	if err != nil {
		return e, err
	}
	return estimate{member: members[0]}, nil
}
