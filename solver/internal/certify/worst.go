package certify

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// To bound its mean, a worst share must hold fewestWorst episodes, of at least fewestRanked, which show the tail's shape.
const fewestWorst, fewestRanked = 20, 200

// EpisodesForWorst is the fewest episodes that bound the worst share of each of some signals, and 0 if none has one.
func EpisodesForWorst(signals ...model.Signal) int {
	if share := model.LeastShare(signals); share < 1 {
		return max(int(math.Ceil(fewestWorst/share)), fewestRanked)
	}
	return 0
}

// worstShare gathers a signal that is the mean of its worst episodes. Its losses are the values in the sign where more is worse.
//
// That mean is the least, over all levels, of the level plus the mean excess over it, divided by the share. So a bound on
// the mean excess over the sample's own quantile gives the bad end. That the level was picked on the same episodes costs
// about one episode's mean excess, and the bound adds one of the farthest.
type worstShare struct {
	model.Signal
	losses *ranking
}

func (w *worstShare) add(values []float64) { w.losses.add(values, -w.Sign) }

// level is Signal.Level of all the episodes so far, which must be finite.
func (w *worstShare) level() float64 { return -w.Sign * w.losses.loss(w.Worst*w.losses.count) }

func (w *worstShare) tooFew() bool { return int(w.losses.count) < EpisodesForWorst(w.Signal) }

// spread is the farthest that an episode's counted value lies from the level, and the standard error of their mean.
func (w *worstShare) spread() (extent, stdErr float64) {
	s := w.losses.excess(-w.Sign * w.level())
	return s.above.extent() / w.Worst, math.Sqrt(s.squares) / s.count / w.Worst
}

// estimate bounds the share's mean on each side, at a risk each. plain is the sample of the same values.
func (w *worstShare) estimate(plain *sample, known support, risk float64) Estimate {
	e := plain.estimate(known, risk)
	if math.IsNaN(e.Mean) || math.IsInf(e.Mean, 0) {
		return e
	}
	bad := &plain.above
	if w.Sign > 0 {
		e, bad, known.low, known.high = e.negated(), &plain.below, -known.high, -known.low
	}
	if known.ends && known.low < known.high {
		e = w.ofTwoValues(e, known, risk)
	} else {
		e = w.ofAnyValues(e, bad, known, risk)
	}
	if w.Sign > 0 {
		return e.negated()
	}
	return e
}

// negated subtracts from 0, which gives no negative zero.
func (e Estimate) negated() Estimate {
	e.Mean, e.Low, e.High = 0-e.Mean, 0-e.High, 0-e.Low
	return e
}

// ofTwoValues is exact, since the share's mean rises with the chance of the greater loss, as the plain mean does.
func (w *worstShare) ofTwoValues(plain Estimate, known support, risk float64) Estimate {
	of := func(mean float64) float64 { return min(known.low+(mean-known.low)/w.Worst, known.high) }
	e := Estimate{Mean: of(plain.Mean), Low: of(plain.Low), High: of(plain.High)}
	if e.Low < known.high {
		e.StdErr = plain.StdErr / w.Worst
	}
	if allowed := (-w.Sign*w.Bound - known.low) / (known.high - known.low); allowed >= 0 && allowed < 1 {
		e.needed = EpisodesForChance(model.Signal{Sign: -1, Bound: w.Worst * allowed}, risk)
	}
	return e
}

func (w *worstShare) ofAnyValues(plain Estimate, bad *tail, known support, risk float64) Estimate {
	n := w.losses.count
	level := w.losses.loss(w.Worst * n)
	excess := w.losses.excess(level)
	room := support{high: known.high - level, jump: plain.unseenJump}
	if excess.squares == 0 { // whatever a condition did, it never passed the level
		room.jump = known.jump
	} else {
		excess.above.within = bad
	}
	past := excess.estimate(room, risk)
	e := Estimate{
		Mean: level + past.Mean/w.Worst, StdErr: past.StdErr / w.Worst, High: level + past.High/w.Worst,
		Otherwise: past.Otherwise, unseenJump: plain.unseenJump, needed: float64(EpisodesForWorst(w.Signal)),
	}
	// A wider share is milder, so it gives the good end where this one holds too few.
	wider := min(max(w.Worst, fewestWorst/n), 1)
	low, stdErr := w.goodEnd(wider, risk)
	if e.Low = max(low, known.low); w.tooFew() {
		e.High, e.Otherwise, e.StdErr = math.Inf(1), 0, stdErr*math.Sqrt(wider/w.Worst)
	}
	e.High = min(e.High, max(known.high, e.Mean))
	e.Low = min(e.Low, e.Mean)
	return e
}

// goodEnd bounds a share's mean loss from below, and gives its standard error. The bound on the excess would hold at the true
// quantile, which is not known. No level has a lower mean than the sample's own, and none that is near enough to matter has
// a wider interval than the lowest of them.
func (w *worstShare) goodEnd(share, risk float64) (low, stdErr float64) {
	within, z := share*w.losses.count, distuv.UnitNormal.Quantile(1-risk)
	level := w.losses.loss(within)
	own := w.losses.excess(level).estimate(anything, risk)
	widest := w.losses.excess(w.losses.loss(within+z*math.Sqrt(within)+z*z)).estimate(anything, risk)
	return level + (own.Mean-(widest.Mean-widest.Low))/share, own.StdErr / share
}
