// Package rollout holds what every scan of a problem shares: the order of one step, the scoring
// of an episode, and the scans that need no method.
package rollout

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// Loop is a problem closed by a policy. A scan's params start with the policy's: its row-major
// weights, then the placement of its features.
type Loop struct {
	*model.Spec
	// Features is the length of ψ.
	Features int

	placement int
	psi       func(obs, placement graph.Expr) graph.Expr
	min, max  []float64
	// watched lists the states that could hide having been NaN or infinite.
	watched     []int
	watchAction bool
}

// New closes a problem with a policy in training.
func New(spec *model.Spec, basis *features.Basis) *Loop {
	return &Loop{
		Spec: spec, Features: basis.Size, placement: basis.PlacementSize(), psi: basis.Eval, min: spec.Min, max: spec.Max,
		watched: forgetful(spec.Dynamics), watchAction: spec.Observed || basis.Kind == "list",
	}
}

// OfLaw closes a problem with a stored policy, whose params are its Weights. Actions are clipped
// to the policy's bounds and to the problem's.
func OfLaw(spec *model.Spec, l *feedback.Law) (*Loop, error) {
	if len(l.Inputs) != spec.ObsSize || len(l.Actions) != spec.ActionSize {
		return nil, fault.Input("the policy maps %d inputs to %d actions, but the problem has %d and %d", len(l.Inputs), len(l.Actions), spec.ObsSize, spec.ActionSize)
	}
	loop := &Loop{
		Spec: spec, Features: len(l.Features.Outputs), min: slices.Clone(l.Min), max: slices.Clone(l.Max),
		psi:     func(obs, _ graph.Expr) graph.Expr { return graph.Raise(l.Features, obs) },
		watched: forgetful(spec.Dynamics), watchAction: spec.Observed || l.FeatureKind == "list",
	}
	for i := range loop.min {
		loop.min[i] = min(max(l.Min[i], spec.Min[i]), spec.Max[i])
		loop.max[i] = min(max(l.Max[i], spec.Min[i]), spec.Max[i])
	}
	return loop, nil
}

// PolicyParams is the number of params that the policy takes.
func (l *Loop) PolicyParams() int { return l.ActionSize*l.Features + l.placement }

// Act returns the features of an observation and the policy's action, not yet clipped.
func (l *Loop) Act(params, obs graph.Expr) (psi, action graph.Expr) {
	cursor := graph.Read(params)
	weights := graph.Reshape(cursor.Take(l.ActionSize*l.Features), l.Features)
	psi = l.psi(obs, cursor.Take(l.placement))
	return psi, weights.Dot(psi)
}

// Clip brings an action inside its bounds.
func (l *Loop) Clip(action graph.Expr) graph.Expr { return action.Clip(l.min, l.max) }

// Sense draws the noise of step t, and returns it with what the policy sees.
func (l *Loop) Sense(x, t, uniforms, normals graph.Expr) (w, obs graph.Expr) {
	w = l.Noise.Call(x, t, uniforms, normals)
	return w, l.Observe.Call(x, w, t)
}

// longHorizon is where float32 starts to lose a plain running sum or product.
const longHorizon = 4096

// Decay returns factor^t, given the carry that held it at the step before (1 at step 0), and the
// carry for the next step.
func (l *Loop) Decay(factor float64, carry, t graph.Expr) (now, next graph.Expr) {
	switch {
	case factor == 1:
		return graph.Vector(1), carry
	case l.Horizon > longHorizon:
		return t.Mul(math.Log(factor)).Exp(), carry
	default:
		return carry, carry.Mul(factor)
	}
}
