package grid

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// Each state tries so many actions for each element, from nearestProbe to farthestProbe widths past what is scanned.
	probes                      = 4
	nearestProbe, farthestProbe = 0.25, 16384
)

// probe tries actions outside the scanned ranges, which may only surround a local optimum. Their distances are random and
// even in their logarithms, so many states together leave no wide gap. It keeps in nearest, by element, the nearest values
// below and above the usual ones that gain more than a decision. A wider range would be scanned too coarsely.
func (s *solver) probe(ctx context.Context, t int, d *decision, next []float64, gain float64, nearest []span) error {
	if slices.Equal(d.scanned, d.limits) {
		return nil
	}
	var points, tried []float64
	for k := range probes * s.ActionSize {
		actions, moving := slices.Clone(d.actions), 1+k%(1<<s.ActionSize-1)
		for i, u := range s.uniforms(len(actions)) {
			scanned, limits := d.scanned[i], d.limits[i]
			if moving>>(i%s.ActionSize)&1 == 0 || scanned == limits {
				continue
			}
			away := s.usual[i%s.ActionSize].width() * nearestProbe * math.Pow(farthestProbe/nearestProbe, math.Abs(2*u-1))
			if actions[i] = d.allowed(i, scanned.high+away); scanned.high == limits.high || u < 0.5 && scanned.low > limits.low {
				actions[i] = d.allowed(i, scanned.low-away)
			}
		}
		points, tried = d.points(points, actions), append(tried, actions...)
	}
	values, err := s.worthBy(ctx, t, points, next, (*mesh).warily, []rule{s.rule})
	if err != nil {
		return err
	}
	for i, action := range tried {
		own, j := i%len(d.actions), i%s.ActionSize
		if action == d.actions[own] || !(values[i/s.ActionSize] > d.values[own/s.ActionSize]+gain) {
			continue
		}
		if action < s.usual[j].low {
			nearest[j].low = max(nearest[j].low, action)
		} else if action > s.usual[j].high {
			nearest[j].high = min(nearest[j].high, action)
		}
	}
	return nil
}

// everywhere is what probe leaves of an element's span if nothing gains.
var everywhere = span{math.Inf(-1), math.Inf(1)}

func anyGained(nearest []span) bool {
	return slices.ContainsFunc(nearest, func(s span) bool { return s != everywhere })
}

// widenUsual takes in what probes found.
func (s *solver) widenUsual(nearest []span) {
	for j, found := range nearest {
		for _, action := range []float64{found.low, found.high} {
			if math.Abs(action) < vec.Huge {
				s.usual[j] = s.usual[j].with(action)
			}
		}
	}
}
