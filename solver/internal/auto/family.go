package auto

import (
	"cmp"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/problem/rounding"
)

// use is one of the scans of a family.
type use int

const (
	returning use = iota // true values on whole episodes
	practising
	differentiating
	visiting
	rounded // as returning, with float32 ports
	uses
)

// family is the problem, closed by one shape of policy.
type family struct {
	practice
	// basis is nil for the family of a policy that the user gave, whose law is given.
	basis   *features.Basis
	given   *feedback.Law
	effort  [uses]float64 // of a step
	kernels map[kernelKey]engine.Kernel
}

type kernelKey struct {
	use
	engine.Precision
}

// probing is the affine family, which every search has: the survey holds actions constant with it.
const probing = 0

func (a *Auto) addFamily(loop *rollout.Loop, basis *features.Basis, given *feedback.Law) int {
	f := &family{practice: practice{loop, a.relaxed}, basis: basis, given: given, kernels: map[kernelKey]engine.Kernel{}}
	plant, policy := a.plantEffort, weightEffort*float64(loop.Network.Weights())+5*float64(loop.Network.Units()-loop.Network.Inputs)
	if basis != nil {
		plant += 2 * float64(basis.PlacementSize())
	}
	practised := plant + float64(drawEffort*a.spec.ActionSize+3*a.spec.StateSize+15*(len(a.spec.Signals)+a.relaxed.comparisons()))
	f.effort = [uses]float64{plant + policy, practised + policy, 3.5*practised + 3*policy + 50, practised + policy, plant + policy}
	a.families = append(a.families, f)
	return len(a.families) - 1
}

func (f *family) scanFor(of use) (engine.Scan, error) {
	if of != rounded {
		return [...]func() engine.Scan{f.Returns, f.scan, f.gradientScan, f.visitScan}[of](), nil
	}
	return rounding.AtPorts(f.Spec, func(spec *model.Spec) (*rollout.Loop, error) {
		if f.basis == nil {
			return rollout.OfLaw(spec, f.given)
		}
		return rollout.New(spec, f.basis), nil
	})
}

func (f *family) linear() bool { return len(f.Network.Hidden) == 0 && f.Memory == 0 }

func (a *Auto) top() int { return a.ladder[len(a.ladder)-1] }

// chooseFamilies builds the ladder. A policy that needs a placement, or has a network, is first
// searched for without: that is quick, places the features, and gives an answer to beat.
func (a *Auto) chooseFamilies() error {
	basis, err := features.New(a.spec, a.config.Features)
	if err != nil {
		return err
	}
	add := func(b *features.Basis) int { return a.addFamily(rollout.New(a.spec, b), b, nil) }
	a.ladder = []int{add(features.Affine(a.spec))}
	if plain := *basis; basis.Kind == "linear" || basis.Kind == "list" {
		plain.Hidden, plain.Memory = nil, 0
		a.ladder[0] = add(&plain)
	}
	if basis.PlacementSize() > 0 || !basis.Linear() {
		a.ladder = append(a.ladder, add(basis))
	}
	init := a.config.Init
	if init == nil {
		return nil
	}
	loop, err := rollout.OfLaw(a.spec, init)
	if err != nil {
		return err
	}
	a.initial = &Candidate{Family: a.addFamily(loop, nil, init), Weights: init.Weights}
	alike := init.FeatureKind == basis.Kind && len(init.Features.Outputs) == basis.Size && slices.Equal(init.Hidden, basis.Hidden) && init.Memory == basis.Memory
	if alike || !a.config.Shaped && cmp.Or(a.spec.FeatureKind, "affine") == "affine" && basis.Linear() {
		a.ladder = []int{a.initial.Family}
	}
	return nil
}

// Candidate is a policy, and what is known of it. Its weights are never changed in place, but by a descent that owns them.
type Candidate struct {
	Family  int
	Weights []float64
	At      estimate
}

// estimate holds each signal's mean and spread over some episodes, in the user's sign.
type estimate struct {
	Mean, SD []float64
	Lanes    int
	Diverged float64 // their share
}

// lift states a policy in a family further up the ladder. Its first features are the same, and the rest get weights of 0.
func (a *Auto) lift(c Candidate, to int) Candidate {
	if c.Family == to {
		return c
	}
	from, last := a.families[c.Family].Network.Last(), a.families[to].Network.Last()
	weights := make([]float64, a.families[to].Network.Weights())
	for i := range from.Rows {
		copy(last.Row(weights, i), from.Row(c.Weights, i))
	}
	return Candidate{to, weights, c.At}
}

// lifts reports whether lift can take a policy of one family to another.
func (a *Auto) lifts(from, to int) bool {
	return from == to || slices.Contains(a.ladder, from) && slices.Index(a.ladder, from) < slices.Index(a.ladder, to)
}

func (s *search) placement(f int) []float64 {
	if basis := s.families[f].basis; basis == nil || basis.PlacementSize() == 0 {
		return nil
	} else if s.Placement == nil {
		return basis.Place(nil)
	}
	return s.Placement
}

func (s *search) params(c Candidate) []float64 {
	return slices.Concat(c.Weights, s.placement(c.Family))
}

func (s *search) law(c Candidate) (*feedback.Law, error) {
	f := s.families[c.Family]
	if f.basis != nil {
		return f.basis.Law(s.placement(c.Family), c.Weights)
	}
	l := *f.given
	l.Problem, l.Weights = s.spec.Name, slices.Clone(c.Weights)
	return &l, nil
}
