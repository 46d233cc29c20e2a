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

// otherStarts of the params are tried beside the user's, each scattered by a factor with this logarithm.
var otherStarts = []float64{0.5, 0.05, 1, 0.15, 0.5, 0.05}

// shortest is a stretch that says well more than its start takes to fix.
func (f *fitter) shortest(stretches []stretch) int {
	readings := 0
	for _, column := range f.readings {
		readings += len(within(column, stretches))
	}
	return max(8, int(math.Ceil(6*float64(len(f.estimated))*float64(rowsOf(stretches))/float64(max(readings, 1)))))
}

// longest is the length to which stretches may grow. A start that is not estimated is known only where the log shows it.
func (f *fitter) longest(m member, stretches []stretch) int {
	f.measureStates(stretches)
	whole := longestOf(stretches)
	if len(f.estimated) == 0 && !f.complete {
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

// explore finds the best params on some stretches, from several starts, and leaves the track on them.
func (f *fitter) explore(ctx context.Context, start member, stretches []stretch) (best estimate, err error) {
	first := f.shortest(stretches)
	if len(f.estimated) == 0 && !f.complete {
		first = longestOf(stretches)
	}
	best, length, err := f.grow(ctx, start, stretches, first, 0)
	if err != nil {
		return best, err
	}
	for try := 0; try <= len(otherStarts) && len(f.free) > 0; try++ {
		other := start.clone()
		for i, place := range f.free[:len(f.free)*min(try, 1)] {
			other.x[place] = min(max(other.x[place]*math.Exp(f.random.NormFloat64()*otherStarts[try-1]), f.low[i]), f.high[i])
		}
		rival, _, err := f.grow(ctx, other, stretches, max(length>>(2*(try%3)), first), length)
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
