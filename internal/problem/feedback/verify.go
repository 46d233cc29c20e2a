package feedback

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/fault"
)

// The limits on a network.
const (
	MaxLayers     = 16 // hidden ones
	MaxLayerWidth = 2048
	MaxMemory     = 256
)

// CheckNetwork refuses hidden layers or memory past their limits.
func CheckNetwork(hidden []int, memory int) error {
	if len(hidden) > MaxLayers {
		return fault.Input("%d hidden layers are past the limit of %d", len(hidden), MaxLayers)
	}
	for _, width := range hidden {
		if width < 1 || width > MaxLayerWidth {
			return fault.Input("a hidden layer has 1 to %d units, not %d", MaxLayerWidth, width)
		}
	}
	if memory < 0 || memory > MaxMemory {
		return fault.Input("a policy's memory holds 0 to %d numbers, not %d", MaxMemory, memory)
	}
	return nil
}

// Verify checks that the parts fit together, and that the weights and the bounds allow an action.
func (l *Law) Verify() error {
	if err := CheckNetwork(l.Hidden, l.Memory); err != nil {
		return err
	}
	if err := l.verifyChoices(); err != nil {
		return err
	}
	features, weights := len(l.Features.Outputs), l.Network().Weights()
	switch {
	case len(l.Inputs) == 0:
		return errors.New("it has no inputs")
	case len(l.Actions) == 0:
		return errors.New("it has no actions")
	case features == 0:
		return errors.New("it has no features")
	case len(l.FeatureNames) != features:
		return fmt.Errorf("it has %d features, but names %d", features, len(l.FeatureNames))
	case len(l.Weights) != weights:
		return fmt.Errorf("it has %d weights for %d actions and %d features, where %d belong", len(l.Weights), len(l.Actions), features, weights)
	case len(l.Min) != len(l.Actions) || len(l.Max) != len(l.Actions):
		return fmt.Errorf("it has %d actions, but %d values of min and %d of max", len(l.Actions), len(l.Min), len(l.Max))
	case len(l.Initial) != len(l.States) || slices.ContainsFunc(l.Initial, NotFinite):
		return fmt.Errorf("each of its %d states needs a finite initial value", len(l.States))
	case (len(l.States) > 0) != (l.Advance != nil):
		return errors.New("it has one of states and advance, without the other")
	}
	for i, row := range l.Rows() {
		if slices.ContainsFunc(row, NotFinite) {
			return fmt.Errorf("a weight of the action %.60q is not a finite number", l.Actions[i])
		}
		if !(l.Min[i] <= l.Max[i]) {
			return fmt.Errorf("the action %.60q has its min (%v) above its max (%v)", l.Actions[i], l.Min[i], l.Max[i])
		}
		if c := l.Choices.At(i); !c.Allows(l.Min[i]) || !c.Allows(l.Max[i]) {
			return fmt.Errorf("the action %.60q has a bound that is not among its values", l.Actions[i])
		}
	}
	if slices.ContainsFunc(l.Weights, NotFinite) {
		return errors.New("a weight of a score, of its memory or of a hidden layer is not a finite number")
	}
	return errors.Join(
		verifyPart("features", l.Features, features), verifyPart("base", l.Base, len(l.Actions)),
		verifyPart("limits", l.Limits, 2*len(l.Actions)), verifyPart("advance", l.Advance, len(l.States)))
}

func (l *Law) verifyChoices() error {
	if l.Choices != nil && len(l.Choices) != len(l.Actions) {
		return fmt.Errorf("it has %d actions, but %d choices", len(l.Actions), len(l.Choices))
	}
	for i, c := range l.Choices {
		if err := c.Verify(); err != nil {
			return fmt.Errorf("in the choice of %.60q, %w", l.Actions[i], err)
		}
		if c.Held && (l.Limits == nil || len(l.States) == 0) {
			return fmt.Errorf("the action %.60q is held, which takes states and limits", l.Actions[i])
		}
	}
	return nil
}

func verifyPart(name string, p *lane.Program, outputs int) error {
	if p == nil {
		return nil
	}
	if len(p.Outputs) != outputs {
		return fmt.Errorf("in its %s, there are %d outputs where %d belong", name, len(p.Outputs), outputs)
	}
	if err := p.Verify(); err != nil {
		return fmt.Errorf("in its %s, %w", name, err)
	}
	return nil
}

// NotFinite holds for NaN and the infinities.
func NotFinite(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }
