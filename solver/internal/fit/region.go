package fit

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/fitted"
)

const (
	// margin widens what the log covered, on each side, by a share of its width.
	margin = 0.1
	// outsideShare of a policy's steps may lie beyond that.
	outsideShare = 0.02
)

// box is the least and the greatest of each element of some vectors.
type box struct{ low, high []float64 }

func newBox(size int) box {
	return box{slices.Repeat([]float64{math.Inf(1)}, size), slices.Repeat([]float64{math.Inf(-1)}, size)}
}

// add passes over what float32 cannot hold.
func (b box) add(values []float64) {
	for i := range b.low {
		if math.Abs(values[i]) < math.MaxFloat32/4 {
			b.low[i], b.high[i] = min(b.low[i], values[i]), max(b.high[i], values[i])
		}
	}
}

// widened gives an element's ends with the margin, which always covers their rounding. Both are 0 if it had no value.
func (b box) widened(i int) (low, high float32) {
	if b.low[i] > b.high[i] {
		return 0, 0
	}
	extra := max(margin*(b.high[i]-b.low[i]), 1e-6*max(-b.low[i], b.high[i]))
	return float32(b.low[i] - extra), float32(b.high[i] + extra)
}

// visited is the box of the track, and of the readings that show a state.
func (f *fitter) visited(stretches []stretch) box {
	b, x := newBox(f.StateSize), make([]float64, f.StateSize)
	for _, s := range stretches {
		for row := s.first; row < s.end(); row++ {
			copy(x, f.tracked(row))
			f.correct(x, row)
			b.add(x)
		}
	}
	return b
}

// regionOf has the states that the log bears on, and the actions that it did not take to their limits.
func (f *fitter) regionOf(states box, actions []string, stretches []stretch) *fitted.Region {
	r, names := &fitted.Region{}, f.names()
	add := func(name string, b box, i int) {
		low, high := b.widened(i)
		r.Of, r.Low, r.High = append(r.Of, name), append(r.Low, low), append(r.High, high)
	}
	for _, state := range f.felt {
		add(names[state], states, state)
	}
	for i, name := range actions {
		values := within(f.given[i], stretches)
		b := box{[]float64{slices.Min(values)}, []float64{slices.Max(values)}}
		if low, high := b.widened(0); float64(low) > f.Min[i] || float64(high) < f.Max[i] {
			add(name, b, 0)
		}
	}
	if r.Of == nil {
		return nil
	}
	return r
}
