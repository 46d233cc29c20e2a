package solver

import (
	"context"
	"errors"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
)

func judge(ctx context.Context, spec *model.Spec, on backend.Backend, p *policy.Policy, purpose uint32, seed uint64, episodes int) (*certify.Verdict, error) {
	if episodes == 0 {
		episodes = certify.DefaultEpisodes(spec)
	}
	return certify.Judge(ctx, on, spec, feedback.Of(p), philox.Stream{Seed: seed, Purpose: purpose}, episodes, certify.Risk)
}

// Evaluate judges a policy on a problem, which may differ from the one it was trained on. Of the
// settings it reads Seed and Episodes. Its noise is not that of any training or its certificate.
func Evaluate(ctx context.Context, problem *envs.Problem, on backend.Backend, p *policy.Policy, settings Settings) (*Result, error) {
	if err := errors.Join(checkArguments(problem, on), settings.check()); err != nil {
		return nil, err
	}
	if feedback.Of(p) == nil {
		return nil, fault.Input("there is no policy to evaluate")
	}
	start, seed := time.Now(), uint64(0)
	if settings.Seed != nil {
		seed = *settings.Seed
	}
	verdict, err := judge(ctx, model.Of(problem), on, p, engine.PurposeEval, seed, settings.Episodes)
	if err != nil {
		return nil, err
	}
	r := newResult(model.Of(problem), on, p, verdict)
	r.Seed, r.EnvSteps, r.Seconds = seed, verdict.Steps, time.Since(start).Seconds()
	return r, nil
}
