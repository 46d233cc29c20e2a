// Package grid finds the best that any policy can do, where a grid can hold the state. These problems have no duality gap,
// so that is the least value of the dual function, each value of which is one dynamic program. The backend takes the
// single steps, and the host interpolates. docs/auto.md describes it.
package grid

import (
	"context"
	"encoding/gob"
	"errors"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// These are shares of the objective's worth.
const (
	// Grids are refined until their error is under precise, and give no figure with one over rough. None is under leastError.
	precise, rough, leastError = 0.002, 0.05, 0.0002
	// A policy seems far from the best if it falls short by this much.
	far = 0.005
	// A grid that is too coarse still has promise if its policy comes this near to the known one.
	contending = 0.2
)

const (
	// Even precise grids are refined for this share of the cheap effort, since two coarse ones may both miss something narrow.
	thoroughShare = 0.15
	// usualSweeps is a guess at how many it takes a plant to settle.
	usualSweeps = 30
)

// Promising is how many times the cheap effort may go to grids that have promise, but have yet to give a figure.
const Promising = 3

func init() { gob.Register(&Search{}) }

// Search does all its work in one call of Advance, so it keeps no table.
type Search struct {
	// Candidate is a good policy at first, with its estimate. It becomes the Pupil, if that is taught.
	lab.Candidate
	// Pupil is the shape of a network to fit to the grid's policy, should the first seem far from the best. It may be zero.
	Pupil  lab.Shape
	Taught bool
	// Refuges are networks like it that lie well inside the budgets.
	Refuges []lab.Candidate
	// Cheap is the effort that it may take even if that policy seems near.
	Cheap float64
	// Figure is nil unless the grids have settled.
	Figure *Figure
}

// CheapAfter is the effort that grids get in any case, after a search that took some.
func CheapAfter(searched float64) float64 { return max(0.15*searched, 0.4*lab.Second) }

// Best implements search.Searcher.
func (g *Search) Best() lab.Candidate { return g.Candidate }

// Advance implements search.Searcher.
func (g *Search) Advance(ctx context.Context, l *lab.Lab, aim goal.Aim, limit float64) (done bool, err error) {
	if slices.Contains(aim.Never, true) { // no finite price keeps such a budget
		return true, nil
	}
	if err = g.run(ctx, l, aim, limit); errors.Is(err, errBeyond) || errors.Is(err, graph.ErrTooLarge) {
		err = nil
	}
	return true, err
}

func (g *Search) run(ctx context.Context, l *lab.Lab, aim goal.Aim, limit float64) error {
	cheap, generous := min(l.Effort+g.Cheap, limit), limit
	if g.Pupil.Hidden != nil {
		generous = max(limit-min(teachingShare*(limit-l.Effort), mostTeaching), cheap)
	}
	s, err := newSolver(ctx, l, aim, g.Candidate, cheap)
	if err != nil {
		return err
	}
	last, err := g.refine(ctx, s, generous)
	if last.solution == nil || err != nil && !errors.Is(err, errBeyond) {
		return err
	}
	s.use(last.mesh, last.level)
	s.limit, s.dual = min(limit, l.Effort+mostTeaching), last.dual
	if lead, stdErr := s.lead(last); g.Pupil.Hidden == nil || !s.inSight || !(lead-stdErr-last.gap > far*s.scale) {
		return nil
	}
	pupils, err := s.teach(ctx, last.solution, g.Candidate, g.Pupil)
	if err == nil {
		g.Candidate, g.Refuges, g.Taught = pupils[0], pupils[1:], true
		g.Prices = make([]float64, len(aim.Goals))
		copy(g.Prices[1:], s.prices)
	}
	return err
}

// refine solves finer grids until they are precise or have had their effort, and returns the last.
func (g *Search) refine(ctx context.Context, s *solver, generous float64) (last estimate, err error) {
	sweeps, worth := float64(s.Horizon), s.scale
	if s.timeless {
		sweeps = min(sweeps, usualSweeps)
	}
	if s.lab.Effort+3*sweeps*s.sweepEffort(s.level) > s.limit { // one grid alone gives no figure
		return last, errBeyond
	}
	allowed := limits{s.lab.Effort + thoroughShare*g.Cheap, s.limit, min(s.limit+(Promising-1)*g.Cheap, generous), generous}
	e, err := s.firstGlance(ctx)
	if err == nil {
		s.inSight, s.varied = s.seesAll(), len(s.prices) > 0 && s.seesVariedStarts()
		err = s.scout(ctx, &e)
	}
	for ; err == nil; e, err = s.glance(ctx, s.level) {
		s.limit = max(s.limit, g.deserved(s, e, allowed))
		if e, err = s.complete(ctx, e, last.solution != nil && last.tooCoarse(s.scale)); err != nil {
			break
		}
		// A constant added to the objective should loosen nothing, and a value near 0 not tighten all.
		s.scale = vec.FirstPositive(min(worth, max(math.Abs(e.best), worth/10)), worth)
		if figure := s.figure(last, e); figure != nil || !s.bearsOut(e, g.Figure) {
			g.Figure = figure
		}
		last, s.limit = e, g.deserved(s, e, allowed)
		next := e.finer(s.scale, g.Figure != nil)
		if g.Figure != nil && g.Figure.Error < precise*s.scale {
			next, s.limit = e.level.wider().moreCareful(), allowed.thorough
		} else if g.mayTeach(s, e) { // so the next grid should be the best that there is room for
			next = s.stretched(next, e, s.limit-s.lab.Effort)
		}
		if s.lab.Effort+float64(len(e.tables))*s.sweepEffort(next) > s.limit || next.count > mostNodes || next == e.level {
			break
		}
		s.level, s.prices = next, s.clearing(s.cuts[0], make([]float64, len(s.prices)))
	}
	return last, err
}

// limits are values of the lab's Effort, from the least up.
type limits struct{ thorough, cheap, promising, generous float64 }

// deserved is the limit after an estimate.
func (g *Search) deserved(s *solver, e estimate, allowed limits) float64 {
	switch lead, _ := s.lead(e); {
	case g.mayTeach(s, e) || s.seemsFar(e) && (g.Figure == nil || g.Figure.Error > lead/4):
		return allowed.generous
	case g.Figure == nil && (!e.tooCoarse(s.scale) || math.Abs(lead) < contending*s.scale):
		return allowed.promising
	default:
		return allowed.cheap
	}
}

func (g *Search) mayTeach(s *solver, e estimate) bool { return g.Pupil.Hidden != nil && s.seemsFar(e) }

// seemsFar holds if a sound grid's policy may well beat the known one by much. One that sees more is expected to.
func (s *solver) seemsFar(e estimate) bool {
	lead, stdErr := s.lead(e)
	return s.inSight && !e.tooCoarse(s.scale) && lead-stdErr+e.short.stdErr > far*s.scale
}
