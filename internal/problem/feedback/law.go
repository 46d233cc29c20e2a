// Package feedback holds a feedback law: the data behind a policy.Policy. It links no gorgonia.
package feedback

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// MemoryLimit keeps each number of a policy's learned memory within ± itself, whatever the inputs.
const MemoryLimit = 16.0

// Law is a policy as a function. It is immutable once built.
//
//	wanted, kept = Network(Features(input), memory)
//	action, next memory = clip(wanted, Min, Max), clip(kept, ±MemoryLimit)
//
// The memory starts at 0.
type Law struct {
	Problem         string
	Inputs, Actions []string // one name per element, such as "p[0]"
	FeatureKind     string   // linear, affine, quadratic, rbf or list
	FeatureNames    []string
	Features        *lane.Program // one port, the input; one output per feature
	Hidden          []int
	Memory          int
	Weights         []float64 // of the Network
	Min, Max        []float64 // infinite where an action has no bound
}

// Network maps the features and the memory to the actions and the next memory.
func (l *Law) Network() lane.Network {
	return lane.Network{Inputs: len(l.Features.Outputs) + l.Memory, Hidden: l.Hidden, Outputs: len(l.Actions) + l.Memory}
}

// Rows returns the weights of each action, without copying them.
func (l *Law) Rows() [][]float64 {
	return slices.Collect(slices.Chunk(l.Weights, len(l.Features.Outputs)))
}

// Act returns the clipped action for one input. NaN spreads through the clip.
func (l *Law) Act(input []float64) []float64 {
	features, action := make([]float64, len(l.Features.Outputs)), make([]float64, len(l.Actions))
	lane.NewEvaluator(l.Features).Eval(features, input)
	for i := range action {
		sum := 0.0
		for j, feature := range features {
			sum += l.Weights[i*len(features)+j] * feature
		}
		action[i] = min(max(sum, l.Min[i]), l.Max[i])
	}
	return action
}

// Verify checks that the parts fit together, and that the weights and the bounds allow an action.
func (l *Law) Verify() error {
	features := len(l.Features.Outputs)
	switch {
	case len(l.Inputs) == 0:
		return errors.New("it has no inputs")
	case len(l.Actions) == 0:
		return errors.New("it has no actions")
	case features == 0:
		return errors.New("it has no features")
	case len(l.FeatureNames) != features:
		return fmt.Errorf("it has %d features, but names %d", features, len(l.FeatureNames))
	case len(l.Weights) != len(l.Actions)*features:
		return fmt.Errorf("it has %d weights for %d actions and %d features", len(l.Weights), len(l.Actions), features)
	case len(l.Min) != len(l.Actions) || len(l.Max) != len(l.Actions):
		return fmt.Errorf("it has %d actions, but %d values of min and %d of max", len(l.Actions), len(l.Min), len(l.Max))
	}
	for i, row := range l.Rows() {
		if slices.ContainsFunc(row, func(w float64) bool { return math.IsNaN(w) || math.IsInf(w, 0) }) {
			return fmt.Errorf("a weight of the action %.60q is not a finite number", l.Actions[i])
		}
		if !(l.Min[i] <= l.Max[i]) {
			return fmt.Errorf("the action %.60q has its min (%v) above its max (%v)", l.Actions[i], l.Min[i], l.Max[i])
		}
	}
	if err := l.Features.Verify(); err != nil {
		return fmt.Errorf("in its features, %w", err)
	}
	return nil
}

// Handle is the underlying type of policy.Policy, which keeps the Law out of the public API.
type Handle struct{ law *Law }

type handle interface{ ~struct{ law *Law } }

// Wrap returns the public face of a law: feedback.Wrap[policy.Policy](l).
func Wrap[P handle](l *Law) *P {
	p := P(Handle{l})
	return &p
}

// Of returns the law behind a policy, and nil for a nil or zero policy.
func Of[P handle](p *P) *Law {
	if p == nil {
		return nil
	}
	return Handle(*p).law
}
