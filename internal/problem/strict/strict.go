// Package strict picks how to integrate a plant: as cheaply as will do for a search, and with each
// episode's error held in check for a verdict.
package strict

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/integrate"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// Level is how accurate an adaptive stepping is.
type Level int

// The levels. A search needs no more than Rough, and a verdict starts at Close.
const (
	Rough Level = iota
	Close
	Closer
	Closest
)

// At is an adaptive stepping at another level.
func At(level Level, by integrate.Stepping) integrate.Stepping {
	by.Tolerance, by.Substeps = [...]float64{1e-3, 1e-5, 1e-7, 1e-9}[level], [...]int{128, 256, 1024, 4096}[level]
	return by
}

// sample is what some episodes showed of an adaptive stepping. Each list has an element for each episode.
type sample struct {
	// spans holds, for each state, the distance between its least and its greatest value.
	spans [][]float64
	// tries and forced are integrate.Result's strain, for each step.
	tries, forced []float64
	diverged      int
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value / float64(len(values))
	}
	return sum
}

// median leaves out what is not finite, and is 0 if nothing is.
func median(values []float64) float64 {
	values = slices.DeleteFunc(slices.Clone(values), func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) })
	if slices.Sort(values); len(values) == 0 {
		return 0
	}
	return values[len(values)/2]
}

// fitted is an adaptive stepping, and how it fared.
type fitted struct {
	*model.Spec
	sample
}

// fit measures the states' scales, and picks the method that copes best, and then the one that costs least.
func fit(spec *model.Spec, level Level, run func(*model.Spec) (sample, error)) (*model.Spec, error) {
	const easy = 8 // substeps, which no implicit method would beat
	best, err := fitMethod(spec, level, false, run)
	if err != nil || mean(best.tries) <= easy && mean(best.forced) == 0 {
		return best.Spec, err
	}
	implicit, err := fitMethod(spec, level, true, run)
	if errors.Is(err, graph.ErrTooLarge) {
		return best.Spec, nil
	}
	if err == nil && cmp.Or(implicit.diverged-best.diverged, cmp.Compare(mean(implicit.forced), mean(best.forced)), cmp.Compare(implicit.Effort(), best.Effort())) < 0 {
		best = implicit
	}
	return best.Spec, err
}

func fitMethod(spec *model.Spec, level Level, implicit bool, run func(*model.Spec) (sample, error)) (f fitted, err error) {
	by := At(Rough, integrate.Stepping{Implicit: implicit})
	for range 2 { // the first pass has no scales
		if f.Spec, err = spec.Stepped(by); err == nil {
			f.sample, err = run(f.Spec)
		}
		if err != nil {
			return f, err
		}
		by.Scales = nil
		for i, spans := range f.spans {
			if spec.HasRate[i] { // as a power of 2, so that like policies share their compiled code
				by.Scales = append(by.Scales, math.Exp2(math.Floor(math.Log2(median(spans)))))
			}
		}
		by = At(level, by)
	}
	f.Stepping.Tries = mean(f.tries)
	return f, nil
}

// Ladder lists the even steppings that cost more than a problem's own and less than some effort, the cheapest first.
func Ladder(spec *model.Spec, effort float64) (rungs []integrate.Stepping) {
	const probe = 16 // substeps
	each := map[bool]float64{}
	for _, implicit := range []bool{false, true} {
		stepped, err := spec.Stepped(integrate.Stepping{Implicit: implicit, Substeps: probe})
		if err != nil { // it is too large
			continue
		}
		each[implicit] = stepped.Effort() / probe
		for substeps := 1; substeps <= model.MaxSubsteps; substeps += (substeps + 1) / 2 {
			finer := substeps > spec.Stepping.Substeps || implicit != spec.Stepping.Implicit
			if cost := each[implicit] * float64(substeps); finer && cost < effort && (cost > spec.Effort() || !spec.Stepping.Implicit) {
				rungs = append(rungs, integrate.Stepping{Implicit: implicit, Substeps: substeps})
			}
		}
	}
	slices.SortStableFunc(rungs, func(a, b integrate.Stepping) int {
		return cmp.Compare(each[a.Implicit]*float64(a.Substeps), each[b.Implicit]*float64(b.Substeps))
	})
	return rungs
}
