package review

import (
	"math"
	"slices"
)

// ladder finds how far a quantity may deviate. It walks its rungs until one is kept and the next is broken, and then halves that gap.
type ladder struct {
	// rungs rise, and first is the place of the one that is tried first.
	rungs []float64
	first int
	whole bool // only whole deviations exist
	// kept is the greatest deviation that was seen to be, and broken the least that was not, or 0 for none.
	kept, broken float64
}

// next is the deviation to try, or 0 once the limit is known to within a gap.
func (l *ladder) next(gap float64) float64 {
	switch {
	case len(l.rungs) == 0:
		return 0
	case l.kept == 0 && l.broken == 0:
		return l.rungs[l.first]
	case l.broken == 0:
		return l.rungBeside(l.kept, 1)
	case l.kept == 0:
		return l.rungBeside(l.broken, -1)
	case l.whole && l.broken-l.kept > 1:
		return math.Floor((l.kept + l.broken) / 2)
	case !l.whole && l.broken-l.kept > gap:
		return math.Sqrt(l.kept * l.broken)
	default:
		return 0
	}
}

// rungBeside is 0 past either end.
func (l *ladder) rungBeside(rung float64, side int) float64 {
	if at := slices.Index(l.rungs, rung) + side; at >= 0 && at < len(l.rungs) {
		return l.rungs[at]
	}
	return 0
}

// shares are the rungs of most ladders. Those far out lie closer, since a loop may fail in a band and hold again beyond it.
var shares = []float64{0.04 / 1024, 0.04 / 256, 0.04 / 64, 0.04 / 16, 0.01, 0.04, 0.16, 0.5, 1, 2, 4, 10, 30, 100}

// smoothLadder goes up to so many times a scale.
func smoothLadder(scale, most float64) ladder {
	l := ladder{first: slices.Index(shares, 0.04)}
	for _, share := range shares {
		if share <= most {
			l.rungs = append(l.rungs, share*scale)
		}
	}
	return l
}

// wholeLadder goes up to most, which may be 0.
func wholeLadder(most float64) ladder {
	l := ladder{whole: true}
	for rung := 0.0; rung < most; {
		rung = min(rung+max(math.Floor(rung/3), 1), most)
		l.rungs = append(l.rungs, rung)
	}
	return l
}
