package integrate

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// Lengths are shares of the step.
const (
	// A substep as short as shortest is taken whatever its error. One as short as shortestLook counts as straight.
	shortest, shortestLook = 0x1p-36, 0x1p-20
	// A substep's length changes by a factor between these.
	mostShrinking, mostGrowth = 0.2, 5.0
	// sizeShare is what a state's size adds to its scale.
	sizeShare = 1.0 / 64
)

// progress is the state of an adaptive step's loop.
type progress struct {
	done, left, length, tries, forced graph.Expr
	y, rate                           graph.Expr
	// values holds the watched values at y.
	values, peaks graph.Expr
}

func (p progress) pack() graph.Expr {
	return graph.Concat(graph.Detach(graph.Concat(p.done, p.left, p.length, p.tries, p.forced)), p.y, p.rate, p.values, p.peaks)
}

func (s System) unpack(state graph.Expr, n int) progress {
	c := graph.Read(state)
	own := func() graph.Expr { return graph.Detach(c.Take(1)) }
	return progress{own(), own(), own(), own(), own(), c.Take(n), c.Take(n), c.Take(len(s.Watched)), c.Take(len(s.Watched))}
}

func (s System) watch(y, held graph.Expr) graph.Expr {
	if len(s.Watched) == 0 {
		return graph.Vector()
	}
	return s.Watch(y, held)
}

// adapt first tries the whole step as one substep.
func (s System) adapt(by Stepping, y, held graph.Expr) Result {
	zero, one, rate, values := graph.Of(0), graph.Of(1), s.Rate(y, held), s.watch(y, held)
	sound := finite(graph.Concat(y, rate))
	first := progress{sound.Not(), one, one, zero, zero, sound.Select(y, math.NaN()), rate, values, values}
	last := s.unpack(graph.Until(by.Substeps, first.pack(), held, func(state, held graph.Expr) graph.Expr {
		return s.try(by, s.unpack(state, y.Size()), held).pack()
	}), y.Size())
	return Result{last.y, last.peaks, graph.Concat(last.tries, last.forced)}
}

// try takes one substep, or learns that it must be shorter. Once half of the tries are spent, no substep is
// so short that the rest could not finish the step.
func (s System) try(by Stepping, p progress, held graph.Expr) progress {
	hurried := p.tries.GreaterEq(by.Substeps / 2)
	floor := hurried.Select(p.left.Div(graph.Of(by.Substeps).Sub(p.tries)), shortest)
	forced, length := p.length.LessEq(floor), p.length.Max(floor).Min(p.left)
	h, method, order := length.Mul(s.Dt), s.dormandPrince, 5.0
	if by.Implicit {
		method, order = s.rosenbrock, 3
	}
	a := method(p.y, p.rate, h, held)
	if absent(a.rate) {
		a.rate = s.Rate(a.y, held)
	}
	scale := p.rate.Abs().Mul(s.Dt * sizeShare) // for a state whose scale is not known
	if by.Scales != nil {
		scale = graph.Of(by.Scales).Select(by.Scales, scale)
	}
	scale = scale.Add(p.y.Abs().Max(a.y.Abs()).Mul(sizeShare)).Add(0x1p-100)
	excess := graph.Detach(a.error.Abs().Div(scale).Greatest().Div(by.Tolerance))
	excess = finite(graph.Concat(excess, a.rate)).Select(excess, math.Inf(1))
	seen := s.look(by, p, a, h, forced.Or(length.LessEq(shortestLook)), held)
	taken := forced.Or(excess.LessEq(1).And(seen.unclear.Not()))
	growth := excess.Max(0x1p-30).Log().Div(-order).Exp().Mul(0.9).Clip(mostShrinking, seen.unclear.Select(mostShrinking, mostGrowth))

	next := progress{left: taken.Select(p.left.Sub(length), p.left), length: length.Mul(growth), tries: p.tries.Add(1), forced: p.forced.Max(forced.Mul(hurried))}
	next.y, next.rate = taken.Select(a.y, p.y), taken.Select(a.rate, p.rate)
	if next.values, next.peaks = p.values, p.peaks; len(s.Watched) > 0 {
		next.values, next.peaks = taken.Select(seen.values, p.values), taken.Select(seen.peaks, p.peaks)
	}
	next.done = next.left.LessEq(0).Or(finite(next.y).Not())
	return next
}

// sighting is what the watched values did during a substep.
type sighting struct {
	values, peaks graph.Expr
	// unclear is 1 if one of them may have passed its peak unseen.
	unclear graph.Expr
}

// look follows the cubic that has the substep's ends and their rates. If the substep is the last resort, it follows
// the straight line instead, and a condition that may have held on it did.
func (s System) look(by Stepping, p progress, a attempt, h, lastResort, held graph.Expr) sighting {
	if len(s.Watched) == 0 {
		return sighting{unclear: graph.Of(0)}
	}
	change := a.y.Sub(p.y)
	early, late := lastResort.Select(0, a.settle(p.rate.Mul(h).Sub(change))), lastResort.Select(0, a.settle(change.Sub(a.rate.Mul(h))))
	centre := p.y.Add(change.Div(2))
	below, above := early.Min(late).Min(0).Div(8), early.Max(late).Max(0).Div(8)
	uppers := enclose(s.Outline, band{centre.Add(above.Add(below)), change.Div(2), above.Sub(below)}, held)
	seen, middles := sighting{values: s.Watch(a.y, held), unclear: graph.Of(0)}, s.Watch(centre.Add(early.Add(late).Div(8)), held)
	var peaks []graph.Expr
	for i, w := range s.Watched {
		peak, upper, slack := p.peaks.At(i).Max(seen.values.At(i)), graph.Detach(uppers[i]), graph.Of(0)
		if w.Condition {
			peak = lastResort.And(upper.Greater(0)).Select(peak.Max(1), peak)
		} else {
			inner := vertex(p.values.At(i), middles.At(i), seen.values.At(i))
			peak = peak.Max(inner.Greater(upper).Select(middles.At(i), inner))
			slack = peak.Abs().Add(w.Size).Mul(math.Sqrt(by.Tolerance))
		}
		peaks, seen.unclear = append(peaks, peak), seen.unclear.Or(upper.Greater(peak.Add(slack)))
	}
	seen.peaks, seen.unclear = graph.Concat(peaks...), seen.unclear.And(lastResort.Not())
	return seen
}

// vertex is the top of the parabola through three evenly spaced values if that lies among them, and otherwise the middle one.
func vertex(first, middle, last graph.Expr) graph.Expr {
	slope, bend := last.Sub(first).Div(2), middle.Mul(2).Sub(first).Sub(last)
	return slope.Abs().Less(bend).Select(middle.Add(slope.Square().Div(bend.Mul(2))), middle)
}
