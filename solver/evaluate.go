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
// It simulates in float64, unless the backend was opened with a precision.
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
	spec := model.Of(problem)
	trial := certify.Trial{Backend: on, Spec: spec, Law: feedback.Of(p), Stream: philox.Stream{Seed: seed, Purpose: engine.PurposeEval}, Episodes: settings.Episodes}
	if !on.Info().Chosen {
		trial.Backend = engine.In(engine.Float64, on)
	}
	if trial.Episodes == 0 {
		trial.Episodes = certify.DefaultEpisodes(spec)
	}
	verdict, err := trial.Judge(ctx, certify.Risk)
	if err != nil {
		return nil, err
	}
	remarks, steps, err := certify.Remarks(ctx, on, spec, trial.Law, seed)
	if err != nil {
		return nil, err
	}
	r := newResult(spec, trial.Backend, p, verdict)
	if r.JudgedIn = r.Precision; r.JudgedIn != string(engine.Float64) {
		r.Notes = append(r.Notes, "this was simulated in float32, as asked. Rounding can make such a verdict wrong; leave the precision unset for float64")
	}
	r.Notes = append(r.Notes, remarks...)
	r.Seed, r.EnvSteps, r.Seconds = seed, verdict.Steps+steps, time.Since(start).Seconds()
	return r, nil
}
