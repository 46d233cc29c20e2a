// Package features builds ψ, the features that a policy's network reads.
package features

import (
	"fmt"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// Basis is a kind of features for one problem. Every named kind starts with the observation and the policy's
// states as the problem Shows them, and all but linear go on with the constant 1.
//
// quadratic and rbf also need a placement: the centre and the inverse scale of each input, then
// for rbf each bump's centre and its sharpness, both in scaled inputs.
type Basis struct {
	Kind string
	Size int
	// Hidden and Memory shape the network on top of the features.
	Hidden []int
	Memory int
	spec   *model.Spec
	bumps  int
}

// New returns the basis of a kind, or the problem's own for "". That of auto is the one that it starts with.
func New(spec *model.Spec, kind string) (*Basis, error) {
	if kind == "" {
		kind = spec.FeatureKind
	}
	if kind == "auto" {
		kind = "affine"
	}
	b, n := &Basis{Kind: kind, Hidden: spec.Hidden, Memory: spec.Memory, spec: spec}, spec.ShownSize()
	if kind == "neural" {
		if b.Kind, kind = "affine", "affine"; b.Hidden == nil {
			b.Hidden = defaultHidden(spec)
		}
	}
	switch {
	case kind == "linear":
		b.Size = n
	case kind == "affine":
		b.Size = n + 1
	case kind == "quadratic":
		b.Size = n + 1 + n*(n+1)/2
	case kind == "rbf":
		b.bumps = min(16*n, 64)
		b.Size = n + 1 + b.bumps
	case kind == "list" && spec.FeatureList != nil:
		b.Size = spec.FeatureList.Size()
	default:
		return nil, fault.Unknown("kind of features", kind, model.FeatureKinds)
	}
	if b.Size > model.MaxFeatures {
		return nil, fault.Input("%s features of %d inputs make %d policy features, past the limit of %d", kind, n, b.Size, model.MaxFeatures)
	}
	if err := model.CheckNetwork(b.Hidden, b.Memory); err != nil {
		return nil, err
	}
	if weights := b.Network().Weights(); weights > model.MaxWeights {
		return nil, fault.Input("the hidden layers %v make %d weights, past the limit of %d", b.Hidden, weights, model.MaxWeights)
	}
	return b, nil
}

// defaultHidden is two layers that are no narrower than what goes in or comes out, up to a point.
func defaultHidden(spec *model.Spec) []int {
	width := 32
	for width < min(max(spec.ShownSize(), 2*spec.ActionSize), 128) {
		width *= 2
	}
	return []int{width, width}
}

// Network maps the features and the memory to the actions, their choices' scores and the next memory.
func (b *Basis) Network() lane.Network {
	return lane.Network{Inputs: b.Size + b.Memory, Hidden: b.Hidden, Outputs: b.spec.ActionSize + b.spec.Choices.Scores() + b.Memory}
}

// Linear reports whether the policy is one matrix times the features.
func (b *Basis) Linear() bool { return len(b.Hidden) == 0 && b.Memory == 0 }

// PlacementSize is 0 for the kinds that need no placement.
func (b *Basis) PlacementSize() int {
	if b.Kind != "quadratic" && b.Kind != "rbf" {
		return 0
	}
	return 2*b.spec.ShownSize() + b.bumps*(b.spec.ShownSize()+1)
}

// Eval builds the features of an observation.
func (b *Basis) Eval(obs, placement graph.Expr) graph.Expr {
	if b.Kind == "list" {
		return b.spec.FeatureList.Call(obs)
	}
	switch obs = b.spec.Show(obs); b.Kind {
	case "linear":
		return obs
	case "affine":
		return graph.Concat(obs, graph.Vector(1))
	}
	n, place := b.spec.ShownSize(), graph.Read(placement)
	scaled := obs.Sub(place.Take(n)).Mul(place.Take(n))
	if b.Kind == "quadratic" {
		left, right := graph.Pairs(scaled)
		return graph.Concat(obs, graph.Vector(1), left.Mul(right))
	}
	offsets := graph.Gather(scaled, b.bumps*n, func(i int) int { return i % n }).Sub(place.Take(b.bumps * n))
	distances := graph.Reshape(offsets.Square(), n).Dot(graph.Broadcast(graph.Vector(1), n))
	return graph.Concat(obs, graph.Vector(1), distances.Mul(place.Take(b.bumps).Neg()).Exp())
}

func (b *Basis) names(inputs []string) []string {
	if b.Kind == "list" {
		return b.spec.FeatureNames
	}
	names := append(slices.Clone(inputs), "1")
	for i := range b.bumps {
		names = append(names, fmt.Sprintf("bump[%d]", i))
	}
	for i := 0; b.Kind == "quadratic" && i < len(inputs); i++ {
		for _, other := range inputs[i:] {
			names = append(names, fmt.Sprintf("scaled(%s)*scaled(%s)", inputs[i], other))
		}
	}
	return names[:b.Size]
}

// Law is the self-contained policy with these weights of its Network.
func (b *Basis) Law(placement, weights []float64) (*feedback.Law, error) {
	f, err := graph.Define(func(args ...graph.Expr) graph.Expr { return b.Eval(args[0], graph.Vector(placement...)) }, b.spec.SeenSize())
	if err != nil {
		return nil, err
	}
	inputs, states := model.ElementNames(b.spec.Observations), model.ElementNames(b.spec.PolicyStates)
	l := &feedback.Law{
		Problem: b.spec.Name, Inputs: inputs, Definitions: b.spec.Definitions, Actions: model.ElementNames(b.spec.Actions),
		FeatureKind: b.Kind, FeatureNames: b.names(b.spec.ShownNames()), Hidden: b.Hidden, Memory: b.Memory,
		Weights: slices.Clone(weights), Min: b.spec.Min, Max: b.spec.Max, Choices: b.spec.Choices, States: states, Initial: b.spec.PolicyInit,
	}
	if err := setPrograms(l, f, b.spec); err != nil {
		return nil, err
	}
	return l, nil
}

// setPrograms gives a law its features, and a problem's own parts.
func setPrograms(l *feedback.Law, psi *graph.Func, spec *model.Spec) (err error) {
	lowered := func(f *graph.Func) (p *lane.Program) {
		if f != nil && err == nil {
			p, err = lower.Func(f)
		}
		return p
	}
	l.Features, l.Base, l.Limits, l.Advance = lowered(psi), lowered(spec.Base), lowered(spec.Limits), lowered(spec.Advance)
	return err
}

// BaseLaw is the problem's base law alone: a policy whose weights are all 0.
func BaseLaw(spec *model.Spec) (*feedback.Law, error) {
	b := Affine(spec)
	return b.Law(nil, make([]float64, b.Network().Weights()))
}

// KeptTo is a policy with a problem's choices and limits built in. It is nil for nil.
func KeptTo(spec *model.Spec, l *feedback.Law) (*feedback.Law, error) {
	if l == nil {
		return nil, nil
	}
	own, err := BaseLaw(spec)
	if err != nil {
		return nil, err
	}
	return l.Matched(own.Inputs, own.Actions).KeptTo(own), nil
}

// Affine is the affine basis, whatever its size.
func Affine(spec *model.Spec) *Basis {
	return &Basis{Kind: "affine", Size: spec.ShownSize() + 1, spec: spec}
}
