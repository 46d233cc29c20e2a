package auto

import (
	"context"
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
)

func (a *Auto) tryRisk(try int) float64 {
	return certify.Risk * riskShares[try] / float64(max(len(a.goalsOf)-1, 1))
}

// checkChances refuses a chance that no sample within the budget could certify.
func (s *search) checkChances() error {
	limit := s.config.Episodes
	if limit == 0 {
		limit = s.mostEpisodes(s.top())
	}
	for i, c := range s.spec.Signals {
		if needed := certify.EpisodesForChance(c, s.tryRisk(0)); i > 0 && c.Over == model.Ever && !s.spec.Deterministic() && needed > float64(limit) {
			return fault.Input("constraint %q: certifying a chance of %g would take at least %.0f episodes, and the sample limit is %d; loosen the bound, or raise solver.episodes and solver.max_steps",
				c.Name, c.Bound, needed, limit)
		}
	}
	return nil
}

// margin is how far inside its bound to aim a constraint, for a try of the certificate on so many episodes to pass.
func (s *search) margin(e estimate, signal, episodes, try int) float64 {
	c := s.spec.Signals[signal]
	if s.isNever(signal) {
		return 0
	}
	spread := e.SD[signal]
	if s.isChance[signal] && !s.spec.Deterministic() {
		spread = math.Sqrt(max(c.Bound*(1-c.Bound), 0))
	}
	errors := distuv.UnitNormal.Quantile(1-s.tryRisk(try)) + leeway + float64(try)
	return errors*spread/math.Sqrt(float64(episodes)) + roundingMargin*s.SignalUnits[signal]*float64(1+10*try)
}

// room is the widest margin that leaves a constraint something to aim at.
func (s *search) room(signal int) float64 {
	switch c := s.spec.Signals[signal]; {
	case c.Within > 0:
		return 0.9 * c.Within
	case s.isChance[signal]:
		return 0.9 * max(c.Sign*(indicator(c.Sign > 0)-c.Bound), 0)
	default:
		return math.Inf(1)
	}
}

// aimFor sizes the certificate for a policy like this one, and sets the margins that go with it.
func (s *search) aimFor(c Candidate) {
	s.Episodes = s.sizeCertificate(c)
	s.setMargins(c.At)
}

func (s *search) setMargins(e estimate) {
	s.Margins = make([]float64, len(s.spec.Signals))
	for i := 1; i < len(s.Margins); i++ {
		s.Margins[i] = min(s.margin(e, i, s.Episodes, s.tries), s.room(i))
	}
}

// sizeCertificate takes as many episodes as make the margins cheap, within the budget.
func (s *search) sizeCertificate(c Candidate) int {
	if s.spec.Deterministic() {
		return 1
	}
	if s.config.Episodes > 0 {
		return s.config.Episodes
	}
	cost, wanted, least, most := 0.0, float64(fewestEpisodes), 0.0, s.mostEpisodes(c.Family)
	for i, g := range s.goalsOf[1:] {
		if s.isNever(g.signal) { // leave room for the larger sample that backs away from it
			most = min(most, max(s.mostEpisodes(c.Family)/neverSample, fewestEpisodes))
		}
		price := s.worth(c.At) / s.unit(i+1) // until a climb knows better
		if s.Climb.Prices != nil {
			price = max(s.Climb.price(i+1), s.Climb.Lambda[i+1])
		}
		cost += price * s.margin(c.At, g.signal, 1, 0)
		// A slack constraint needs its margin to fit in its slack, or in a hundredth of its unit.
		room := min(max(g.sign*(c.At.Mean[g.signal]-g.bound)/2, s.unit(i+1)/100), s.room(g.signal))
		wanted = max(wanted, math.Pow(6*c.At.SD[g.signal]/max(room, 1/blownUp), 2))
		if needed := certify.EpisodesForChance(s.spec.Signals[g.signal], s.tryRisk(0)); s.isChance[g.signal] && needed <= 2*float64(s.mostEpisodes(c.Family)) {
			wanted, least = max(wanted, 100*needed), max(least, needed)
		}
	}
	// Dearer episodes are fewer, at the cost of slightly wider margins.
	dearer := (1 + s.Surcharge) * (1 + indicator(len(s.problem.Lasting()) > 0))
	wanted, most = max(wanted, math.Pow(cost/(marginCost*s.worth(c.At)), 2)/dearer), max(int(float64(most)/dearer), min(most, fewestEpisodes))
	return int(max(min(firstPositive(wanted, float64(most)), float64(most)), least))
}

// calibrate measures the error of the round's episodes on a larger sample, and aims accordingly.
func (s *search) calibrate(ctx context.Context, episodes int) (err error) {
	c, truth := &s.Climb, s.Climb.Candidate
	if episodes = min(episodes, s.mostEpisodes(c.Family)); episodes > c.At.Lanes && len(s.goalsOf) > 1 && !s.spec.Deterministic() {
		if truth, err = s.evaluateOne(ctx, s.fresh(), episodes, truth); err != nil {
			return err
		}
	}
	if c.Age = 0; truth.At.Diverged == 0 {
		s.aimFor(truth)
	}
	s.rebias(truth.At)
	return nil
}

// rebias makes the round's estimate of the climb's policy agree with a better one.
func (s *search) rebias(truth estimate) {
	c := &s.Climb
	if truth.Diverged > 0 || c.At.Diverged > 0 {
		return
	}
	shift := moved(truth.Mean, -1, c.At.Mean)
	for i := range shift {
		shift[i] *= indicator(!s.isNever(i))
	}
	c.Bias, c.At.Mean = moved(c.Bias, 1, shift), moved(c.At.Mean, 1, shift)
	c.Quiet, c.Radius = 0, max(c.Radius, firstRadius/4)
}

// onTarget reports whether every constraint is near its aim, or inside it at no cost.
func (s *search) onTarget(c *climb) bool {
	wasted := 0.0
	for i, goal := range s.goals(c.At)[1:] {
		margin := s.Margins[s.goalsOf[i+1].signal]
		if goal < -0.1*margin && (margin > 0 || s.breaks(c.At, i+1, goal)) {
			return false
		}
		wasted += c.Lambda[i+1] * max(goal-0.2*margin, 0)
	}
	return wasted <= marginCost/2*s.worth(c.At)
}

// hopeless reports whether a finished search left a constraint far past what aiming can mend.
func (s *search) hopeless(c *climb) bool {
	for i, goal := range s.goals(c.At) {
		if i > 0 && goal < -(10*s.stdErr(c.At, i)+s.Margins[s.goalsOf[i].signal]+0.02*s.unit(i)) {
			return s.Settled && s.families[c.Family].linear()
		}
	}
	return c.At.Diverged > 0
}

// tryCost is the effort of a try of the certificate, which runs in float64.
func (s *search) tryCost(f int) float64 {
	return 2 * s.cost(f, returning, min(s.Episodes, s.mostEpisodes(f)), s.spec.Horizon)
}

// leavesATry reports whether so much more effort leaves the budget for one try of the certificate.
// Once the search is over, it may go on to the last of its steps for a verdict.
func (s *search) leavesATry(effort float64) bool {
	spare := s.budget() - s.Effort
	if s.Stage >= len(s.plan) && s.Allowance == 0 && s.config.TimeLimit <= 0 {
		spare = max(spare, float64(s.config.MaxSteps+s.Rigour.Steps-s.Steps)*s.families[s.Climb.Family].effort[returning])
	}
	return effort+s.tryCost(s.Climb.Family) <= spare
}

// aim alternates a few iterations with a calibration, until the calibration finds the policy on target.
func (s *search) aim(ctx context.Context) (done bool, err error) {
	c := &s.Climb
	defer func() { s.Leader = c.Candidate }()
	cost := s.iterationCost(c.Family, c.At.Lanes)
	switch {
	case s.Calibrations == 0:
		if err := s.review(ctx, 0); err != nil {
			return false, err
		}
	case !s.onTarget(c) && !s.hopeless(c) && (c.Age < aimIterations || c.Quiet < patience && c.Age < 4*aimIterations) && s.leavesATry(cost):
		return false, s.iterate(ctx, c)
	case c.Age == 0 || !s.keeps(c.At) || s.Calibrations >= aimRounds || !s.leavesATry(cost+s.tryCost(c.Family)):
		return true, nil
	}
	s.Calibrations++
	return false, s.calibrate(ctx, s.Episodes)
}
