package features

import (
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// KeepingIntegrators does for a policy to start from what model.Spec.KeepingIntegrators does for a problem, by the
// policy's own base law. Its weights stay. It returns l itself if that is nil, or needs no change.
func KeepingIntegrators(problem *model.Spec, l *feedback.Law, listed bool) (*feedback.Law, error) {
	if l == nil || l.Base == nil || l.Advance == nil || len(l.Inputs) != problem.ObsSize || len(l.Actions) != problem.ActionSize {
		return l, nil
	}
	own, err := controlledBy(problem, l)
	if err != nil {
		return nil, err
	}
	spec, err := own.KeepingIntegrators(listed && l.FeatureKind == "list")
	if err != nil || spec == own {
		return l, err
	}
	kept := *l
	kept.States, kept.Initial = model.ElementNames(spec.PolicyStates), spec.PolicyInit
	return &kept, setPrograms(&kept, spec.FeatureList, spec)
}

// controlledBy is the problem with a policy's own parts, and its features as a list.
func controlledBy(problem *model.Spec, l *feedback.Law) (_ *model.Spec, err error) {
	raised := func(p *lane.Program) (f *graph.Func) {
		if p != nil && err == nil {
			f, err = graph.Define(func(args ...graph.Expr) graph.Expr { return graph.Raise(p, args...) }, p.Ports...)
		}
		return f
	}
	spec := *problem
	spec.Min, spec.Max, spec.Choices, spec.PolicyStates, spec.PolicyInit = l.Min, l.Max, l.Choices, nil, l.Initial
	for _, name := range l.States {
		spec.PolicyStates = append(spec.PolicyStates, model.Variable{Name: name, Size: 1})
	}
	spec.FeatureList, spec.Base, spec.Limits, spec.Advance = raised(l.Features), raised(l.Base), raised(l.Limits), raised(l.Advance)
	return &spec, err
}
