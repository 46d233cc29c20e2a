package solver

import (
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
)

// Match returns a policy with its inputs and actions in the problem's order. Those that have the same names
// are matched by them, and the rest keep their order. Evaluate and Settings.Init do this themselves.
func Match(problem *envs.Problem, p *policy.Policy) *policy.Policy {
	if spec := model.Of(problem); spec != nil {
		if law := matchedLaw(spec, p); law != feedback.Of(p) {
			return feedback.Certified[policy.Policy](law, feedback.CertificateOf(p).Matched(p.Inputs(), model.ElementNames(spec.Observations)))
		}
	}
	return p
}

func matchedLaw(spec *model.Spec, p *policy.Policy) *feedback.Law {
	return feedback.Of(p).Matched(model.ElementNames(spec.Observations), model.ElementNames(spec.Actions))
}
