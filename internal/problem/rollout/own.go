package rollout

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// ownParts is the user's own part of a controller. seen is the observation, and then these states.
type ownParts struct {
	initial []float64
	base    func(seen graph.Expr) graph.Expr // nil for none
	limits  func(seen graph.Expr) (low, high graph.Expr)
	advance func(m Move) graph.Expr
	choices feedback.Choices
}

func halves(x graph.Expr) (first, second graph.Expr) {
	parts := graph.Read(x)
	return parts.Take(x.Size() / 2), parts.Take(x.Size() / 2)
}

func partsOfProblem(spec *model.Spec) ownParts {
	parts := ownParts{
		initial: spec.PolicyInit, choices: spec.Choices,
		limits: func(seen graph.Expr) (low, high graph.Expr) {
			if spec.Limits == nil {
				return graph.Of(spec.Min), graph.Of(spec.Max)
			}
			return halves(spec.Limits.Call(seen))
		},
		advance: func(m Move) graph.Expr {
			if spec.Advance == nil {
				return graph.Vector()
			}
			return spec.Advance.Call(m.Obs, m.Action)
		},
	}
	if spec.HasBase() {
		parts.base = func(seen graph.Expr) graph.Expr { return spec.Base.Call(seen) }
	}
	return parts
}

// partsOfLaw runs a stored law as its exports do, and then holds its action to the problem's bounds.
// Where those vary, the problem's policy states, which they may read, follow the law's.
func partsOfLaw(spec *model.Spec, l *feedback.Law) ownParts {
	problem, seenByLaw := partsOfProblem(spec), spec.ObsSize+len(l.States)
	seenByProblem := func(seen graph.Expr) graph.Expr {
		parts := graph.Read(seen)
		return graph.Concat(parts.Take(spec.ObsSize), parts.Skip(len(l.States)).Take(seen.Size()-seenByLaw))
	}
	lawLimits := func(seen graph.Expr) (low, high graph.Expr) {
		if l.Limits == nil {
			return graph.Of(l.Min), graph.Of(l.Max)
		}
		return halves(graph.Raise(l.Limits, seen))
	}
	parts := ownParts{
		initial: l.Initial, choices: l.Choices,
		limits: func(seen graph.Expr) (low, high graph.Expr) {
			least, most := problem.limits(seenByProblem(seen))
			low, high = lawLimits(seen)
			return low.Clip(least, most), high.Clip(least, most)
		},
		advance: func(m Move) graph.Expr {
			low, high := lawLimits(m.Obs)
			next := raiseIfAny(l.Advance, m.Obs, m.Chosen.Clip(low, high))
			if spec.Limits == nil {
				return next
			}
			return graph.Concat(next, problem.advance(Move{Obs: seenByProblem(m.Obs), Action: m.Action}))
		},
	}
	if spec.Limits != nil {
		parts.initial = slices.Concat(l.Initial, spec.PolicyInit)
	}
	if l.Base != nil {
		parts.base = func(seen graph.Expr) graph.Expr { return graph.Raise(l.Base, seen) }
	}
	return parts
}

func raiseIfAny(p *lane.Program, ports ...graph.Expr) graph.Expr {
	if p == nil {
		return graph.Vector()
	}
	return graph.Raise(p, ports...)
}
