package solver

import (
	"cmp"
	"context"
	"slices"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/plantlog"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver/internal/auto"
)

const (
	// roundEffort, in simple operations, is what a round's training may take: a few seconds of a core.
	roundEffort, policyEffort = 3e11, 500
	thoroughFactor            = 4
	// A short episode lasts for a part of the horizon, and at least so many steps.
	shortParts, fewestShortSteps = 8, 100
)

// refit makes the model. One that errs is trained on in short episodes, if the task allows: those start all over the logs, stray
// less far from them, and leave effort for more updates.
func (k *learner) refit(ctx context.Context) error {
	k.say("fitting the model to %d steps", k.logged)
	outcome, err := k.rounds.Fit(ctx, k.job)
	if err != nil {
		return err
	}
	text, fitted, err := k.spec.Fit.Close(outcome.Values, outcome.Model)
	if k.fitted, k.practice = fitted, fitted; err == nil && k.Fitted != nil {
		err = k.Fitted(text)
	}
	short := max(k.spec.Horizon/shortParts, fewestShortSteps)
	if err != nil || k.rounds.Exact || !k.allowsEpisodesOf(short) {
		return err
	}
	outcome.Model.Starts = k.rounds.Midway
	if _, k.practice, err = k.spec.Fit.Close(outcome.Values, outcome.Model); err == nil {
		k.practice.Horizon = short
	}
	return err
}

// allowsEpisodesOf reports whether so many steps can stand for a whole episode. They cannot where episodes end early,
// since they would hide most of what an ending costs.
func (k *learner) allowsEpisodesOf(steps int) bool {
	remembers := k.settings.Memory != nil && *k.settings.Memory > 0
	endsEarly := slices.ContainsFunc(k.job.Logs, func(e plantlog.Experiment) bool { return e.Rows < k.spec.Horizon })
	return 2*steps <= k.spec.Horizon && k.fitted.Steady() && !remembers && !endsEarly
}

// train goes on from a policy. Most rounds stay near it, where the model has been checked. The first two search widely, and so do
// the last two, with more effort, on a model that is exact.
func (k *learner) train(ctx context.Context, from *policy.Policy, round, rounds int) (*policy.Policy, error) {
	spec, settings := *k.practice, k.settings
	effort, thorough := roundEffort, k.rounds.Exact && round >= rounds-1
	if thorough {
		effort *= thoroughFactor
	}
	spec.Signals, spec.RunsOn, spec.Calibrated = k.aims(), false, round > 2 && !thorough
	shares := slices.Repeat([]float64{1}, len(spec.Signals)) // of a whole episode's value
	for i := range spec.Signals {
		if s := &spec.Signals[i]; s.Over == model.Sum {
			shares[i] = float64(spec.Horizon) / float64(k.spec.Horizon)
			s.Bound, s.Within = s.Bound*shares[i], s.Within*shares[i]
		}
	}
	settings.Seed, settings.TimeLimit = new(*settings.Seed+uint64(round)), settings.TimeLimit/2/float64(rounds)
	if round > 1 || len(k.Past) > 0 {
		settings.Init = from
	}
	if cmp.Or(settings.Features, spec.FeatureKind) == "auto" {
		settings.Features = "neural"
	}
	if settings.MaxSteps == 0 {
		settings.MaxSteps = max(int64(effort/(spec.Effort()+policyEffort)), 2*auto.LeastSteps(&spec))
	}
	trainer, err := NewTrainer(model.Wrap[envs.Problem](&spec), k.job.On, settings)
	var it Iterate
	for err == nil && !trainer.Done() {
		it, err = trainer.Step(ctx)
	}
	if err != nil {
		return nil, err
	}
	p, err := trainer.Policy()
	if err != nil {
		return nil, err
	}
	t := k.trialOf(p)
	t.foretold, t.multipliers = slices.Concat([]float64{it.Objective}, it.Constraints), it.Multipliers
	for i, share := range shares {
		if t.foretold[i] /= share; i > 0 {
			t.multipliers[i-1] *= share / shares[0]
		}
	}
	k.total = Iterate{Iteration: k.total.Iteration + it.Iteration, EnvSteps: k.total.EnvSteps + it.EnvSteps, Objective: t.foretold[0], Constraints: t.foretold[1:], Multipliers: t.multipliers}
	if k.say("round %d of %d, on the model: %s", round, rounds, k.describe(t.foretold)); k.Trained != nil {
		err = k.Trained(p, k.total)
	}
	return p, err
}
