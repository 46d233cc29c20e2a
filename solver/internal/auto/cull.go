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
	if outsider := s.outsider(r.Descents, policies, order); kept > 1 && slices.Index(order, outsider) >= kept {
		order[kept-1] = outsider
	}
	if r.Descents = pick(r.Descents, order[:kept]); r.Leg == len(legs) {
		return s.encore(ctx, r)
	}
	if s.Leader.At.Diverged == 0 {
		s.aimFor(s.Leader)
	}
	if !s.Stressed && !s.spec.Deterministic() {
		if _, err := s.scrutinize(ctx, s.Effort-r.Began); err != nil {
			return err
		}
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

// encore runs a network's last leg again, on whole episodes, if a large sample finds the winner outside its aim or
// the first of its crashes. The polish has few directions, and would pay far more to mend either.
func (s *search) encore(ctx context.Context, r *race) error {
	d, stressed := &r.Descents[0], s.Stressed
	if s.Encored || s.families[d.Family].linear() || s.spec.Deterministic() {
		return nil
	}
	at, err := s.scrutinize(ctx, s.Effort-r.Began)
	if err != nil {
		return err
	}
	outside := false
	if at.Diverged == 0 {
		s.aimFor(Candidate{Family: d.Family, At: at})
		for i, goal := range s.goals(at) {
			outside = outside || i > 0 && -goal > encoreExcess*s.priceUnit(s.goalsOf[i].signal)+2*s.stdErr(at, i)
		}
	}
	if s.Encored = outside || s.Stressed != stressed; s.Encored {
		r.Leg--
		r.Progress, d.Recipe.Grown, d.Judged = legs[r.Leg-1].progress, 0, nil
		s.Starts, s.Known = append([]Candidate{s.Leader}, s.Starts...), append(s.Known, s.Leader)
		s.openLeg(r)
	}
	return nil
}

// outsider is the start that stays whatever its place, since its kind lags until late: the best from rest or,
// in a rematch, the one with the best objective, whose budgets have only just been priced.
func (s *search) outsider(descents []descent, policies []Candidate, order []int) int {
	if s.inRematch() {
		return ranking(len(policies), func(i int) []float64 { return []float64{policies[i].At.Diverged, -s.goals(policies[i].At)[0]} })[0]
	}
	return order[max(slices.IndexFunc(order, func(i int) bool { return descents[i].Recipe.Afresh }), 0)]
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
