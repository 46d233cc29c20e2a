package fit

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/integrate"
)

// steppings are tried in turn, after the problem's own.
var steppings = []integrate.Stepping{
	{Substeps: 2}, {Substeps: 4}, {Substeps: 8}, {Implicit: true, Substeps: 8}, {Substeps: 32}, {Implicit: true, Substeps: 32}, {Implicit: true, Substeps: 128},
}

// refine makes the integration fine enough that the params do not take up its error, and reports whether it became finer.
// It tries no more than so many substeps.
func (f *fitter) refine(m member, stretches []stretch, most int) (finer bool, err error) {
	const tolerance = 1e-3
	if !f.Continuous() {
		return false, nil
	}
	own, before := f.stated, f.Stepping
	tried := slices.DeleteFunc(slices.Clone(steppings), func(s integrate.Stepping) bool { return s.Substeps > most || s.Substeps <= own.Substeps && !s.Implicit })
	best, least := f.plant, math.Inf(1)
	for _, by := range slices.Insert(tried, 0, own) {
		coarse, err := f.steppedBy(by)
		if by.Substeps *= 4; err != nil {
			continue // the implicit method is too large
		}
		fine, err := f.steppedBy(by)
		if err != nil {
			return false, err
		}
		gap, err := f.gapBetween(coarse, fine, m, stretches)
		if err != nil {
			return false, err
		}
		if gap < least/2 {
			best, least = coarse, gap
		}
		if gap < tolerance {
			break
		}
	}
	if best.Stepping.Substeps == before.Substeps && best.Stepping.Implicit == before.Implicit {
		return false, nil
	}
	return best.Effort() > f.Effort(), f.adopt(best)
}

func (p *plant) steppedBy(by integrate.Stepping) (_ *plant, err error) {
	changed, open := *p, *p.Open
	changed.Open = &open
	open.Spec, err = p.Stepped(by)
	return &changed, err
}

// gapBetween is how far one step of two plants differs on most of the track, as a share of the step's own size.
func (f *fitter) gapBetween(coarse, fine *plant, m member, stretches []stretch) (float64, error) {
	const rows = 200
	one, err := f.stepperOf(coarse)
	if err != nil {
		return 0, err
	}
	other, err := f.stepperOf(fine)
	if err != nil {
		return 0, err
	}
	gaps, moves := make([][]float64, f.StateSize), make([][]float64, f.StateSize)
	for _, s := range some(cut(sample(stretches, exploredRows), 1), rows) {
		x := f.xAt(m, s.first)
		for i, state := range f.felt { // on a smooth track, a fast mode would lie still
			x[state] *= 1 + 0.01*math.Cos(float64(s.first*(i+1)))
		}
		one.step(m.weights, x, s, s.first)
		other.step(m.weights, x, s, s.first)
		for _, state := range f.felt {
			gap := math.Abs(one.next[state] - other.next[state])
			if math.IsNaN(gap) {
				gap = math.Inf(1)
			}
			gaps[state], moves[state] = append(gaps[state], gap), append(moves[state], math.Abs(other.next[state]-x[state]))
		}
	}
	most := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)*9/10] }
	worst := 0.0
	for _, state := range f.felt {
		if gap := most(gaps[state]); gap > 0 {
			worst = max(worst, gap/most(moves[state]))
		}
	}
	return worst, nil
}
