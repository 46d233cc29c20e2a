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
	// values holds the watched values at y, and swings the most that each was seen to move in one try.
	values, peaks, swings graph.Expr
}

func (p progress) pack() graph.Expr {
	return graph.Concat(graph.Detach(graph.Concat(p.done, p.left, p.length, p.tries, p.forced)), p.y, p.rate, p.values, p.peaks, p.swings)
}

func (s System) unpack(state graph.Expr, n int) progress {
	c := graph.Read(state)
	own := func() graph.Expr { return graph.Detach(c.Take(1)) }
	return progress{own(), own(), own(), own(), own(), c.Take(n), c.Take(n), c.Take(len(s.Watched)), c.Take(len(s.Watched)), c.Take(len(s.Watched))}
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
	first := progress{sound.Not(), one, one, zero, zero, sound.Select(y, math.NaN()), rate, values, values, graph.Zeros(len(s.Watched))}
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
		// An implicit step takes a fast decay a little past 0, where a concentration would have no meaning.
		a.y = a.y.Mul(p.y).Less(0).And(a.y.Abs().LessEq(a.error.Abs().Mul(2))).Select(0, a.y)
		a.rate = s.Rate(a.y, held)
	}
	scale := p.rate.Abs().Mul(s.Dt * sizeShare) // for a state whose scale is not known
	if by.Scales != nil {
		scale = graph.Of(by.Scales).Select(by.Scales, scale)
	}
	scale = scale.Add(p.y.Abs().Max(a.y.Abs()).Mul(sizeShare)).Add(0x1p-100)
	excess := graph.Detach(a.error.Abs().Div(scale).Greatest().Div(by.Tolerance))
	excess = finite(graph.Concat(excess, a.rate)).Select(excess, math.Inf(1))
	lastResort := forced.Or(length.LessEq(shortestLook))
	seen := s.look(by, p, a, length, lastResort, held)
	unclear := seen.unclear.Or(s.mayHidePulse(p, a, h, scale.Mul(by.Tolerance), held)).And(lastResort.Not())
	taken := forced.Or(excess.LessEq(1).And(unclear.Not()))
	growth := excess.Max(0x1p-30).Log().Div(-order).Exp().Mul(0.9).Clip(mostShrinking, unclear.Select(mostShrinking, mostGrowth))

	next := progress{left: taken.Select(p.left.Sub(length), p.left), length: length.Mul(growth), tries: p.tries.Add(1), forced: p.forced.Max(forced.Mul(hurried))}
	next.y, next.rate = taken.Select(a.y, p.y), taken.Select(a.rate, p.rate)
	if next.values, next.peaks, next.swings = p.values, p.peaks, p.swings; len(s.Watched) > 0 {
		next.values, next.peaks, next.swings = taken.Select(seen.values, p.values), taken.Select(seen.peaks, p.peaks), graph.Detach(seen.swings)
	}
	next.done = next.left.LessEq(0).Or(finite(next.y).Not())
	return next
}
