package integrate

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

const (
	// MaxUnknowns bounds the numbers that one root solves for together.
	MaxUnknowns = 16
	newtonTurns = 100
	// Newton's method has converged once a step under nearRoot of each unknown follows one that was at least
	// 1/contraction as long. The last step then leaves about its square.
	nearRoot, contraction = 1e-5, 0.1
	// It has also converged if it makes no headway, with steps that are within so many roundings.
	roundings = 1024
)

// newton is the state of the search for a root.
type newton struct {
	done, found graph.Expr
	// z is base + share × step. inverse is that of the Jacobian at base or, once done, at z.
	z, base, share, step, inverse graph.Expr
}

func (n newton) pack() graph.Expr {
	return graph.Concat(n.done, n.found, n.z, n.base, n.share, n.step, n.inverse)
}

func unpackNewton(state graph.Expr, n int) newton {
	c := graph.Read(state)
	return newton{c.Take(1), c.Take(1), c.Take(n), c.Take(n), c.Take(1), c.Take(n), graph.Reshape(c.Take(n*n), n)}
}

// Root is the z at which zero(z, known) is 0, by a damped Newton's method from a guess, and NaN if that
// fails. Its last step lies outside the loop, and gives it the derivative of the implicit function theorem.
func Root(zero *graph.Func, guess, known graph.Expr) graph.Expr {
	jacobian, err := lower.Jacobian(zero)
	if err != nil {
		return graph.Fail(err)
	}
	n, none := guess.Size(), graph.Of(0)
	first := newton{none, none, guess, guess, none, graph.Zeros(n), graph.Zeros(n * n)}
	last := unpackNewton(graph.Detach(graph.Until(newtonTurns, first.pack(), graph.Concat(guess.Select(guess.Abs(), 1), known), func(state, fixed graph.Expr) graph.Expr {
		now, rest := unpackNewton(state, n), graph.Read(fixed)
		unit, known := rest.Take(n), rest.Take(known.Size())
		return now.next(zero.Call(now.z, known), graph.Reshape(graph.Raise(jacobian, now.z, known), n).Inv(), unit).pack()
	})), n)
	return last.found.Select(last.z.Sub(last.inverse.Dot(zero.Call(last.z, known))), math.NaN())
}

// next goes on from z if that is nearer to the root than base, as base's own Jacobian measures it, and otherwise steps back.
func (n newton) next(residual, inverse, unit graph.Expr) newton {
	step, began := inverse.Dot(residual).Neg(), n.share.Greater(0)
	remaining, before := n.inverse.Dot(residual).Abs().Greatest(), n.step.Abs().Greatest()
	size := n.z.Abs().Add(unit)
	converged := remaining.LessEq(before.Mul(contraction)).Select(
		step.Abs().LessEq(n.z.Abs().Mul(nearRoot)).Least(), size.Add(step.Abs().Div(roundings)).Equal(size).Least())
	exact := residual.Equal(0).Least()
	found, nearer := exact.Or(began.And(converged)), finite(step).And(began.Not().Or(remaining.Less(before)))

	// A guess with no slope, as 0 is for z·|z|, is moved once.
	stuck := began.Or(nearer).Not()
	next := newton{found: found, done: found.Or(stuck.And(n.z.Sub(n.base).Abs().Greatest()))}
	next.base, next.step, next.share = nearer.Select(n.z, n.base), nearer.Select(step, n.step), nearer.Select(1, n.share.Div(4))
	next.inverse = nearer.Or(found).Select(finite(inverse).Select(inverse, 0), n.inverse)
	next.z = found.Select(n.z, next.base.Add(stuck.Select(unit.Div(2), next.step.Mul(next.share))))
	return next
}
