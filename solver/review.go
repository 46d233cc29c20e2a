package solver

import (
	"context"
	"errors"
	"fmt"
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
	"github.com/dpgpd/dpgpd/internal/problem/strict"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/review"
)

const (
	// reviewEffort is what a review's cases take by default, in simple operations: a few seconds of a core.
	reviewEffort = 1.2e11
	// A quick review takes this share of a training's steps, and no more than that share of reviewEffort.
	quickShare, quickMost = 0.06, 2
	// reviewIteration keeps a review's noise apart from that of any verdict on its seed.
	reviewIteration = 1 << 30
	mostReviewed    = 1 << 20
	// With no budgets, the objective may worsen by this share.
	tolerated = 0.1
)

// Review finds how much the plant may differ from a problem before a policy breaks a budget: by noise or a bias on an input,
// by a gain or a delay on an action, or by a param. It takes the policy and each budget's room from the result of
// training or evaluating on that problem. Of the settings it reads Seed, and Episodes for each case.
func Review(ctx context.Context, problem *envs.Problem, on backend.Backend, judged *Result, settings Settings) (*Margins, error) {
	if ctx == nil {
		return nil, errNoContext
	}
	if err := errors.Join(checkArguments(problem, on), settings.check()); err != nil {
		return nil, err
	}
	start, spec := time.Now(), model.Of(problem)
	if judged == nil || feedback.Of(judged.Policy) == nil || !judged.isOf(spec.Signals) && !judged.isOf(spec.StatedSignals()) {
		return nil, fault.Input("a review needs the result of training or evaluating on its problem, with its policy")
	}
	if settings.Episodes > mostReviewed {
		return nil, fault.Input("%d episodes are too many for each case of a review: the limit is %d", settings.Episodes, mostReviewed)
	}
	r := review.Review{Backend: on, Spec: spec, Law: matchedLaw(spec, judged.Policy), Stream: reviewStream(seedOf(settings)), Depth: review.Full, Episodes: settings.Episodes}
	if !on.Info().Chosen {
		r.Backend = engine.In(engine.Float64, on)
	}
	if spec.Continuous() {
		var err error
		if r.Spec, _, err = strict.Under(ctx, r.Backend, spec, r.Law, r.Stream, strict.Rough); err != nil {
			return nil, err
		}
	}
	r.Allowance = reviewEffort / stepEffort(r.Spec, r.Law)
	return marginsOf(ctx, r, judged, start)
}

func (r *Result) isOf(signals []model.Signal) bool {
	return slices.EqualFunc(r.Constraints, signals[1:], func(c Constraint, s model.Signal) bool { return c.Name == s.Name })
}

func reviewStream(seed uint64) philox.Stream {
	return philox.Stream{Seed: seed, Purpose: engine.PurposeEval, Iteration: reviewIteration}
}

func stepEffort(spec *model.Spec, l *feedback.Law) float64 {
	const overhead = 200
	return spec.Effort() + spec.Scores.Effort() + l.Features.Effort() + l.Network().Effort() + overhead
}

// reviewQuickly ends a training. The problem has the stepping of its search. Only a cancellation is an error, since nothing else should cost a verdict.
func reviewQuickly(ctx context.Context, spec *model.Spec, on backend.Backend, trained *Result) (err error) {
	r := review.Review{Backend: on, Spec: spec, Law: feedback.Of(trained.Policy), Stream: reviewStream(trained.Seed), Depth: review.Quick}
	r.Allowance = min(quickShare*float64(trained.EnvSteps), quickMost*reviewEffort/stepEffort(spec, r.Law))
	if trained.Review, err = marginsOf(ctx, r, trained, time.Now()); err != nil {
		trained.Notes = append(trained.Notes, fmt.Sprintf("there is no quick review: %v", err))
	}
	return ctx.Err()
}

