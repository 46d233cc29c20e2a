package solver

import (
	"context"
	"errors"
	"math"
	"slices"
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
	return certify.Judge(ctx, on, spec, feedback.Of(p), philox.Stream{Seed: seed, Purpose: purpose}, episodes, certify.Risk)
}

// Evaluate judges a policy on a problem, which may differ from the one it was trained on. Of the
// settings it reads Seed and Episodes. Its noise is not that of any training or its certificate.
// It simulates in float64, unless the backend was opened with a precision.
func Evaluate(ctx context.Context, problem *envs.Problem, on backend.Backend, p *policy.Policy, settings Settings) (*Result, error) {
	return EvaluateEach(ctx, problem, on, p, settings, nil)
}

// EvaluateEach is Evaluate that also gives each episode in turn to a function, which must not keep it:
// the objective's value and then each constraint's, all NaN if the episode diverged.
func EvaluateEach(ctx context.Context, problem *envs.Problem, on backend.Backend, p *policy.Policy, settings Settings, each func(episode []float64) error) (*Result, error) {
	if ctx == nil {
		return nil, fault.Input("the context is nil: pass context.Background()")
	}
	if err := errors.Join(checkArguments(problem, on), settings.check()); err != nil {
		return nil, err
	}
	if feedback.Of(p) == nil {
		return nil, fault.Input("there is no policy to evaluate")
	}
	p = Match(problem, p)
	start, seed, spec := time.Now(), seedOf(settings), model.Of(problem)
	trial := certify.Trial{Backend: on, Spec: spec, Law: feedback.Of(p), Stream: philox.Stream{Seed: seed, Purpose: engine.PurposeEval}, Episodes: settings.Episodes}
	if !on.Info().Chosen {
		trial.Backend = engine.In(engine.Float64, on)
	}
	if each != nil {
		trial.Watch = func(rows []float64) error { return eachEpisode(rows, len(spec.Signals), each) }
	}
	verdict, err := trial.Judge(ctx, certify.Risk)
	if err != nil {
		return nil, err
	}
	seen, err := certify.Inspect(ctx, on, verdict.Spec, trial.Law, seed)
	if err != nil {
		return nil, err
	}
	r := newResult(spec, trial.Backend, p, verdict)
	if r.JudgedIn = r.Precision; r.JudgedIn != string(engine.Float64) {
		r.Notes = append(r.Notes, "this was simulated in float32, as asked. Rounding can make such a verdict wrong; leave the precision unset for float64")
	}
	r.Notes = append(r.Notes, seen.Notes...)
	for i, name := range model.ElementNames(spec.Actions) {
		r.Actions = append(r.Actions, ActionUse{name, Number(seen.AtMin[i]), Number(seen.AtMax[i])})
	}
	r.Seed, r.EnvSteps, r.Seconds = seed, verdict.Steps+seen.Steps, time.Since(start).Seconds()
	return r, nil
}

func seedOf(settings Settings) uint64 {
	if settings.Seed == nil {
		return 0
	}
	return *settings.Seed
}

func eachEpisode(rows []float64, signals int, each func([]float64) error) error {
	lost := slices.Repeat([]float64{math.NaN()}, signals)
	for row := range slices.Chunk(rows, signals+1) {
		if row[signals] != 0 {
			row = lost
		}
		if err := each(row[:signals]); err != nil {
			return err
		}
	}
	return nil
}
