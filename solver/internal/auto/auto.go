// Package auto is the default method: a plan of searches that grow while they gain, and then a certificate.
// docs/auto.md describes it.
package auto

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/method"
	"github.com/dpgpd/dpgpd/solver/internal/search/accept"
	"github.com/dpgpd/dpgpd/solver/internal/search/archive"
	"github.com/dpgpd/dpgpd/solver/internal/search/audit"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/polish"
	"github.com/dpgpd/dpgpd/solver/internal/search/race"
)

// Config holds the settings. Zero means the default, but for Seed.
type Config struct {
	Seed       uint64
	Features   string
	Init       *feedback.Law
	Iterations int
	MaxSteps   int64
	Episodes   int
	Width      int
	// TimeLimit is in seconds, and needs Elapsed, the time that the training has taken.
	TimeLimit float64
	Elapsed   func() time.Duration
}

// Auto is the method. Between calls its search exists only as the bytes of a checkpoint, so a resumed run cannot
// differ from an unbroken one, and a call that fails leaves no trace.
type Auto struct {
	config Config
	ladder ladder
	sim    *lab.Simulation // the latest, with its programs
	saved  checkpoint
	// compiledBefore is the backend's time of compiling when this training was made.
	compiledBefore time.Duration
}

type checkpoint struct {
	Search []byte
	method.Progress
}

// state is all that a search keeps.
type state struct {
	SavedRigour lab.Rigour
	History     audit.History
	SavedLab    lab.State
	// Began is the effort that went to searches on earlier simulations.
	Began   float64
	Aim     goal.Aim
	Archive archive.Archive
	Rest    lab.Candidate
	// Episodes is the certificate's size, as now foreseen.
	Episodes int

	// Entries is the plan, of which the one At is next. If Race is not nil it is under way, and must beat the policies Before.
	Entries []entry
	At      int
	Race    *race.Race
	Before  []lab.Candidate
	// Short holds once a limit has cut a search short that was still due, and Starved once it has left one next to nothing.
	Short, Starved bool
	// FavoursSwarms holds once the derivative has been seen to be of little use.
	FavoursSwarms bool
	// Settled is the last polish of a linear champion, if that ended as well as any policy. The certificate goes on from it.
	Settled *polish.Climb
	// Grid is the stage that follows the plan.
	Grid gridStage
	// Answer is the policy that the certificate was tried on.
	Answer lab.Candidate
}

// training is the method at work.
type training struct {
	*Auto
	*lab.Lab
	state
	stop string
}

// LeastSteps is the least budget of a search.
func LeastSteps(spec *model.Spec) int64 { return int64(spec.Horizon) * int64(5000+400*spec.ActionSize) }

// New checks the settings.
func New(spec *model.Spec, backend engine.Backend, config Config) (a *Auto, err error) {
	if least := LeastSteps(spec); config.MaxSteps > 0 && config.MaxSteps < least {
		return nil, fault.Input("max_steps is %d, and auto needs at least %d for this problem", config.MaxSteps, least)
	}
	config.Width = max(config.Width, 1)
	// A policy whose features were asked for stays one matrix times them, unless it chooses anyway.
	if kind := cmp.Or(config.Features, spec.FeatureKind); kind == "auto" || kind == "neural" || spec.Choices != nil {
		spec = spec.Gated()
	}
	a = &Auto{config: config, compiledBefore: backend.Info().Compiling}
	if a.sim, err = (lab.Setup{Problem: spec, Backend: backend, Seed: config.Seed, Given: config.Init}).Simulate(lab.Rigour{}); err != nil {
		return nil, err
	}
	if a.ladder, err = newLadder(a.sim, cmp.Or(config.Features, spec.FeatureKind)); err != nil {
		return nil, err
	}
	t := &training{Auto: a, Lab: a.sim.Open(lab.State{})}
	t.Archive.Free = a.ladder.asked
	a.saved.Values, a.saved.Multipliers = slices.Repeat([]float64{math.NaN()}, len(spec.Signals)), make([]float64, len(spec.Constraints()))
	if err := accept.CheckChances(spec, cmp.Or(config.Episodes, t.Affordable(lab.Affine, t.allowance(lab.Affine).Most))); err != nil {
		return nil, err
	}
	return a, t.save(0)
}

