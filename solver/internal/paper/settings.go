package paper

import (
	"cmp"
	"fmt"
	"math"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// Settings mirror the solver's. Each constructor fills the zero fields that its method reads,
// but for Tau, where zero is a choice.
type Settings struct {
	Seed                uint64
	Features            string
	Iterations          int
	Eta, Tau, LambdaMax float64
	SGD                 bool
	Samples, Rollouts   int
	DualEta             float64
	DualEvery           int
}

// maxRowValues bounds the memory of a critic that reads its samples one by one.
const maxRowValues = 1 << 26

// settle fills the defaults of the method name, whose critic reads a z of this size.
func (s *Settings) settle(name string, size int) error {
	if s.Eta == 0 {
		return fault.Input("the method %s needs a step size: set eta, such as 0.001, or use the method auto, which needs none", name)
	}
	s.Iterations, s.LambdaMax = cmp.Or(s.Iterations, 2000), cmp.Or(s.LambdaMax, math.Inf(1))
	s.Samples = cmp.Or(s.Samples, max(256, 4*monomialCount(size)))
	if name == "pgdual" {
		s.Tau, s.DualEta, s.DualEvery = 0, cmp.Or(s.DualEta, s.Eta), cmp.Or(s.DualEvery, 10)
	} else {
		s.DualEta, s.DualEvery = s.Eta, 1
	}
	if limit := maxRowValues / (size + 2); s.SGD && s.Samples > limit {
		return fault.Input("the critic sgd takes at most %d samples on this problem, not %d", limit, s.Samples)
	}
	return nil
}

// checkDiscounted refuses what the paper's theory leaves out: all but discounted sums.
func checkDiscounted(name string, spec *model.Spec) error {
	if spec.Discount == 1 {
		return fault.Input("the method %s needs a discount below 1; use the method auto", name)
	}
	for i, signal := range spec.Signals {
		if signal.Over != model.Sum {
			return fault.Input("the method %s covers only discounted sums, and %s has over = %q; use the method auto", name, signalName(spec, i), signal.Over)
		}
		if signal.Within > 0 {
			return fault.Input("the method %s covers only one-sided bounds, and %s has equal_to; use the method auto", name, signalName(spec, i))
		}
		if signal.Worst > 0 {
			return fault.Input("the method %s covers only the mean of all episodes, and %s has worst; use the method auto", name, signalName(spec, i))
		}
	}
	if spec.Choices != nil {
		return fault.Input("the method %s takes no action with integer, values or per; use the method auto", name)
	}
	if spec.Delays != nil {
		return fault.Input("the method %s takes no action with a delay; use the method auto", name)
	}
	if spec.HasOwnParts() {
		return fault.Input("the method %s has no place for a base law, policy states or action bounds that vary; use the method auto", name)
	}
	return nil
}

func checkCriticSize(name string, features, actions int) error {
	if count := monomialCount(features + actions); count > model.MaxCriticFeatures {
		return fault.Input("the method %s would fit %d critic features, from %d policy features and %d actions, past the limit of %d; "+
			"use fewer policy features, or the method auto", name, count, features, actions, model.MaxCriticFeatures)
	}
	return nil
}

// Check says why the method name cannot take a problem of this form, with this kind of features.
func Check(name string, spec *model.Spec, kind string) (err error) {
	if name == "sampled" || name == "pgdual" {
		_, err = sampledBasis(name, spec, kind)
	} else {
		_, err = newClosedForm(name, spec, kind)
	}
	return err
}

// checkLinear refuses what the paper's equations have no place for.
func checkLinear(name string, spec *model.Spec, kind string) error {
	if len(spec.Hidden) > 0 || spec.Memory > 0 || cmp.Or(kind, spec.FeatureKind) == "neural" {
		return fault.Input("the method %s trains a policy that is linear in its features, with no hidden layers and no memory; use the method auto", name)
	}
	return nil
}

func signalName(spec *model.Spec, i int) string {
	if i == 0 {
		return "the objective"
	}
	return fmt.Sprintf("the constraint %.60q", spec.Signals[i].Name)
}