// reviewBesideSimulator moves a simulator's verdict by what each change does to the model.
func reviewBesideSimulator(ctx context.Context, spec *model.Spec, on backend.Backend, trained *Result) error {
	spec, err := strict.Start(spec)
	if err != nil {
		return err
	}
	return reviewQuickly(ctx, spec, on, trained)
}

// standingsOf says how much room a verdict leaves each signal, and names one that it does not keep.
// The objective is free unless there are no budgets.
func standingsOf(spec *model.Spec, judged *Result) (standings []review.Standing, broken string) {
	objective := review.Standing{Name: "objective", Value: float64(judged.Objective.Mean), Below: math.Inf(1), Above: math.Inf(1), Chance: certify.Chances(spec)[0]}
	if room := tolerated * math.Abs(objective.Value); len(spec.StatedSignals()) == 1 && spec.Signals[0].Sign > 0 {
		objective.Below = room
	} else if len(spec.StatedSignals()) == 1 {
		objective.Above = room
	}
	standings = append(standings, objective)
	for i, c := range judged.Constraints {
		low, high := spec.Constraints()[i].Range()
		least, most := float64(c.Mean), float64(c.Mean)
		if judged.Fitted != nil && c.Status == Feasible { // these take in nearly every plant
			least, most = max(float64(c.Low), -math.MaxFloat64), min(float64(c.High), math.MaxFloat64)
		}
		standings = append(standings, review.Standing{Name: c.Name, Value: float64(c.Mean), Below: max(least-low, 0), Above: max(high-most, 0), Chance: c.Chance})
		fails := c.Status == Violated || least < low || most > high || c.Doubt == string(certify.Horizon) || c.Doubt == string(certify.UncertainPlant)
		if c.Status != Feasible && fails && broken == "" {
			broken = c.Name
		}
	}
	if judged.Diverged > 0 || feedback.NotFinite(objective.Value) {
		broken = review.Divergence
	}
	return standings, broken
}

func marginsOf(ctx context.Context, r review.Review, judged *Result, start time.Time) (*Margins, error) {
	if !judged.isOf(r.Spec.Signals) {
		r.Spec = r.Spec.Stated()
	}
	r.Standings, r.Broken = standingsOf(r.Spec, judged)
	if err := r.Run(ctx); err != nil {
		return nil, err
	}
	m := &Margins{
		Format: marginsFormat, Problem: r.Spec.Name, Status: judged.Status, Broken: r.Broken, Quick: r.Depth == review.Quick,
		Seed: r.Stream.Seed, Episodes: r.Episodes, EnvSteps: r.Steps, Seconds: time.Since(start).Seconds(),
		Inputs: []InputMargins{}, Actions: []ActionMargins{}, Params: []ParamMargins{}, LeftOut: r.LeftOut, AtRest: r.AtRest,
	}
	for _, s := range r.Inputs {
		limits, why := limitsOf(s)
		m.Inputs = append(m.Inputs, InputMargins{s.Name, s.Scale, limits[review.Noise], limits[review.BiasLow], limits[review.BiasHigh], why})
	}
	for _, s := range r.Actions {
		limits, why := limitsOf(s)
		m.Actions = append(m.Actions, ActionMargins{s.Name, s.Scale, limits[review.GainLow], limits[review.GainHigh], limits[review.Delay], why})
	}
	for _, s := range r.Params {
		limits, why := limitsOf(s)
		m.Params = append(m.Params, ParamMargins{s.Name, s.Margins[0].Nominal, s.Scale, limits[review.Low], limits[review.High], why})
	}
	return m, nil
}

func limitsOf(s review.Subject) (limits map[review.Kind]*float64, givesWay map[string]string) {
	limits, givesWay = map[review.Kind]*float64{}, map[string]string{}
	for _, m := range s.Margins {
		if m.GivesWay != "" {
			limits[m.Kind], givesWay[string(m.Kind)] = new(m.Limit()), m.GivesWay
		}
	}
	return limits, givesWay
}
