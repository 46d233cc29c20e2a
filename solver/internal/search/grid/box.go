package grid

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// A box is wider than the states that good policies visit by this share on each side. If all that any policy
	// reaches is at most wholeReach times as wide as those states, it takes all that.
	margin, wholeReach = 0.25, 3
	// A policy presses on a side if more than mostPressing of its steps lie within brink of it, or past it.
	brink, mostPressing = 0.05, 0.005
	// Positive states that span so great a ratio may be spaced by their logarithms.
	wideRatio = 4
	// Whole numbers that span at most so many each get a node from the start, since they may only name modes.
	fewWhole = 32
)

// span is an interval.
type span struct{ low, high float64 }

var nowhere = span{math.Inf(1), math.Inf(-1)}

func (s span) width() float64 { return s.high - s.low }

func (s span) with(value float64) span { return span{min(s.low, value), max(s.high, value)} }

func (s span) widened(share float64) span {
	return span{s.low - share*s.width(), s.high + share*s.width()}
}

// extent is what has been seen of one number of the state.
type extent struct {
	// visited covers good policies, and reached any.
	visited, reached span
	// logarithms holds if the axis may be even in them, and idle if nothing that follows reads the number.
	fractional, logarithms, idle bool
	period                       float64 // 0 for none
}

// box has an extent for each number of the state.
type box []extent

func newBox(p *plant) (b box) {
	for i := range p.size {
		b = append(b, extent{visited: nowhere, reached: nowhere, idle: p.read>>i&1 == 0})
	}
	return b
}

// note takes in some states, which a good policy may have visited.
func (b box) note(states []float64, visited bool) {
	for i, value := range states {
		if e := &b[i%len(b)]; math.Abs(value) < vec.Huge {
			if e.reached, e.fractional = e.reached.with(value), e.fractional || value != math.Floor(value); visited {
				e.visited = e.visited.with(value)
			}
		}
	}
}

func (e extent) spansDecades() bool {
	return e.fractional && !e.idle && e.period == 0 && e.visited.low > 0 && e.visited.high > wideRatio*e.visited.low
}

func (b box) allowLogarithms(allowed bool) {
	for i := range b {
		b[i].logarithms = allowed
	}
}

// whole is a box of all that can be reached.
func (b box) whole() box {
	return vec.Each(b, func(e extent) extent {
		e.visited = e.reached
		return e
	})
}

// covered is what an axis should cover. It keeps to what can be reached, since a model may be nonsense elsewhere.
func (e extent) covered() (s span, logarithmic bool) {
	s = e.visited.widened(margin)
	if logarithmic = e.logarithms && e.spansDecades(); logarithmic {
		factor := math.Pow(e.visited.high/e.visited.low, margin/2)
		s = span{e.visited.low / factor, e.visited.high * factor}
	} else if e.reached.width() <= wholeReach*e.visited.width() || e.visited.width() == 0 {
		s = e.reached
	}
	if s = (span{max(s.low, e.reached.low), min(s.high, e.reached.high)}); !e.fractional {
		s = span{math.Floor(s.low), math.Ceil(s.high)}
	}
	return s, logarithmic
}

// axis has about so many nodes.
func (e extent) axis(count int) axis {
	s, logarithmic := e.covered()
	switch {
	case e.period > 0:
		return axis{gap: e.period / float64(count-1), count: count - 1, wraps: true}
	case s.width() == 0 || e.idle:
		return axis{low: s.low, gap: 1, count: 1, exact: true}
	case logarithmic:
		return axis{low: math.Log(s.low), gap: math.Log(s.high/s.low) / float64(count-1), count: count, logarithmic: true}
	case !e.fractional:
		gap := max(math.Floor(s.width()/float64(max(count-1, fewWhole))), 1)
		return axis{low: s.low, gap: gap, count: int(math.Ceil(s.width()/gap)) + 1, exact: gap == 1}
	default:
		return axis{low: s.low, gap: s.width() / float64(count-1), count: count}
	}
}

func (b box) mesh(count int) *mesh {
	return newMesh(vec.Each(b, func(e extent) axis { return e.axis(count) }))
}

// confines reports whether some states press on a side that the plant could go past. The best policy may then lie outside.
func (b box) confines(states []float64) bool {
	pressing := 0.0
	for i, e := range b {
		s, logarithmic := e.covered()
		inner := s.widened(-brink)
		if factor := math.Pow(s.high/s.low, brink); logarithmic {
			inner = span{s.low * factor, s.high / factor}
		}
		if s.low <= e.reached.low {
			inner.low = s.low - brink*s.width()
		}
		if s.high >= e.reached.high {
			inner.high = s.high + brink*s.width()
		}
		for j := i; j < len(states) && e.period == 0 && !e.idle; j += len(b) {
			pressing += vec.Indicator(!(states[j] >= inner.low && states[j] <= inner.high))
		}
	}
	return pressing > mostPressing*float64(len(states)/len(b))
}

// some picks so many runs of a size, such as states, evenly.
func some[T any](states []T, size, count int) (picked []T) {
	for i := range count {
		picked = append(picked, states[i*(len(states)/size)/count*size:][:size]...)
	}
	return picked
}

// findPeriods marks the angles: numbers of which a whole turn changes nothing, although half a turn does.
func (s *solver) findPeriods(ctx context.Context, states []float64) error {
	const trials, tolerance = 32, 1e-4
	states, shares := some(states, s.size, trials), s.uniforms(trials*s.ActionSize)
	rowsAfter := func(number int, turn float64) (all []float64, err error) {
		turned := slices.Clone(states)
		for i := number; i < len(turned); i += s.size {
			turned[i] += turn
		}
		t := s.Horizon - 1 // at which final values count too
		err = s.each(ctx, t, s.choicesAt(t, turned).pointsAt(shares), []rule{ruleOf(s.draws, 0, 0)}, func(_ int, rows, _ []float64) { all = append(all, rows...) })
		return all, err
	}
	plain, err := rowsAfter(0, 0)
	if err != nil || !optim.Finite(plain) {
		return err
	}
	sizes := make([]float64, s.rowSize())
	for i, value := range plain {
		sizes[i%len(sizes)] = max(sizes[i%len(sizes)], math.Abs(value))
	}
	for number := range s.FullSize {
		for _, period := range []float64{2 * math.Pi, 360} {
			var same []bool
			for _, turns := range []float64{1, -1, 0.37} {
				rows, err := rowsAfter(number, turns*period)
				if err != nil {
					return err
				}
				floats.Sub(rows, plain)
				for i := number; i < len(rows); i += len(sizes) {
					rows[i] = math.Remainder(rows[i]-turns*period, period) * sizes[number] / period
				}
				for i := range rows {
					rows[i] = math.Abs(rows[i]) - tolerance*sizes[i%len(sizes)]
				}
				same = append(same, optim.Finite(rows) && floats.Max(rows) <= 0)
			}
			if e := &s.box[number]; same[0] && same[1] && !same[2] && e.period == 0 && e.visited.width() > period/wholeReach {
				e.period = period
			}
		}
	}
	return nil
}
