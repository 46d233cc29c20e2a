package auto

import (
	"context"
	"slices"
)

// assess tries each descent on the problem as it is. One that has lapsed since the last leg goes back, with shorter steps.
func (s *search) assess(ctx context.Context, descents []descent, lanes int) ([]Candidate, error) {
	var now, before []Candidate
	for _, d := range descents {
		if now = append(now, Candidate{Family: d.Family, Weights: d.Average}); d.Judged != nil {
			before = append(before, Candidate{Family: d.Family, Weights: d.Judged})
		}
	}
	if err := s.checkPorts(ctx, now...); err != nil {
		return nil, err
	}
	tried, err := s.evaluate(ctx, s.fresh(), lanes, slices.Concat(now, before)...)
	if err != nil {
		return nil, err
	}
	now, before = tried[:len(now)], tried[len(now):]
	for i := range descents {
		d := &descents[i]
		if d.Judged != nil && before[i].At.Diverged == 0 && (now[i].At.Diverged > 0 || !s.agree(before[i].At, now[i].At)) {
			now[i], d.Weights, d.Average, d.LogPrices = before[i], d.Judged, d.Judged, d.JudgedPrices
			d.Excess, d.Recipe.Rate = make([]float64, len(d.Excess)), d.Recipe.Rate/2
		}
		d.Judged, d.JudgedPrices = d.Average, d.LogPrices
	}
	return now, nil
}

// cull keeps the better half of the descents.
func (s *search) cull(ctx context.Context, r *race) error {
	f := r.Descents[0].Family
	lanes := roundLanes(min(judgingLanes*max(1, 0.04/s.rarestChance()), judgingLanes*(s.Effort-r.Began)/(20*float64(len(r.Descents))*s.evaluationCost(f, judgingLanes))))
	policies, err := s.assess(ctx, r.Descents, max(lanes, probeLanes))
	if err != nil {
		return err
	}
	order := ranking(len(policies), func(i int) []float64 { return s.promise(policies[i].At) })
	if s.Leader = policies[order[0]]; len(order) > 1 {
		s.Finalists = []estimate{s.Leader.At, policies[order[1]].At}
	}
	s.Known = append(s.Known, best(policies, s.strictly))
	kept := (len(order) + 1) / 2
	if r.Leg++; r.Leg >= len(legs)-1 {
		kept = 1
	} else if r.Leg == 1 && s.inRematch() { // a way out of a rut shows late
		kept = len(order)
	}
	// A start from rest lags behind one from a good policy until late in the race, so one always stays.
	if first := slices.IndexFunc(order, func(i int) bool { return r.Descents[i].Recipe.Afresh }); first >= kept && kept > 1 && !s.inRematch() {
		order[kept-1] = order[first]
	}
	if r.Descents = pick(r.Descents, order[:kept]); r.Leg == len(legs) {
		return nil
	}
	if s.Leader.At.Diverged == 0 {
		s.aimFor(s.Leader)
	}
	if err := s.checkRareEpisodes(ctx, s.Effort-r.Began); err != nil {
		return err
	}
	// The states that a policy sees change as it learns.
	for i := 0; i < kept && s.families[f].linear(); i++ {
		d := &r.Descents[i]
		if d.Frame, err = s.frameAround(ctx, d.Candidate, d.Recipe.outing(s.spec.Horizon, r.Progress, frameVisits)); err != nil {
			return err
		}
	}
	s.openLeg(r)
	return nil
}

// idles reports whether a linear policy's race, half run, has found nothing much better than the random search did.
// The polish then does the rest for less.
func (s *search) idles(ctx context.Context, r race) (bool, error) {
	if r.Leg != len(legs)/2 || !s.families[s.Leader.Family].linear() || s.inRematch() {
		return false, nil
	}
	pair, err := s.evaluate(ctx, s.fresh(), s.Leader.At.Lanes, s.Leader, s.Starts[0])
	if err != nil {
		return false, err
	}
	return !s.farOutside(pair[1].At) && (s.farOutside(pair[0].At) || s.agree(pair[0].At, pair[1].At)), nil
}
