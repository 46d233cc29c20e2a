package fit

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/fitted"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

const (
	// A simulator's model is for finding a policy, which needs it to be right over a few steps.
	roundLesson = 8
	// mostStarts of the logs' episodes are kept.
	mostStarts = 256
	// The latest experiments are drawn so many times as often, since the next policy will be like theirs.
	recentWeight = 3
)

// Rounds fits a simulator's logs again as they grow, each time going on from the last fit. The simulator judges the
// policies, so its model is one plant, whose states are held where the logs went.
type Rounds struct {
	member   member
	networks []fitted.Network
	seen     int // experiments
}

// Fit takes all the logs so far. Its UnseenError is the last model's on those that are new, and NaN at first.
func (r *Rounds) Fit(ctx context.Context, job Job) (*Outcome, error) {
	f, err := newFitter(job)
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
	o.Model.Disturbance = f.noiseOf(e.member, pushes, knob("NOISE", 1), true, recent)
	if n := o.Model.Disturbance; n != nil && knob("LASTING", 0) == 0 {
		for i := range n.Of {
			n.White[i], n.Lasting[i] = float32(math.Hypot(float64(n.White[i]), float64(n.Lasting[i]))), 0
		}
	}
	if knob("DEBUG", 0) > 0 && o.Model.Disturbance != nil {
		println("residual", rowsOf(f.logs), slices.Max(o.Model.Disturbance.White), o.Model.Disturbance.White[0], o.Model.Disturbance.Persistence[0])
	}
	return o, err
}

// refit leaves the track on all the logs.
func (r *Rounds) refit(ctx context.Context, f *fitter, m member, fresh []stretch) (e estimate, err error) {
	switch {
	case len(f.free) > 0 && (r.seen == 0 || f.weights == 0):
		if e, err = f.findParams(ctx, m, f.logs); err == nil {
			e, err = f.settleAll(ctx, e, f.logs)
		}
	case len(f.estimated) > 0:
		f.follow(m, f.logs)
		e, err = f.settle(ctx, m, f.logs, f.longest(m, f.logs), startsOnly)
	default:
		f.follow(m, f.logs)
		f.measureStates(f.logs)
		e.member = m
	}
	if err != nil || f.weights == 0 {
		return e, err
	}
	members, length := []member{e.member}, max(int(knob("K", roundLesson)), f.firstLength())
	l := lesson{length: length, updates: int(knob("UPD", 2500)), rate: knob("RATE", 0.003), decay: knob("DECAY", 0.01)}
	if r.seen == 0 {
		members, err = f.prepare(e.member, f.logs, 1)
		l.length, l.rate = f.firstLength(), 0.01
	} else {
		err = f.scaleInputs(e.member, f.logs, false)
	}
	if err == nil {
		members, err = f.school(ctx, e.member, members, slices.Concat(f.logs, slices.Repeat(fresh, (recentWeight-1)*min(r.seen, 1))), l, length)
	}
	if err != nil {
		return e, err
	}
	if e.member = members[0]; !f.complete {
		f.follow(e.member, f.logs)
		return f.settle(ctx, e.member, f.logs, f.longest(e.member, f.logs), startsOnly)
	}
	return e, nil
}

// startsTable has the felt states at the first row of the latest experiments. Where those are few, a policy would learn them
// by heart. So more are drawn with the same means and spreads, and each is moved to the nearest state that a log had.
func (f *fitter) startsTable() *fitted.Table {
	if len(f.felt) == 0 {
		return nil
	}
	var rows []int
	for _, s := range f.logs[max(len(f.logs)-mostStarts, 0):] {
		rows = append(rows, s.first)
	}
	t, names := &fitted.Table{}, model.ElementNames(f.States)
	means, spreads := make([]float64, len(f.felt)), make([]float64, len(f.felt))
	for i, state := range f.felt {
		var values []float64
		for _, row := range rows {
			values = append(values, f.tracked(row)[state])
		}
		means[i], spreads[i] = stat.PopMeanStdDev(values, nil)
		t.Of = append(t.Of, names[state])
	}
	known := slices.Clone(rows)
	for _, s := range some(cut(f.logs, 1), filteredRows) {
		known = append(known, s.first)
	}
	for _, draws := range stratified(engine.Draws{Normals: len(f.felt)}, mostStarts-len(rows)) {
		distances := make([]float64, len(known))
		for k, row := range known {
			for i, state := range f.felt {
				off := (f.tracked(row)[state] - means[i] - spreads[i]*draws[1][i]) / max(spreads[i], leastResidual*f.spreads[state])
				distances[k] += off * off
			}
		}
		rows = append(rows, known[floats.MinIdx(distances)])
	}
	for _, row := range rows {
		start := make([]float32, len(f.felt))
		for i, state := range f.felt {
			start[i] = float32(f.tracked(row)[state])
		}
		t.Rows = append(t.Rows, start)
	}
	return t
}
