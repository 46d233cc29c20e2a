package certify

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// tally gathers episodes for a verdict.
type tally struct {
	spec     *model.Spec
	known    []support
	samples  []sample
	worst    map[int]*worstShare // by the signals' places
	diverged int
	// rare holds what each signal owes to outcomes that the episodes missed, and spoiling the chance of one that diverges.
	rare     []rareCost
	spoiling float64
	// exact holds if every episode is the same, so that one shows the expectation.
	exact bool
}

func newTally(spec *model.Spec) *tally {
	t := &tally{spec: spec, known: supports(spec), samples: make([]sample, len(spec.Signals)), worst: map[int]*worstShare{}, rare: make([]rareCost, len(spec.Signals)), exact: spec.Deterministic()}
	for i, signal := range spec.Signals {
		if signal.Worst > 0 {
			t.worst[i] = &worstShare{signal, newRanking(signal.Worst)}
		}
	}
	return t
}

// add takes rows of Loop.Returns.
func (t *tally) add(rows []float64) {
	width := len(t.samples) + 1
	column := make([]float64, len(rows)/width)
	for i := range t.samples {
		for j := range column {
			column[j] = rows[j*width+i]
		}
		if t.samples[i].add(column); t.worst[i] != nil {
			t.worst[i].add(column)
		}
	}
	for j := range column {
		t.diverged += int(rows[j*width+width-1])
	}
}

// counted gives Signal.Counted at the level of the episodes so far.
func (t *tally) counted(signal int) func(value float64) float64 {
	w, mean := t.worst[signal], t.samples[signal].mean
	if w == nil || math.IsNaN(mean) || math.IsInf(mean, 0) {
		return func(value float64) float64 { return value }
	}
	level := w.level()
	return func(value float64) float64 { return w.Counted(value, level) }
}

func (t *tally) verdict(risk float64) *Verdict {
	v := &Verdict{Episodes: int(t.samples[0].count), Diverged: t.diverged, risk: share(t.spec, risk)}
	for i := range t.samples {
		s, known := &t.samples[i], t.known[i]
		if i == 0 {
			known.jump = 0 // a penalty that is never paid should not blur the objective
		}
		e := Estimate{Mean: s.mean, Low: s.mean, High: s.mean}
		switch {
		case t.exact:
		case t.worst[i] != nil:
			e = t.worst[i].estimate(s, known, v.risk)
		default:
			e = s.estimate(known, v.risk)
			e.Chance = known.isChance()
		}
		if rare := t.rare[i]; rare.mean != 0 {
			doubt := distuv.UnitNormal.Quantile(1-v.risk) * math.Sqrt(rare.variance)
			e.Mean, e.Low, e.High, e.StdErr, e.Otherwise = e.Mean+rare.mean, e.Low+rare.mean-doubt, e.High+rare.mean+doubt, math.Sqrt(e.StdErr*e.StdErr+rare.variance), 0
			v.note("%s includes %+.3g for an outcome of a draw that is too rare to have come up in %d episodes, and was tried on purpose", title(t.spec, i), rare.mean, v.Episodes)
		}
		if i == len(t.spec.StatedSignals()) { // a share of steps, so that a bound of 1 always holds
			e.High = min(e.High, 1)
		}
		v.Signals = append(v.Signals, e)
	}
	v.decide(t.spec, summingError(t.spec))
	if v.Diverged > 0 {
		v.note("%d of %d episodes became NaN or infinite, which fails the certificate", v.Diverged, v.Episodes)
		if len(t.spec.Algebraics) > 0 {
			v.note("an algebraic variable is NaN where its equation has no solution near its guess")
		}
	} else if !t.exact {
		v.explain(t.spec)
		t.explainObjective(v)
	}
	if t.spoiling > 0 {
		for i := range v.Signals {
			v.doubt(i, HeavyTail)
		}
		v.note("an outcome of a draw that never came up, with a chance of about %.2g in an episode, makes it NaN or infinite", t.spoiling)
	}
	return v
}

// summingError is the share of a value that the rounding of float64 can add up to over an episode.
func summingError(spec *model.Spec) float64 { return float64(spec.Horizon+16) * 0x1p-52 }

// share is each constraint's part of a verdict's risk.
func share(spec *model.Spec, risk float64) float64 {
	return risk / float64(max(len(spec.Constraints()), 1))
}

func (t *tally) explainObjective(v *Verdict) {
	s, e := &t.samples[0], v.Signals[0]
	switch few := max(s.outliers(&s.above), s.outliers(&s.below)); {
	case t.known[0].ends || v.Episodes < 2:
	case e.needed > float64(v.Episodes):
		v.note("the objective's worst %.6g%% is too few episodes to bound its mean, which may be far worse: that takes at least %.0f, and %d were run", 100*t.spec.Signals[0].Worst, e.needed, v.Episodes)
	case few > 0 && t.worst[0] == nil:
		v.note("the objective is ruled by a few episodes: %d of %d make up over half of its mean, and the median is %.4g", few, v.Episodes, s.centre)
	case math.IsInf(e.High-e.Low, 0):
		v.note("the objective's tail is too heavy for a sample to bound its mean; the median is %.4g", s.centre)
	}
}
