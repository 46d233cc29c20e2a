package run

import (
	"context"
	"os"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// BasePolicy is the problem's base law alone, and nil if it has none.
func BasePolicy(spec *model.Spec) (*policy.Policy, error) {
	if !spec.HasBase() {
		return nil, nil
	}
	law, err := features.BaseLaw(spec)
	return feedback.Wrap[policy.Policy](law), err
}

// LoadPolicy takes a run's folder or a policy's file.
func LoadPolicy(path string) (*policy.Policy, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fault.Input("there is no run or policy at %q", path)
	}
	if !info.IsDir() {
		return policy.Load(path)
	}
	r, err := Open(path)
	if err != nil {
		return nil, err
	}
	return r.Policy()
}

// judgeStart gives the verdict on the user's own controller, and nil if the run began from none.
func (s *session) judgeStart(ctx context.Context, certified *solver.Result) (*solver.Verdict, error) {
	spec := model.Of(s.run.problem)
	start, err := features.KeptTo(spec, feedback.Of(s.run.Given.Init))
	if start == nil && err == nil && spec.HasBase() {
		start, err = features.BaseLaw(spec)
	}
	if start == nil || err != nil {
		return nil, err
	}
	settings := solver.Settings{Seed: s.run.Settings.Seed, Episodes: s.run.Settings.Episodes}
	if certified.JudgedOn == "model" && s.run.Settings.TimeLimit > 0 { // its sample was sized to fit the limit
		settings.Episodes = certified.Episodes
	}
	result, err := solver.Evaluate(ctx, s.run.problem, engine.In(engine.Float64, s.backend), feedback.Wrap[policy.Policy](start), settings)
	if err != nil {
		return nil, err
	}
	return result.Verdict(), nil
}
