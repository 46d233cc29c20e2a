package auto

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// riskShares split the certificate's risk among its tries.
var riskShares = []float64{0.7, 0.2, 0.1}

const (
	// marginCost is the share of the objective's worth that the margins should cost.
	marginCost = 5e-4
	// leeway, in standard errors, covers the noise of both the aim and the certificate.
	leeway = 2.5
	// roundingMargin, a share of a constraint's scale, covers a change of backend or precision.
	roundingMargin = 2e-5
	fewestEpisodes = 1 << 14
	// aimIterations follow each of at most aimRounds calibrations.
	aimIterations, aimRounds = 3, 3
)

func (a *Auto) tryRisk(try int) float64 {
	return certify.Risk * riskShares[try] / float64(max(len(a.spec.Constraints()), 1))
}

func (a *Auto) episodeLimit() int {
	if a.config.Episodes > 0 {
		return a.config.Episodes
	}
	return a.budget.mostEpisodes()
}

func (a *Auto) checkChances() error {
	for _, c := range a.spec.Constraints() {
		if c.Over != model.Ever || a.spec.Deterministic() {
			continue
		}
		if needed := certify.EpisodesForChance(c, a.tryRisk(0)); needed > float64(a.episodeLimit()) {
			return fault.Input("constraint %q: certifying a chance of %g would take at least %.0f episodes, and the sample limit is %d; loosen the bound, or raise solver.episodes and solver.max_steps",
				c.Name, c.Bound, needed, a.episodeLimit())
		}
	}
	return nil
}

// margins is how far inside each bound to aim, for a try of the certificate to pass.
func (s *search) margins(sd []float64, episodes, try int) []float64 {
	errors := distuv.UnitNormal.Quantile(1-s.tryRisk(try)) + leeway + float64(try)
	margins := make([]float64, len(sd))
	for i, c := range s.spec.Signals[1:] {
		if s.isNever(i + 1) {
			continue
		}
		spread := sd[i+1]
		if c.Over == model.Ever && !s.spec.Deterministic() {
			spread = math.Sqrt(c.Bound * (1 - c.Bound))
		}
		margins[i+1] = errors*spread/math.Sqrt(float64(episodes)) + roundingMargin*math.Abs(c.Bound)
		if c.Bound == 0 && s.spec.Deterministic() && s.Climbs[0].Lambda[i+1] > 0 {
			margins[i+1] = roundingMargin * s.SignalScale[i+1]
		}
		if c.Over == model.Ever { // a chance cannot be aimed past 0 or 1
			margins[i+1] = min(margins[i+1], 0.9*math.Abs(c.Bound-indicator(c.Sign > 0)))
		}
	}
	return margins
}

// sizeCertificate takes as many episodes as make the margins cheap, within the budget.
func (s *search) sizeCertificate(c *climb, most int) int {
	if s.spec.Deterministic() {
		return 1
	}
	if s.config.Episodes > 0 {
		return s.config.Episodes
	}
	cost, wanted, least := 0.0, float64(fewestEpisodes), 0
	for i, margin := range s.margins(c.At.SD, 1, 0) {
		if i == 0 {
			continue
		}
		if s.isNever(i) { // leave room for the retreat's larger sample
			most = min(most, max(s.budget.mostEpisodes()/retreatSample, fewestEpisodes))
		}
		cost += max(c.price(i), c.Lambda[i]) * margin
		// A slack constraint needs its margin to fit in its slack, or in a hundredth of its scale.
		signal := s.spec.Signals[i]
		room := max(signal.Sign*(c.At.Mean[i]-signal.Bound)/2, s.SignalScale[i]/100)
		spread := 6 * c.At.SD[i] / room
		wanted = max(wanted, spread*spread)
		if signal.Over == model.Ever {
			needed := certify.EpisodesForChance(signal, s.tryRisk(0))
			wanted, least = max(wanted, 100*needed), max(least, int(needed))
		}
	}
	if cost > 0 {
		wanted = max(wanted, math.Pow(cost/(marginCost*s.worth(c.At)), 2))
	}
	if math.IsNaN(wanted) {
		wanted = fewestEpisodes
	}
	return max(int(min(wanted, float64(most))), least)
}

// calibrate measures the stage's sampling error on a larger sample, and aims accordingly.
func (s *search) calibrate(ctx context.Context, episodes int) error {
	c := &s.Climbs[0]
	s.Calibrations, c.Age = s.Calibrations+int(indicator(s.Phase == aiming)), 0
	truth := c.At
	episodes = min(episodes, s.budget.mostEpisodes())
	if episodes > s.Lanes && len(s.spec.Constraints()) > 0 {
		var err error
		if truth, err = s.evaluateOne(ctx, s.stream(engine.PurposeValues, s.Stage), episodes, c.K); err != nil {
			return err
		}
	}
	s.takeAim(truth, 0)
	return nil
}

func (s *search) takeAim(truth estimate, try int) {
	c := &s.Climbs[0]
	if truth.Diverged || c.At.Diverged {
		return
	}
	s.Margin, s.Bias = s.margins(truth.SD, s.Episodes, try), floats.SubTo(make([]float64, len(s.Bias)), truth.Mean, c.At.Mean)
	for i := range s.Bias {
		if s.isNever(i) {
			s.Bias[i] = 0
		}
	}
	c.Quiet, c.Radius = 0, max(c.Radius, firstRadius/10, c.Reach/2)
}

// onTarget reports whether every constraint is near its aim, or inside it at no cost.
func (s *search) onTarget(c *climb) bool {
	wasted := 0.0
	for i, goal := range s.goals(c.At)[1:] {
		if goal < -0.1*s.Margin[i+1] && (!s.isNever(i+1) || s.breaks(c.At, i+1, goal)) {
			return false
		}
		wasted += c.Lambda[i+1] * max(goal-0.2*s.Margin[i+1], 0)
	}
	return wasted <= marginCost/2*s.worth(c.At)
}

// hopeless reports whether a finished search left a constraint far past what aiming can mend.
func (s *search) hopeless(c *climb) bool {
	for i, goal := range s.goals(c.At) {
		if i > 0 && goal < -(10*s.stdErr(c.At, i)+s.Margin[i]+0.02*s.SignalScale[i]) {
			return s.Stop == method.Converged
		}
	}
	return false
}

// reserve is the budget that the search leaves for the certificate.
func (s *search) reserve() float64 {
	return float64(len(riskShares)*min(s.Episodes, s.budget.mostEpisodes())) * s.budget.horizon
}

// leavesATry reports whether so many more steps leave the budget for one try of the certificate.
func (s *search) leavesATry(steps float64) bool {
	return s.affords(steps+s.reserve()/float64(len(riskShares)), 1)
}

// aim alternates a few iterations with a calibration, until the calibration finds the policy on target.
func (s *search) aim(ctx context.Context) error {
	c := &s.Climbs[0]
	if !s.onTarget(c) && !s.hopeless(c) && (c.Age < aimIterations || c.Quiet < patience && c.Age < 4*aimIterations) && s.affords(s.iterationCost(c, s.Lanes)+s.reserve(), 1) {
		return s.iterate(ctx, c, refineTolerance)
	}
	if c.Age > 0 && s.keeps(c.At) && s.Calibrations < aimRounds && s.affords(s.reserve()*4/3, 1) {
		return s.calibrate(ctx, s.Episodes)
	}
	s.Phase = ended
	return nil
}
