// Package solver trains deterministic policies that keep a problem's budgets, and certifies them.
package solver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// ErrInput matches, by errors.Is, every error of this module that a change of the problem or the
// settings would cure.
var ErrInput = fault.ErrInput

// Train runs a method to its end, and judges its policy. A problem that proves infeasible is no
// error: see the result's Status.
func Train(ctx context.Context, problem *envs.Problem, on backend.Backend, settings Settings) (*Result, error) {
	t, err := NewTrainer(problem, on, settings)
	if err != nil {
		return nil, err
	}
	for !t.Done() {
		if _, err := t.Step(ctx); err != nil {
			return nil, err
		}
	}
	return t.Finish(ctx)
}

// Iterate is where a training stands after an iteration, in the user's signs and units. Its values
// are the method's own estimates, and certify nothing. Those of auto are of its best policy so far, on true, whole episodes.
type Iterate struct {
	Iteration   int
	EnvSteps    int64
	Objective   float64
	Constraints []float64
	Multipliers []float64
	// Stage names what auto is doing, for people to read.
	Stage string
}

// Trainer runs a training one iteration at a time, for callers that watch, pause or resume it.
// It serves one goroutine.
type Trainer struct {
	spec     *model.Spec
	searched *model.Spec // as the method has it
	backend  backend.Backend
	settings Settings
	method   method.Method
	elapsed  time.Duration
	began    time.Time // of the call under way
}

var errNoContext = fault.Input("a context is needed; context.Background() will do")

func (t *Trainer) check() error {
	if t == nil || t.method == nil {
		return fault.Input("a Trainer must come from NewTrainer")
	}
	return nil
}

// enter checks a call that may take long, and starts its clock. The caller defers leave.
func (t *Trainer) enter(ctx context.Context) error {
	if err := t.check(); err != nil {
		return err
	}
	if ctx == nil {
		return errNoContext
	}
	t.began = time.Now()
	return ctx.Err()
}

func (t *Trainer) leave() { t.elapsed = t.soFar() }

// soFar is the time that the training has taken, during a call.
func (t *Trainer) soFar() time.Duration { return t.elapsed + time.Since(t.began) }

func checkArguments(problem *envs.Problem, on backend.Backend) error {
	if model.Of(problem) == nil || on == nil {
		return fault.Input("a problem from package envs and a backend from backend.Open are both needed")
	}
	return nil
}

// NewTrainer checks that the method and its settings suit the problem. It runs no rollout.
func NewTrainer(problem *envs.Problem, on backend.Backend, settings Settings) (*Trainer, error) {
	if err := checkArguments(problem, on); err != nil {
		return nil, err
	}
	t := &Trainer{spec: model.Of(problem), backend: on}
	var err error
	if t.settings, err = settings.withSuggestions(t.spec); err != nil {
		return nil, err
	}
	if t.spec, err = t.settings.shape(t.spec); err != nil {
		return nil, err
	}
	if t.method, err = t.newMethod(); err != nil {
		return nil, err
	}
	return t, nil
}

// Settings returns the settings in force, with their defaults filled in.
func (t *Trainer) Settings() Settings {
	if t == nil {
		return Settings{}
	}
	return t.settings
}

func (t *Trainer) stop() string {
	stop := t.method.Progress().Stop
	if stop == "" && t.settings.TimeLimit > 0 && t.elapsed.Seconds() >= t.settings.TimeLimit {
		return method.TimeLimit
	}
	return stop
}

// Done reports whether the search has ended, so that Finish is due.
func (t *Trainer) Done() bool { return t.check() != nil || t.stop() != "" }

// Step runs one iteration. If it fails or is cancelled, the trainer stays as it was, so Policy
// and Checkpoint give the last good iterate.
func (t *Trainer) Step(ctx context.Context) (Iterate, error) {
	if err := t.enter(ctx); err != nil {
		return Iterate{}, err
	}
	if t.Done() {
		return Iterate{}, errors.New("the training has ended")
	}
	defer t.leave()
	if err := t.method.Step(ctx); err != nil {
		return Iterate{}, err
	}
	p := t.method.Progress()
	return Iterate{p.Iterations, p.Steps, p.Values[0], slices.Clone(p.Values[1:]), slices.Clone(p.Multipliers), p.Stage}, nil
}

// Policy returns the current policy, which has not been judged.
func (t *Trainer) Policy() (*policy.Policy, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	l, err := t.method.Law()
	if err != nil {
		return nil, err
	}
	return feedback.Wrap[policy.Policy](l), nil
}

// Finish judges the policy on noise that training never saw. Called before Done, it ends the
// search as a time limit would.
func (t *Trainer) Finish(ctx context.Context) (*Result, error) {
	if err := t.enter(ctx); err != nil {
		return nil, err
	}
	outcome, err := t.method.Finish(ctx)
	if err != nil {
		return nil, err
	}
	p, err := t.Policy()
	if err != nil {
		return nil, err
	}
	progress := t.method.Progress()
	if outcome.Verdict == nil {
		if outcome.Verdict, err = judge(ctx, t.spec, t.backend, p, engine.PurposeCertificate, *t.settings.Seed, t.settings.Episodes); err != nil {
			return nil, err
		}
		progress.Steps += outcome.Verdict.Steps
	}
	remarks, steps, err := certify.Remarks(ctx, t.backend, cmp.Or(outcome.Verdict.Spec, t.spec), feedback.Of(p), *t.settings.Seed)
	if err != nil {
		return nil, err
	}
	searchedOn := engine.In(cmp.Or(outcome.Precision, t.backend.Info().Precision), t.backend)
	r := newResult(t.spec, searchedOn, p, outcome.Verdict)
	r.Method, r.Seed, r.Iterations, r.EnvSteps = t.settings.Method, *t.settings.Seed, progress.Iterations, progress.Steps+steps
	r.Notes = slices.Concat(outcome.Notes, r.Notes, remarks, t.searched.KeptNote(feedback.Of(p).States), t.spec.Advice())
	if r.Stop = progress.Stop; r.Stop == "" {
		r.Stop = method.TimeLimit
	}
	r.Choice, r.BestPossible = newChoice(feedback.Of(p), outcome.Kinds), (*BestPossible)(outcome.BestPossible)
	for i, multiplier := range progress.Multipliers {
		r.Constraints[i].Multiplier = Number(multiplier)
	}
	for i, best := range outcome.Best {
		r.Constraints[i].Best = new(Number(best))
	}
	if err := reviewQuickly(ctx, cmp.Or(outcome.Searched, t.searched), searchedOn, r); err != nil {
		return nil, err
	}
	return t.withInputs(ctx, r, outcome.Verdict)
}
