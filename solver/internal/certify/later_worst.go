package certify

import "math"

// The worst share of the episodes' means over several stretches is milder than that of any one stretch. So a reach
// averages each stretch's own: its tally takes the plain mean of the values as Signal.Counted has them.

// tallyOfCounted is the tally of a whole reach.
func (h *hearing) tallyOfCounted(w window) *tally {
	t := h.tallyOver(w)
	for i, signal := range h.Spec.Signals {
		if signal.Worst > 0 {
			delete(t.worst, i)
			t.known[i] = support{low: math.Inf(-1), high: math.Inf(1), jump: t.known[i].jump / signal.Worst}
		}
	}
	return t
}

// averageWorst corrects a reach's verdict by those of its groups, one of whose tallies is given. The levels moved as the
// sample grew, which overstates the mean, and they say nothing while the shares hold too few episodes.
func averageWorst(all *Verdict, each []*Verdict, group *tally) {
	if group.exact {
		return
	}
	for i, w := range group.worst {
		var e Estimate
		for _, v := range each {
			one, n := v.Signals[i], float64(len(each))
			e.Mean, e.StdErr, e.Low, e.High = e.Mean+one.Mean/n, e.StdErr+one.StdErr/n, e.Low+one.Low/n, e.High+one.High/n
		}
		if counted := all.Signals[i]; !w.tooFew() {
			shift := e.Mean - counted.Mean
			e.StdErr, e.Otherwise = counted.StdErr, counted.Otherwise
			if e.Low, e.High = counted.Low+shift, counted.High; w.Sign > 0 {
				e.Low, e.High = counted.Low, counted.High+shift
			}
		}
		e.Low, e.High = max(e.Low, group.known[i].low), min(e.High, group.known[i].high)
		all.Signals[i] = e
	}
	all.decide(group.spec, summingError(group.spec))
}