func (a *Auto) load() (t *training, err error) {
	t = &training{Auto: a, stop: a.saved.Stop}
	if err := gob.NewDecoder(bytes.NewReader(a.saved.Search)).Decode(&t.state); err != nil {
		return nil, fmt.Errorf("the checkpoint is damaged: %w", err)
	}
	if !reflect.DeepEqual(t.SavedRigour, a.sim.Rigour) {
		sim, err := a.sim.Simulate(t.SavedRigour)
		if err != nil {
			return nil, err
		}
		a.sim = sim
	}
	t.Lab = a.sim.Open(t.SavedLab)
	return t, nil
}

// save ends a call that took so many iterations.
func (t *training) save(iterations int) error {
	var data bytes.Buffer
	t.SavedLab, t.SavedRigour = t.Lab.State, t.Rigour
	if err := gob.NewEncoder(&data).Encode(&t.state); err != nil {
		return err
	}
	p := t.saved.Progress
	p.Iterations, p.Steps, p.Stop, p.Stage = p.Iterations+iterations, t.Steps, t.stop, t.stageOrGrid()
	if best := t.best(); best.At.Mean != nil {
		p.Values, p.Multipliers = slices.Clone(best.At.Mean[:len(p.Values)]), t.multipliers(best)
	}
	if p.Stop == "" && t.config.Iterations > 0 && p.Iterations >= t.config.Iterations {
		p.Stop = method.IterationLimit
	}
	t.saved = checkpoint{data.Bytes(), p}
	return nil
}

// best is the policy to show.
func (t *training) best() lab.Candidate {
	switch {
	case t.Answer.Weights != nil:
		return t.Answer
	case len(t.Archive.Leaders) > 0:
		return t.Archive.Champion(t.Aim)
	case t.Given != nil:
		return t.GivenPolicy()
	default:
		return t.Zero(t.ladder.rungs[0])
	}
}

// multipliers adds up each constraint's prices, over the stretches in which it counts.
func (t *training) multipliers(c lab.Candidate) []float64 {
	bySignal, multipliers := make([]float64, len(t.Windows)), make([]float64, len(t.Problem.Constraints()))
	for i, price := range c.Prices {
		bySignal[t.Aim.Goals[i].Signal] = max(bySignal[t.Aim.Goals[i].Signal], price*t.pace(t.Aim.Goals[i]))
	}
	for i, w := range t.Windows[1:] {
		multipliers[w.Signal-1] += bySignal[i+1]
	}
	return multipliers
}

// Step implements method.Method.
func (a *Auto) Step(ctx context.Context) error {
	t, err := a.load()
	if err == nil {
		err = t.stepOrSolve(ctx)
	}
	if err != nil {
		return err
	}
	return t.save(1)
}

// Progress implements method.Method.
func (a *Auto) Progress() method.Progress { return a.saved.Progress }

// Law implements method.Method. It has the parts that were asked for, if the best policy can be stated with them.
func (a *Auto) Law() (*feedback.Law, error) {
	t, err := a.load()
	if err != nil {
		return nil, err
	}
	return t.Lab.Law(t.asAsked(t.best()))
}

func (t *training) asAsked(c lab.Candidate) lab.Candidate {
	if shape := t.ladder.completed(c.Shape); c.Shape.Within(shape) {
		return t.Lift(c, shape)
	}
	return c
}

// State implements method.Method.
func (a *Auto) State() any { return &a.saved }

// Inherit counts the iterations and the steps of a search by an earlier release, whose checkpoint holds nothing else of use.
func (a *Auto) Inherit(iterations int, steps int64) error {
	t, err := a.load()
	if err != nil {
		return err
	}
	t.Steps, t.Notes = steps, []string{"this run was begun by an earlier version, whose search differed, so it started again"}
	if t.Given != nil {
		t.Notes[0] += " from its saved policy"
	}
	return t.save(iterations - a.saved.Iterations)
}
