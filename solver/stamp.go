package solver

import (
	"context"

	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
)

// withInputs ends a training on the model, and so comes after all that may change its status.
func (t *Trainer) withInputs(ctx context.Context, r *Result, v *certify.Verdict) (*Result, error) {
	seen, err := certify.MeasureInputs(ctx, t.backend, t.spec, feedback.Of(r.Policy), v, r.Seed, r.EnvSteps)
	if err != nil {
		return nil, err
	}
	r.EnvSteps, r.Seconds = r.EnvSteps+seen.Steps, t.soFar().Seconds()
	return r.stamped(seen), nil
}

// stamped gives the policy the verdict that its training ends with. That of a simulator has no range, since it shows no inputs.
func (r *Result) stamped(seen certify.Inputs) *Result {
	r.Policy = feedback.Certified[policy.Policy](feedback.Of(r.Policy), feedback.Certificate{Status: r.Status, JudgedOn: r.JudgedOn, Low: seen.Low, High: seen.High})
	return r
}

// onTrial is a policy as a simulator gets it: with no verdict, and with NaN for its safe action.
func onTrial(p *policy.Policy) *policy.Policy {
	return feedback.Wrap[policy.Policy](feedback.Of(p).WithoutSafeAction())
}
