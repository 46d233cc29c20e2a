package grid

import (
	"context"
	"errors"
	"math"
	"slices"
)

// estimate is what one grid says of the best value, where more is better.
type estimate struct {
	*solution
	level level
	mesh  *mesh
	dual  dual
	// best is the Lagrangian of the grid's policy on the true plant, and gap how much less other prices may make it.
	best, gap float64
	short     shortfall
	// visited holds that policy's states, and confined whether they press on the box, or better actions lie outside those scanned.
	visited  []float64
	confined bool
}

// doubt is what an estimate shows of its own error.
func (e estimate) doubt() float64 {
	return math.Abs(e.short.mesh) + e.actionDoubt() + math.Abs(e.short.noise) + 3*e.short.stdErr + e.gap
}

func (e estimate) meshDoubt() float64 { return math.Abs(e.short.mesh) + e.short.stdErr }

func (e estimate) actionDoubt() float64 { return math.Abs(e.short.actions) + e.short.ridges }

func (e estimate) tooCoarse(scale float64) bool { return !(e.meshDoubt() <= rough*scale) }

// glance solves the grid of a level at the prices so far.
func (s *solver) glance(ctx context.Context, at level) (e estimate, err error) {
	if e.level, e.mesh = at, s.box.mesh(at.count); e.mesh.nodes > mostNodes || sizeOf(s.draws, at.fineness) > callRows {
		return e, errBeyond
	}
	s.use(e.mesh, at)
	if e.solution, err = s.solve(ctx, s.pricingOf(s.prices)); err != nil {
		return e, err
	}
	return e, s.judge(ctx, &e)
}

// judge fills in what the policy of an estimate's solution does.
func (s *solver) judge(ctx context.Context, e *estimate) (err error) {
	// An episode's step costs about three nodes, and the episodes together about half of a solution.
	steps := 1 + min(s.stepsWorth(s.Horizon-1)*2*s.lateness(), float64(s.Horizon-1))
	episodes := int(min(max(float64(s.mesh.nodes*len(e.tables))/(6*steps), fewestEpisodes, fewestSteps/steps), mostEpisodes))
	e.short, e.visited, err = s.follow(ctx, e.solution, s.lab.Distinct(episodes))
	e.best, e.confined = s.cutOf(e.solution).at(s.prices)+e.short.sum(), s.box.confines(e.visited) || anyGained(e.short.outside)
	return err
}

// complete seeks better prices for a glance, as far as its other errors make worth while, and widens the box to its policy.
// A grid that follows a far too coarse one may seem sound by luck, so its policy must be good too.
func (s *solver) complete(ctx context.Context, e estimate, afterCoarse bool) (_ estimate, err error) {
	s.use(e.mesh, e.level)
	first, before, tolerance := e, s.dual, max(precise*s.scale, e.doubt())/2
	if lead, _ := s.lead(e); e.tooCoarse(s.scale) || afterCoarse && lead < e.short.stdErr {
		tolerance = math.Inf(1)
	}
	if e.solution, e.gap, err = s.minimize(ctx, first.solution, tolerance, 1.2*e.short.effort); err == nil && e.solution != first.solution {
		if err = s.judge(ctx, &e); e.tooCoarse(s.scale) { // its prices are no better than it is
			e, s.dual = first, before
			e.gap, s.cuts = math.Inf(1), []cut{s.cutOf(e.solution)}
		}
	}
	if e.dual = s.dual; err != nil {
		return e, err
	}
	s.box.note(e.visited, true)
	s.widenUsual(e.short.outside)
	if _, err := s.roam(ctx, e.visited, wildSteps); !errors.Is(err, errBeyond) { // only a finer grid would need that
		return e, err
	}
	return e, nil
}

// firstGlance is at the coarsest grid. Axes that may be logarithmic are tried both ways.
func (s *solver) firstGlance(ctx context.Context) (estimate, error) {
	even, evenErr := s.glance(ctx, s.level)
	if evenErr != nil && !errors.Is(evenErr, errBeyond) || !slices.ContainsFunc(s.box, extent.spansDecades) {
		return even, evenErr
	}
	s.box.allowLogarithms(true)
	other, err := s.glance(ctx, s.level)
	if err != nil && !errors.Is(err, errBeyond) || evenErr != nil || err == nil && (other.meshDoubt() < even.meshDoubt() || math.IsNaN(even.meshDoubt())) {
		return other, err
	}
	s.box.allowLogarithms(false)
	return even, nil
}
