package fit

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/fault"
)

const (
	// exploredRows of a long log are enough to find the right valley.
	exploredRows = 1 << 14
	// A long log is cut into at least fewestShots, of at least longShot rows, which can run side by side.
	fewestShots, longShot = 64, 4096
)

// shortest is a stretch that says well more than its start takes to fix.
func (f *fitter) shortest(stretches []stretch) int {
	readings := 0
	for _, column := range f.readings {
		readings += len(within(column, stretches))
	}
	return max(8, int(math.Ceil(6*float64(len(f.estimated))*float64(rowsOf(stretches))/float64(max(readings, 1)))))
}

// startsUnknown holds if a run cannot start in the middle of an experiment: its states are neither estimated nor all shown.
func (f *fitter) startsUnknown() bool { return len(f.estimated) == 0 && !f.complete }

// longest is the length to which stretches may grow.
func (f *fitter) longest(m member, stretches []stretch) int {
	f.measureStates(stretches)
	whole := longestOf(stretches)
	if f.startsUnknown() {
		return whole
	}
	return min(whole, max(f.steadyFor(m, sample(stretches, exploredRows)), f.shortest(stretches)), max(longShot, rowsOf(stretches)/fewestShots))
}

// grow fits ever longer stretches, each length starting from the last one's runs. Short ones have few false minima, and
// long ones show what is slow. They end at a given length or, for 0, where a free run stops being steady.
func (f *fitter) grow(ctx context.Context, m member, stretches []stretch, length, end int) (e estimate, _ int, err error) {
	if err := f.firstTrack(m, stretches); err != nil {
		return e, 0, err
	}
	for {
		if e, err = f.newton(ctx, f.onTrack(m, cut(stretches, length)), roughly); err != nil {
			return e, 0, err
		}
		f.retrack(e)
		next := min(4*length, end)
		if m = e.member; end == 0 {
			next = min(4*length, f.longest(m, stretches))
		}
		if next <= length {
			return e, length, nil
		}
		length = next
	}
}

// otherStarts has a member itself, and then pairs on opposite sides of it, ever farther out.
func (f *fitter) otherStarts(m member) (starts []member) {
	if len(f.free) == 0 {
		return nil
	}
	starts = []member{m}
	for _, distance := range []float64{0.05, 0.15, 0.5, 1} {
		ahead, behind := m.clone(), m.clone()
		for i, place := range f.free {
			factor := math.Exp(math.Copysign(distance, f.random.NormFloat64()))
			ahead.x[place], behind.x[place] = min(max(m.x[place]*factor, f.low[i]), f.high[i]), min(max(m.x[place]/factor, f.low[i]), f.high[i])
		}
		starts = append(starts, ahead, behind)
	}
	return starts
}

// explore finds the best params on some stretches, from several starts, and leaves the track on them.
func (f *fitter) explore(ctx context.Context, start member, stretches []stretch) (best estimate, err error) {
	first := f.shortest(stretches)
	if f.startsUnknown() {
		first = longestOf(stretches)
	}
	best, length, err := f.grow(ctx, start, stretches, first, 0)
	if err != nil {
		return best, err
	}
	for try, other := range f.otherStarts(start) {
		from := first
		if try == 0 {
			from = length // the user's values, straight on the longest stretches
		}
		rival, _, err := f.grow(ctx, other, stretches, from, length)
		if err != nil {
			return best, err
		}
		_, own := f.rescaled(best)
		if _, its := f.rescaled(rival); its < own-1 {
			best = rival
		}
	}
	if !slices.ContainsFunc(best.misfits, func(m misfit) bool { return !m.diverged }) {
		return best, fault.Input("the plant's formulas give NaN or infinity on every stretch of the log, from the params' starting values and from the states' init. Start nearer the truth, or guard them, as in sqrt(max(x, 0))")
	}
	f.retrack(best)
	f.measureStates(stretches)
	return best, nil
}

// trackOf lays the track along a member's runs over some stretches.
func (f *fitter) trackOf(ctx context.Context, m member, stretches []stretch) (estimate, error) {
	if err := f.firstTrack(m, stretches); err != nil || len(f.estimated) == 0 {
		return estimate{member: m}, err
	}
	return f.settle(ctx, m, stretches, f.longest(m, stretches), startsOnly)
}

// settle fits a member to all of some stretches, or only their starts to the member.
func (f *fitter) settle(ctx context.Context, m member, stretches []stretch, length int, a aim) (e estimate, err error) {
	if e, err = f.newton(ctx, f.onTrack(m, cut(stretches, length)), a); err == nil {
		f.retrack(e)
	}
	return e, err
}
