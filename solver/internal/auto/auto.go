// Package auto is the default method: a primal-dual search that sets its own steps, sample sizes
// and stopping point, and ends with a certificate. docs/auto.md describes it.
package auto

import (
	"context"
	"errors"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// defaultIterations is far more than a search takes; the step budget ends a slow one first.
const defaultIterations = 2000

var errNoFiniteStep = errors.New("the first step already gives NaN or infinity with the actions at rest; look for a log, a root or a division in the problem, or run check")

// Config holds the settings. Zero means the default, but for Seed.
type Config struct {
	Seed       uint64
	Features   string
	Iterations int
	MaxSteps   int64
	Episodes   int
}

// Auto is the method.
type Auto struct {
	spec    *model.Spec
	backend engine.Backend
	config  Config
	budget  budget
	jagged  bool
	// basis is the policy's. One that needs a placement is trained as affine first.
	basis, affine *features.Basis
	plants        map[plantKey]*plant
	saved         state
}

type phase int

const (
	surveying phase = iota
	exploring
	racing   // each start climbs on few episodes
	refining // the winner climbs on more and more
	aiming   // it moves inside its bounds by the certificate's margin
	ended
)

// state is all that a checkpoint holds. Its slices are replaced, never changed in place, so that a
// failed iteration leaves no trace.
type state struct {
	Phase                             phase
	Stop                              string
	Iterations, Critiques, Generation int
	Steps                             int64

	ActionScale, SignalScale []float64
	RestValue                float64
	Population               []weights
	Explored                 []float64 // the values of its best
	Metric                   moments
	Placement                []float64

	// Climbs holds the starts during the race, and then the winner alone.
	Climbs []climb
	Havens havens
	// Touched and Crossed have a bit for each signal that was 0 in every episode of some policy,
	// and for each that some policy took strictly inside its bound.
	Touched, Crossed uint64
	// A stage rolls every policy out on the same Lanes episodes.
	Stage, Lanes int
	Entered      estimate // the climb's, when the stage began
	// Bias is what a larger sample adds to the stage's estimates. Margin is how far inside each
	// bound the search aims.
	Bias, Margin []float64
	// Episodes is the certificate's size; Calibrations counts the large samples taken to aim.
	Episodes, Calibrations int
	// Only is a constraint that is being raised alone, or 0.
	Only int
}

// search is the method at work on a copy of its state.
type search struct {
	*Auto
	state
}

// New checks the settings, and returns them with their defaults filled in.
func New(spec *model.Spec, backend engine.Backend, config Config) (*Auto, Config, error) {
	a := &Auto{spec: spec, backend: backend, jagged: isJagged(spec), plants: map[plantKey]*plant{}}
	var err error
	if a.basis, err = features.New(spec, config.Features); err != nil {
		return nil, config, err
	}
	a.affine = features.Affine(spec)
	if config.Iterations == 0 {
		config.Iterations = defaultIterations
	}
	if config.MaxSteps == 0 {
		config.MaxSteps = defaultSteps(spec, a.basis.Size)
	}
	if least := int64(spec.Horizon) * int64(5000+400*spec.ActionSize); config.MaxSteps < least {
		return nil, config, fault.Input("max_steps is %d, and auto needs at least %d for this problem", config.MaxSteps, least)
	}
	a.config, a.budget = config, newBudget(spec, config.MaxSteps, a.jagged)
	signals := len(spec.Signals)
	a.saved = state{Lanes: a.budget.firstLanes, Margin: make([]float64, signals), Bias: make([]float64, signals)}
	return a, config, a.checkChances()
}

type plantKey struct {
	kind    string
	horizon int
}

func (a *Auto) cached(key plantKey, build func() *plant) *plant {
	if a.plants[key] == nil {
		a.plants[key] = build()
	}
	return a.plants[key]
}

func (a *Auto) plantOf(basis *features.Basis, horizon int) *plant {
	return a.cached(plantKey{basis.Kind, horizon}, func() *plant {
		spec := *a.spec
		spec.Horizon = horizon
		return &plant{Loop: rollout.New(&spec, basis), basis: basis}
	})
}

// plant is the whole problem with the features now in use.
func (s *search) plant() *plant {
	if s.basis.PlacementSize() > 0 && s.Placement == nil {
		return s.plantOf(s.affine, s.spec.Horizon)
	}
	return s.plantOf(s.basis, s.spec.Horizon)
}

func (a *Auto) begin() *search {
	s := &search{a, a.saved}
	s.Climbs = slices.Clone(s.Climbs)
	return s
}

// Step implements method.Method.
func (a *Auto) Step(ctx context.Context) error {
	s := a.begin()
	var err error
	switch s.Phase {
	case surveying:
		s.Phase, err = exploring, s.survey(ctx)
	case exploring:
		err = s.explore(ctx)
	case racing:
		err = s.race(ctx)
	case refining:
		err = s.refine(ctx)
	default:
		err = s.aim(ctx)
	}
	if err != nil {
		return err
	}
	if s.Iterations++; s.Phase != ended && s.Iterations >= a.config.Iterations {
		s.Stop = method.IterationLimit
	}
	a.saved = s.state
	return nil
}

func (s *search) leader() climb { return slices.MinFunc(s.Climbs, s.compareClimbs) }

// Progress implements method.Method.
func (a *Auto) Progress() method.Progress {
	s := a.begin()
	p := method.Progress{Iterations: s.Iterations, Steps: s.Steps, Values: slices.Clone(s.Bias), Multipliers: make([]float64, len(a.spec.Constraints()))}
	if s.Phase == ended || s.Stop == method.IterationLimit {
		if p.Stop = s.Stop; p.Stop == "" {
			p.Stop = method.Infeasible
		}
	}
	if copy(p.Values, s.Explored) == 0 && len(s.Climbs) > 0 {
		c := s.leader()
		for i, value := range c.At.Mean {
			p.Values[i] += value
		}
		for i := range p.Multipliers {
			p.Multipliers[i] = c.price(i + 1)
		}
	}
	return p
}

// Law implements method.Method.
func (a *Auto) Law() (*feedback.Law, error) {
	s := a.begin()
	basis := s.plant().basis
	if len(s.Climbs) == 0 {
		return basis.Law(nil, make(weights, a.spec.ActionSize*basis.Size))
	}
	if s.Explored != nil {
		return basis.Law(nil, s.Population[0])
	}
	return basis.Law(s.Placement, s.leader().K)
}

// State implements method.Method.
func (a *Auto) State() any { return &a.saved }
