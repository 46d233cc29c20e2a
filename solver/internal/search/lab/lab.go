// Package lab runs every rollout of a search, and counts what they cost. It knows no way of searching.
package lab

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dpgpd/dpgpd/internal/compiler/callmerge"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/integrate"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// Setup is what stays the same throughout a training.
type Setup struct {
	Problem *model.Spec
	Backend engine.Backend
	Seed    uint64
	// Given is the user's policy, or nil.
	Given *feedback.Law
}

// Rigour is where a simulation is stricter than the problem's first one.
type Rigour struct {
	Stepping integrate.Stepping // zero for the problem's own
	// Stretches, if not 0, is how many horizons an episode lasts. The objective counts in the first, or in them all.
	Stretches      int
	WholeObjective bool
	// Errors, if not nil, are added to the policy's inputs and actions.
	Errors *model.Errors
}

// watchedStretches are the later ones in which a search keeps its budgets. It would swing out in any wide gap.
var watchedStretches = []int{2, 3, 4, 6, 8, 16, 32}

// Simulation is a problem at some rigour, with the programs that have been compiled for it.
type Simulation struct {
	Setup
	Rigour Rigour
	// Stepped is the problem with the rigour's stepping. Spec is what is simulated: Stepped, extended to its Windows.
	Stepped, Spec *model.Spec
	Windows       []model.Window // one for each of Spec's signals
	Chances       []bool         // likewise

	relaxed  relaxed
	mutex    sync.Mutex
	families map[string]*family
}

// Simulate compiles nothing yet.
func (s Setup) Simulate(r Rigour) (sim *Simulation, err error) {
	sim = &Simulation{Setup: s, Rigour: r, Stepped: s.Problem, families: map[string]*family{}}
	for i := range s.Problem.Signals {
		sim.Windows = append(sim.Windows, model.Window{Signal: i, Stretch: int(vec.Indicator(i > 0 || !r.WholeObjective))})
	}
	for _, stretch := range watchedStretches {
		for _, i := range s.Problem.Lasting() {
			if i > 0 && stretch <= r.Stretches {
				sim.Windows = append(sim.Windows, model.Window{Signal: i, Stretch: stretch})
			}
		}
	}
	if r.Stepping.Substeps > 0 {
		if sim.Stepped, err = s.Problem.Stepped(r.Stepping); err != nil {
			return nil, err
		}
	}
	if r.Stretches > 0 {
		sim.Spec, err = sim.Stepped.Extended(sim.Windows, r.Stretches)
	} else {
		sim.Spec, err = sim.Stepped.AfterTheStart()
	}
	if err == nil && r.Errors != nil {
		sim.Spec, err = sim.Spec.WithErrors(*r.Errors)
	}
	if err != nil {
		return nil, err
	}
	sim.Chances, sim.relaxed = certify.Chances(sim.Spec), newRelaxed(sim.Spec)
	return sim, nil
}

// Jumps reports whether an episode's values can jump as a policy changes.
func (s *Simulation) Jumps() bool {
	return slices.Contains(s.Chances, true) || s.relaxed.dynamics.Jumps || s.relaxed.running.Jumps || s.relaxed.final.Jumps
}

// State is all that a lab keeps between calls. Its slices are replaced, and never changed in place.
type State struct {
	Spent
	Streams uint32 // how many have been drawn from
	Notes   []string

	// What the survey measured. Calm is how long the plant takes to run away, and a gauge is a comparison's usual gap.
	ActionUnits, SignalUnits, Gauges []float64
	Calm                             int
	// Placement is that of quadratic or rbf features, once they have been placed.
	Placement []float64

	// Offsets is what a verdict's simulation adds to each signal, and Surcharge what it adds to an episode's cost, as a share.
	Offsets   []float64
	Surcharge float64
	// Compared holds once the precisions have been seen to differ, and Precise if the search then moved to float64.
	// RoundsPorts holds once rounding a policy's inputs and actions has been seen to cost a constraint.
	Compared, Precise, RoundsPorts bool
	// SeenDiverging holds once some policy has, and CrashesRarely once a good one has been seen to crash in too few episodes for an update to see.
	CrashesRarely, SeenDiverging bool
	// SeenOnBound and SeenInside have a bit for each signal that was on its bound in every episode of some policy,
	// and for each that some policy took strictly inside its bound.
	SeenOnBound, SeenInside uint64
}

// Lab is a simulation at work. It serves one goroutine.
type Lab struct {
	*Simulation
	State
	on      engine.Backend // if its calls are merged with others
	branch  int
	kernels map[*engine.Program]engine.Kernel
}

// Open goes on from a state.
func (s *Simulation) Open(state State) *Lab { return &Lab{Simulation: s, State: state} }

// On is the backend, in the precision that the problem needs.
func (l *Lab) On() engine.Backend {
	if l.on != nil {
		return l.on
	}
	if l.Precise {
		return engine.In(engine.Float64, l.Backend)
	}
	return l.Backend
}

// Fresh is noise that the search has not seen.
func (l *Lab) Fresh() philox.Stream {
	l.Streams++
	return philox.Stream{Seed: l.Seed, Purpose: engine.PurposeTrial, Iteration: l.Streams}
}

// Normals returns fresh standard normals for the host's own use.
func (l *Lab) Normals(size int) []float64 {
	z := make([]float64, size)
	l.Fresh().Fill(z, philox.StartNormal, uint32(l.branch), 0)
	return z
}

// Together runs some jobs side by side, each in a lab of its own that has spent nothing. They draw the same episodes,
// and their results do not depend on the order of work. On a card their calls go out merged. A whole descent
// takes as long alone as in company, so a call waits well for the others.
func (l *Lab) Together(ctx context.Context, jobs int, job func(ctx context.Context, i int, own *Lab) error) error {
	group, ctx := errgroup.WithContext(ctx)
	branches, merged := make([]*Lab, jobs), callmerge.New(l.On(), time.Second)
	onCard := l.Backend.Info().Name == "cuda"
	if !onCard {
		group.SetLimit(l.Backend.Info().Threads)
	}
	for i := range branches {
		branches[i] = &Lab{Simulation: l.Simulation, State: l.State, branch: i}
		if branches[i].Spent = (Spent{}); onCard {
			branches[i].on = merged.Join()
		}
	}
	for i, own := range branches {
		group.Go(func() error {
			if onCard {
				defer own.on.Close()
			}
			return job(ctx, i, own)
		})
	}
	err := group.Wait()
	for _, own := range branches {
		l.Spent = Spent{l.Steps + own.Steps, l.Effort + own.Effort, l.Work + own.Work}
		l.Streams, l.SeenOnBound, l.SeenInside = max(l.Streams, own.Streams), l.SeenOnBound|own.SeenOnBound, l.SeenInside|own.SeenInside
	}
	return err
}
