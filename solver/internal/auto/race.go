package auto

import (
	"context"
	"math"
	"slices"
)

// race is many descents, which share each backend call. After each leg the worse half drop out.
type race struct {
	Descents []descent
	Leg      int
	// Began is the effort at the leg's start, Most the race's own limit, and Progress that of every descent.
	Began, Most, Progress float64
	Lanes                 int
}

// legEffort is this leg's share of what the race has left.
func (s *search) legEffort(r *race) float64 {
	rest := 0.0
	for _, l := range legs[r.Leg:] {
		rest += l.share
	}
	return min((s.left()+s.Effort-r.Began)*legs[r.Leg].share/rest, r.Most)
}

func (s *search) updateCost(f, lanes int) float64 {
	return s.cost(f, differentiating, lanes, s.spec.Horizon) * s.slowdown()
}

// openRace fields as many starts as can each take enough updates.
func (s *search) openRace(ctx context.Context, f int) (r race, err error) {
	if err := s.enterFamily(ctx, f); err != nil {
		return r, err
	}
	family, field, updates := s.families[f], networkField, float64(fewestUpdates)
	if family.linear() {
		field, updates = linearField, fewestLinearUpdates
	}
	field = min(field*s.config.Width, int(legs[0].share*s.left()/(updates*s.updateCost(f, legs[0].lanes))))
	s.Unrivalled = field < 2
	if field == 0 && s.left() < warmUp*s.updateCost(f, legs[0].lanes) {
		return r, nil
	}
	if s.Leader.At.Mean != nil && s.Leader.At.Diverged == 0 {
		s.Worth = s.worth(s.Leader.At)
		s.aimFor(s.Leader)
	}
	for _, recipe := range s.lineUp(max(field, 1), family.linear()) {
		start := s.Starts[0]
		if recipe.Afresh && s.Rest.Family == f {
			start = s.Rest
		}
		// A network's hidden layers are fitted to the states that a good policy sees.
		around := start
		if !family.linear() {
			around = s.Starts[0]
		}
		frame, err := s.frameAround(ctx, around, recipe.outing(s.spec.Horizon, 0, frameVisits))
		if err != nil {
			return r, err
		}
		d := s.newDescent(start, recipe, frame)
		if s.isBare(start) {
			d.Weights = s.kindle(start.Weights, frame)
		}
		r.Descents = append(r.Descents, d)
	}
	s.openLeg(&r)
	s.Finalists = nil
	return r, nil
}

// isBare reports whether a network has yet to be given hidden layers or a memory.
func (s *search) isBare(c Candidate) bool {
	last := s.families[c.Family].Network.Last()
	rest := c.Weights[s.spec.ActionSize*last.Stride:]
	return len(rest) > 0 && !slices.ContainsFunc(rest, func(w float64) bool { return w != 0 })
}

// openLeg takes fewer lanes than the leg would like, rather than too few updates.
func (s *search) openLeg(r *race) {
	f, starts := r.Descents[0].Family, float64(len(r.Descents))
	r.Began, r.Most, r.Lanes = s.Effort, math.Inf(1), legs[r.Leg].lanes
	if r.Leg == len(legs)-1 {
		r.Lanes *= s.config.Width
	}
	for r.Lanes > legs[0].lanes && s.legEffort(r) < fewestUpdates*starts*s.updateCost(f, r.Lanes) {
		r.Lanes /= 2
	}
	if s.families[f].linear() {
		r.Most = mostLinearUpdates * starts * s.updateCost(f, r.Lanes)
	}
	if s.inRematch() {
		r.Most *= rematchLength
	}
}

// race takes some updates of every descent, and ends a leg if it is due.
func (s *search) race(ctx context.Context) (done bool, err error) {
	r := s.Race
	if r.Descents == nil {
		if r, err = s.openRace(ctx, s.plan[s.Stage].family); err != nil || r.Descents == nil {
			return true, err
		}
	}
	r.Descents = slices.Clone(r.Descents)
	for i, d := range r.Descents {
		r.Descents[i] = d.clone()
	}
	if err := s.runLaps(ctx, &r, s.planLaps(&r)); err != nil {
		return false, err
	}
	for i := 0; i < len(r.Descents) && r.Progress < noiseEnds && !s.families[r.Descents[i].Family].linear(); i++ {
		if err := s.widen(ctx, &r.Descents[i], r.Progress); err != nil {
			return false, err
		}
	}
	s.Leader = r.Descents[0].Candidate
	idle := false
	if r.Progress >= legs[r.Leg].progress {
		if err := s.cull(ctx, &r); err != nil {
			return false, err
		}
		if idle, err = s.idles(ctx, r); err != nil {
			return false, err
		}
	}
	if s.Race = r; idle || r.Leg == len(legs) {
		s.Starts, s.Gauges, s.Race = append([]Candidate{s.Leader}, s.Starts...), r.Descents[0].Gauges, race{}
		if idle {
			s.Finalists = nil
		}
		if !s.deservesRematch(r.Descents[0]) {
			return true, nil
		}
		s.Favourite = r.Descents[0].Recipe
	}
	return false, nil
}

// widen gives a descent a new frame if its policy has reached states that the old one never saw.
func (s *search) widen(ctx context.Context, d *descent, progress float64) error {
	if d.Recipe.Hemmed {
		return nil
	}
	visits, err := s.visit(ctx, d.Candidate, d.Recipe.outing(s.spec.Horizon, progress, tileLanes))
	if err != nil || !d.Frame.outgrownBy(visits) {
		return err
	}
	wider := d.Frame.widened(visits)
	carry := func(weights []float64) []float64 {
		return moved(d.Origin, 1, d.Frame.carry(moved(weights, -1, d.Origin), wider))
	}
	d.Weights, d.Average, d.Frame = carry(d.Weights), carry(d.Average), wider
	return nil
}
