// Package rollout holds what every scan of a problem shares: the order of one step, the scoring
// of an episode, and the scans that need no method.
package rollout

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// Loop is a problem closed by a policy. A scan's params start with the policy's: its network's
// weights, then the placement of its features.
type Loop struct {
	*model.Spec
	// Features is the length of ψ, and Memory the count of numbers that the policy keeps.
	Features, Memory int
	// Network maps ψ and the memory to the actions, their choices' scores and the next memory.
	Network lane.Network

	placement   int
	operandBits int
	psi         func(obs, placement graph.Expr) graph.Expr
	own         ownParts
	// watched lists the states that could hide having been NaN or infinite.
	watched        []int
	watchAction    bool
	differentiable bool
}

// New closes a problem with a policy in training.
func New(spec *model.Spec, basis *features.Basis) *Loop {
	return &Loop{
		Spec: spec, Features: basis.Size, Memory: basis.Memory, Network: basis.Network(), placement: basis.PlacementSize(), psi: basis.Eval, own: partsOfProblem(spec),
		watched: forgetful(spec), watchAction: spec.Observed || spec.HasOwnParts() || spec.Choices != nil || basis.Kind == "list",
	}
}

// OfLaw closes a problem with a stored policy, whose params are its Weights. Actions are clipped
// to the policy's bounds and to the problem's.
func OfLaw(spec *model.Spec, l *feedback.Law) (*Loop, error) {
	if len(l.Inputs) != spec.ObsSize || len(l.Actions) != spec.ActionSize {
		return nil, fault.Input("the policy maps %d inputs to %d actions, but the problem has %d and %d", len(l.Inputs), len(l.Actions), spec.ObsSize, spec.ActionSize)
	}
	for i, name := range l.Actions {
		switch own, stated := l.Choices.At(i), spec.Choices.At(i); {
		case stated.Held && !own.Held:
			return nil, fault.Input("the policy decides %.60q at every step, but the problem decides it once per episode; train a new policy", name)
		case !own.Within(stated):
			return nil, fault.Input("the policy's action %.60q is %s, but the problem's is %s; train a new policy, which may start from this one", name, own.Kind(), stated.Kind())
		}
	}
	return &Loop{
		Spec: spec, Features: len(l.Features.Outputs), Memory: l.Memory, Network: l.Network(), own: partsOfLaw(spec, l), operandBits: l.OperandBits,
		psi:     func(obs, _ graph.Expr) graph.Expr { return graph.Raise(l.Features, obs) },
		watched: forgetful(spec), watchAction: spec.Observed || spec.HasOwnParts() || l.Choices != nil || len(l.Programs()) > 1 || l.FeatureKind == "list",
	}, nil
}

// SeenSize counts a Move's Obs.
func (l *Loop) SeenSize() int { return l.ObsSize + len(l.own.initial) }

// PolicyChoices are the policy's own, which may allow less than the problem's.
func (l *Loop) PolicyChoices() feedback.Choices { return l.own.choices }

// Deciding counts the network's outputs that make the action.
func (l *Loop) Deciding() int { return l.ActionSize + l.own.choices.Scores() }

// PolicyParams is the number of params that the policy takes.
func (l *Loop) PolicyParams() int { return l.Network.Weights() + l.placement }

// Differentiable is the loop for a scan with a loss: its weights get a gradient.
func (l *Loop) Differentiable() *Loop {
	loop := *l
	loop.differentiable = true
	return &loop
}

// detach keeps the way back off a value that no loss depends on through the policy.
func (l *Loop) detach(x graph.Expr) graph.Expr {
	if !l.differentiable {
		return x
	}
	return graph.Detach(x)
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
		carry = l.detach(carry)
		return carry, carry.Mul(factor)
	}
}
