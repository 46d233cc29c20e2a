// Package solver trains deterministic policies that keep a problem's budgets, and certifies them.
package solver

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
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
// are the method's own estimates, and certify nothing.
type Iterate struct {
	Iteration   int
	EnvSteps    int64
	Objective   float64
	Constraints []float64
	Multipliers []float64
}

// Trainer runs a training one iteration at a time, for callers that watch, pause or resume it.
// It serves one goroutine.
type Trainer struct {
	spec     *model.Spec
	backend  backend.Backend
	settings Settings
	method   method.Method
	elapsed  time.Duration
}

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
	if t.method, err = newMethod(t.spec, on, &t.settings); err != nil {
		return nil, err
	}
	return t, nil
}

// Settings returns the settings in force, with their defaults filled in.
func (t *Trainer) Settings() Settings { return t.settings }

func (t *Trainer) stop() string {
	stop := t.method.Progress().Stop
	if stop == "" && t.settings.TimeLimit > 0 && t.elapsed.Seconds() >= t.settings.TimeLimit {
		return method.TimeLimit
	}
	return stop
}

// Done reports whether the search has ended, so that Finish is due.
func (t *Trainer) Done() bool { return t.stop() != "" }

func (t *Trainer) clock(start time.Time) { t.elapsed += time.Since(start) }

// Step runs one iteration. If it fails or is cancelled, the trainer stays as it was, so Policy
// and Checkpoint give the last good iterate.
func (t *Trainer) Step(ctx context.Context) (Iterate, error) {
	if t.Done() {
		return Iterate{}, errors.New("the training has ended")
	}
	if err := ctx.Err(); err != nil {
		return Iterate{}, err
	}
	defer t.clock(time.Now())
	if err := t.method.Step(ctx); err != nil {
		return Iterate{}, err
	}
	p := t.method.Progress()
	return Iterate{p.Iterations, p.Steps, p.Values[0], slices.Clone(p.Values[1:]), slices.Clone(p.Multipliers)}, nil
}

// Policy returns the current policy, which has not been judged.
func (t *Trainer) Policy() (*policy.Policy, error) {
	l, err := t.method.Law()
	if err != nil {
		return nil, err
	}
	return feedback.Wrap[policy.Policy](l), nil
}

// Finish judges the policy on noise that training never saw. Called before Done, it ends the
// search as a time limit would.
func (t *Trainer) Finish(ctx context.Context) (*Result, error) {
	start := time.Now()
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
	r := newResult(t.spec, t.backend, p, outcome.Verdict)
	r.Method, r.Seed, r.Iterations, r.EnvSteps = t.settings.Method, *t.settings.Seed, progress.Iterations, progress.Steps
	r.Seconds, r.Notes = (t.elapsed + time.Since(start)).Seconds(), slices.Concat(outcome.Notes, r.Notes)
	if r.Stop = progress.Stop; r.Stop == "" {
		r.Stop = method.TimeLimit
	}
	for i, multiplier := range progress.Multipliers {
		r.Constraints[i].Multiplier = Number(multiplier)
	}
	for i, best := range outcome.Best {
		r.Constraints[i].Best = new(Number(best))
	}
	return r, nil
}

// Checkpoint returns all that Restore needs to go on with the same bits.
func (t *Trainer) Checkpoint() ([]byte, error) {
	var data bytes.Buffer
	encoder := gob.NewEncoder(&data)
	err := errors.Join(encoder.Encode(t.settings.Method), encoder.Encode(t.elapsed), encoder.Encode(t.method.State()))
	return data.Bytes(), err
}

// Restore goes back to a checkpoint of a trainer with the same problem and settings.
func (t *Trainer) Restore(checkpoint []byte) error {
	var name string
	var elapsed time.Duration
	state := reflect.ValueOf(t.method.State()).Elem()
	restored := reflect.New(state.Type())
	decoder := gob.NewDecoder(bytes.NewReader(checkpoint))
	if err := errors.Join(decoder.Decode(&name), decoder.Decode(&elapsed)); err == nil && name != t.settings.Method {
		return fault.Input("the checkpoint is of the method %.20q, not %q", name, t.settings.Method)
	} else if err = errors.Join(err, decoder.DecodeValue(restored)); err != nil {
		return fmt.Errorf("the checkpoint is damaged: %w", err)
	}
	state.Set(restored.Elem())
	t.elapsed = elapsed
	return nil
}
