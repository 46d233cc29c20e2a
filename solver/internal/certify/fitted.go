package certify

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// leastKept is the least share of a budget's room that its Inner range keeps, so that there is something to aim at.
const leastKept = 0.02

// Range is where a mean must lie.
type Range struct{ Low, High float64 }

// judgePlants makes the verdict on a fitted model one about nearly every plant. Only the mean can show a budget to be violated.
func (h *hearing) judgePlants(ctx context.Context, drawn *tally, v *Verdict, risk float64) error {
	v.explainCoverage(h.Spec)
	p, err := h.newPlants(ctx)
	if p == nil || err != nil {
		return err
	}
	edges, err := p.edges(ctx, drawn, risk)
	if err != nil {
		return err
	}
	v.drawn, v.Inner = slices.Clone(v.Signals), drawn.inner(v, edges)
	h.Inner = v.Inner
	for _, far := range edges {
		e, signal := &v.Signals[far.signal], h.Spec.Signals[far.signal]
		if far.diverged {
			v.doubt(far.signal, UncertainPlant)
			v.note("on a plant that the log allows, episodes become NaN or infinite, so %q cannot be certified. %s", signal.Name, longerLog)
			continue
		}
		e.widen(far, signal, drawn.known[far.signal])
		past := far.sign*(far.Mean-far.bound) > 0
		switch holds := far.sign*(far.end(far.sign)-far.bound) <= summingError(h.Spec)*math.Abs(far.bound); {
		case e.Status == Violated || holds || far.Status == Feasible:
		case past && far.sign*(e.Mean-far.bound) <= 0:
			v.doubt(far.signal, UncertainPlant)
			v.note("%q is %.4g on average over the plants that the log allows, but %.4g on some, and yours may be one of those. %s", signal.Name, e.Mean, far.Mean, longerLog)
		default:
			v.doubt(far.signal, far.Doubt)
		}
	}
	return nil
}

const longerLog = "A longer log, or one whose actions vary more, would narrow them down"

// end is High for a sign of 1, and Low for -1.
func (e Estimate) end(sign float64) float64 {
	if sign > 0 {
		return e.High
	}
	return e.Low
}

// widen stretches an interval to an edge. The end that no bound faces is only as good as the ranking.
func (e *Estimate) widen(far edge, signal model.Signal, known support) {
	if signal.Within > 0 {
		far.milder = 0
	}
	if far.sign > 0 {
		e.Low, e.High = min(e.Low, max(e.Low-far.milder, known.low)), max(e.High, far.High)
	} else {
		e.Low, e.High = min(e.Low, far.Low), max(e.High, min(e.High+far.milder, known.high))
	}
}

// explainCoverage words the failure of the budget that a fit added.
func (v *Verdict) explainCoverage(spec *model.Spec) {
	if i := len(spec.StatedSignals()); i < len(spec.Signals) && v.Signals[i].Status != Feasible {
		v.note("%[1]s: in %.3[2]g%% of steps a state or an action lies outside the region that the log covered, and %.3[3]g%% may. The model was not tested there. "+
			"Log that region too or, to trust the formulas there, widen [fitted.covered] or add --set bound.%[1]s=1", model.CoverageName, 100*v.Signals[i].Mean, 100*spec.Signals[i].Bound)
	}
}

// MeasureInner gives a Verdict's Inner alone, on the trial's own stepping. It is nil where a verdict's would be.
func (t Trial) MeasureInner(ctx context.Context) (inner []Range, steps int64, err error) {
	h := &hearing{Trial: t}
	p, err := h.newPlants(ctx)
	if p == nil || err != nil {
		return nil, 0, err
	}
	drawn, err := p.sample(ctx, anyPlant)
	if err != nil || drawn.diverged > 0 {
		return nil, h.steps, err
	}
	edges, err := p.edges(ctx, drawn, Risk)
	if err != nil {
		return nil, h.steps, err
	}
	return drawn.inner(drawn.verdict(Risk), edges), h.steps, nil
}

// inner gives Verdict.Inner, from the verdict on a sample of all the plants.
func (t *tally) inner(v *Verdict, edges []edge) []Range {
	ranges := make([]Range, len(t.spec.Signals))
	for i, signal := range t.spec.Signals {
		ranges[i].Low, ranges[i].High = signal.Range()
	}
	for _, far := range edges {
		r, within := &ranges[far.signal], t.spec.Signals[far.signal].Within
		switch mean := v.Signals[far.signal].Mean; {
		case far.diverged || !(far.sign*(far.Mean-mean) > 0):
		case far.sign > 0:
			r.High = t.meanAtBound(far, mean)
		default:
			r.Low = t.meanAtBound(far, mean)
		}
		if centre, least := (r.Low+r.High)/2, leastKept*within; within > 0 && far.sign > 0 && r.High-centre < least {
			*r = Range{centre - least, centre + least}
		}
	}
	return ranges
}

// meanAtBound is the plants' mean under a like policy that takes the edge to its bound. The gap between the two is taken to
// stay the same: for a chance in standard deviations, and for a value with a best end, such as a square, as a ratio.
func (t *tally) meanAtBound(far edge, mean float64) float64 {
	best, n := t.known[far.signal].low, t.samples[far.signal].count
	if far.sign < 0 {
		best = t.known[far.signal].high
	}
	if t.spec.Signals[far.signal].Within > 0 || math.IsInf(best, 0) || !(far.sign*(far.bound-best) > 0) {
		return far.bound - (far.Mean - mean)
	}
	kept := (mean - best) / (far.Mean - best)
	if normal := distuv.UnitNormal; far.Chance && far.bound > 0 && far.bound < 1 {
		deviations := func(chance float64) float64 { return normal.Quantile((min(max(chance, 0), 1)*n + 1) / (n + 2)) }
		kept = (normal.CDF(normal.Quantile(far.bound)-deviations(far.Mean)+deviations(mean)) - best) / (far.bound - best)
	}
	return best + (far.bound-best)*max(kept, leastKept)
}

// onEveryPlant holds a later stretch to the Inner range, since only the first is run plant by plant.
func (h *hearing) onEveryPlant(signal int, l Later) Later {
	if h.Inner != nil && signal > 0 && signal < len(h.Spec.StatedSignals()) && l.Status == Feasible && l.Otherwise == 0 && (l.Low < h.Inner[signal].Low || l.High > h.Inner[signal].High) {
		l.Status, l.Doubt = Borderline, UncertainPlant
	}
	return l
}
